/** Outside a cluster: makes a topology of one group from what the listed nodes answer to ROLE. */
import { SLOTS } from '../../protocol/slots.js';
import type { Topology } from '../../protocol/topology.js';
import { asText } from '../replies.js';
import type { Peer } from './peer.js';

/** Two seconds. */
const SILENT_TICKS = 10;

type Role = 'primary' | 'replica' | 'unlinked replica';

export class Roles {
  private readonly said = new WeakMap<Peer, Role>();
  /** Those seen as replicas since they last led. Any other that claims to lead may be an old primary, restarted. */
  private readonly heirs = new Set<string>();
  private leader: Peer | undefined;
  private epoch = 0;
  private revision = 0;
  private lastText = '';

  constructor(private readonly urls: readonly string[]) {}

  note(peer: Peer, reply: unknown): void {
    const [role, , , link] = reply as unknown[];
    if (asText(role) === 'master') return void this.said.set(peer, 'primary');
    this.said.set(peer, asText(link) === 'connected' ? 'replica' : 'unlinked replica');
    this.heirs.add(peer.url);
  }

  claimants(peers: Peer[]): Peer[] {
    return peers.filter((peer) => peer.isUp && this.said.get(peer) === 'primary');
  }

  /** Undefined if nothing has changed. */
  next(peers: Peer[]): Topology | undefined {
    const primary = this.choose(this.claimants(peers));
    if (primary && primary !== this.leader) {
      this.leader = primary;
      this.heirs.delete(primary.url);
      this.epoch++;
    }
    const isUseful = (peer: Peer): boolean =>
      peer === primary || (peer.isUp && !peer.isSilentFor(SILENT_TICKS) && this.said.get(peer) === 'replica');
    const online = new Set(peers.filter(isUseful).map(({ url }) => url));
    const nodes = this.urls.map((url) => ({ url, respPort: null, online: online.has(url) }));
    const slots = [[0, SLOTS - 1] as const];
    const group = { name: '', epoch: this.epoch, slots, primary: primary?.url ?? null, nodes };
    const text = JSON.stringify(group);
    if (text === this.lastText) return undefined;
    this.lastText = text;
    return { revision: ++this.revision, self: '', groups: [group] };
  }

  private choose(claimants: Peer[]): Peer | undefined {
    const last = this.leader?.url;
    const present = claimants.find(({ url }) => url === last);
    if (present && !present.isSilentFor(SILENT_TICKS)) return present;
    const isVacant = last === undefined || (!present && this.heirs.has(last));
    const others = claimants.filter(({ url }) => url !== last && (isVacant || this.heirs.has(url)));
    return others.length === 1 ? others[0] : present;
  }
}
