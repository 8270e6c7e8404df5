import { Piscina } from 'piscina';
import { createWriter, type DiskThreadData, isOfTheDisk } from '../src/server/disk-thread.js';
import { answer, type RemoteAnswer, type RemoteCall } from '../src/server/remote-call.js';

const writer = await createWriter(Piscina.workerData as DiskThreadData);

export default (call: RemoteCall): Promise<RemoteAnswer> | null =>
  call.method === '' ? null : answer(writer, call, isOfTheDisk);
