import { Piscina } from 'piscina';
import { Follower } from '../src/replication/follower.js';
import { LinkError } from '../src/replication/link.js';
import { Relay } from '../src/replication/relay.js';
import { answer, type RemoteAnswer, type RemoteCall } from '../src/server/remote-call.js';
import type { CrewData } from '../src/server/replication/crew.js';

const { kind, memory } = Piscina.workerData as CrewData;
let target: object;

/** The first task has the port to the other thread. */
export default (call: RemoteCall): Promise<RemoteAnswer> | null => {
  if (target) return answer(target, call, (error) => error instanceof LinkError);
  target = new (kind === 'relay' ? Relay : Follower)(memory, call.parameters[0] as never);
  return null;
};
