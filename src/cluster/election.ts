/** Who should lead a group that has no primary. Each node works it out alike, and etcd lets one claim through. */
import type { Position } from './data-node.js';
import { type Ballot, membersOf, onlineIn, type View } from './records.js';

type Outcome =
  | { readonly winner: string; readonly epoch: number }
  | { readonly winner: undefined; readonly obstacle: string };

export const CHOOSING = 'its nodes are choosing one';

type Candidate = Ballot & { readonly url: string };

export function comparePositions(a: Position, b: Position): number {
  return a.epoch - b.epoch || a.offset - b.offset;
}

const blocked = (obstacle: string): Outcome => ({ winner: undefined, obstacle });
const urlsOf = (candidates: Candidate[]): string => candidates.map(({ url }) => url).join(', ');

/**
 * While it `isPatient`, every node of the group that holds a lease must have been heard. While it `isUnsettled`, a member
 * with no lease may be up too, and is waited for unless the last primary is here with all that it had.
 */
export function elect(view: View, name: string, isPatient: boolean, isUnsettled = false): Outcome {
  const group = view.groups.get(name)?.value;
  const lastEpoch = group?.epoch ?? 0;
  const online = onlineIn(view, name);
  const heard = online.flatMap((url): Candidate[] => {
    const { ballot } = view.nodes.get(url)!.value;
    return ballot?.epoch === lastEpoch ? [{ ...ballot, url }] : [];
  });
  if (online.length === 0) return blocked('none of its nodes is up');
  if (heard.length === 0 || (isPatient && heard.length < online.length)) return blocked(CHOOSING);

  const epoch = Math.max(lastEpoch, ...heard.map(({ position }) => position?.epoch ?? 0)) + 1;
  const isLast = ({ url }: Candidate): number => Number(url === group?.lastPrimary);
  const able = heard.filter(({ mayLead }) => mayLead);
  const members = membersOf(view, name);
  const absent = members.filter((member) => !heard.some(({ url }) => url === member));

  if (!group && view.layout) {
    // A new group owns no slots, so its keys would be out of reach, and be purged when slots moved in.
    const empty = able.find(({ keys }) => keys === 0);
    return empty
      ? { winner: empty.url, epoch }
      : blocked(`a group that joins a cluster must start empty, and there are keys on ${urlsOf(heard)}`);
  }

  const [furthest] = able
    .filter(({ position }) => position && (!group?.floor || comparePositions(position, group.floor) >= 0))
    .sort((a, b) => comparePositions(b.position!, a.position!) || isLast(b) - isLast(a));
  if (furthest) {
    const hasAll = isLast(furthest) && furthest.position!.epoch === lastEpoch;
    return isUnsettled && absent.length > 0 && !hasAll ? blocked(CHOOSING) : { winner: furthest.url, epoch };
  }

  // All that are here have restarted. The winner's data replaces the others', so none that may have more can be missing.
  if (absent.length > 0)
    return blocked(
      `no node that is up has a current copy, and there may be one on ${absent.join(', ')}. ` +
        'Start what is down, or give it up with "latchkey cluster remove"',
    );
  const counts = ({ url }: Candidate): boolean => members.length === 0 || members.includes(url);
  const wasLastWithKeys = (it: Candidate): number => (it.keys > 0 ? isLast(it) : 0);
  const fullest = able
    .filter(counts)
    .sort((a, b) => wasLastWithKeys(b) - wasLastWithKeys(a) || b.keys - a.keys || isLast(b) - isLast(a))
    .at(0);
  const unloaded = heard.filter((it) => counts(it) && !it.mayLead);
  return fullest && (fullest.keys > 0 || unloaded.length === 0)
    ? { winner: fullest.url, epoch }
    : blocked(`the only whole copy is on disk: restart ${urlsOf(unloaded)} to load it`);
}
