import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { answerInquiry } from '../engine/inquiry.js';
import { relocate } from '../engine/relocation.js';
import { ServingThread } from '../engine/serving-thread.js';
import { Store } from '../engine/store.js';
import { sharedWords } from '../sync/latch.js';
import { serveHttp } from '../transport/http.js';
import { RespDoor } from '../transport/resp.js';
import { createApp } from '../transport/uws.js';
import { serveWebSockets } from '../transport/websocket.js';
import type { ServingTask, ToWorker } from './messages.js';
import { PortCourier } from './port-courier.js';
import { listenOnDuplicate } from './resp-port.js';

/** Closing a socket that has unread input resets it, which can take the close frame with it. */
const LINGER_MS = 50;
const LAST_WORDS_MS = 10_000;

/** A thread that ends with sockets open aborts the process, so it stands still while the main thread reports why. */
function reportDeath(courier: PortCourier, error: Error): void {
  courier.post({ kind: 'died', error });
  Atomics.wait(new Int32Array(sharedWords(1)), 0, 0, LAST_WORDS_MS);
}

/**
 * The acceptor has closed, but a socket that it dealt may still be on its way, and would be adopted by an app that had
 * closed already. It arrives when the loop next polls, which lies between two turns.
 */
async function receiveDealtSockets(): Promise<void> {
  await nextTurn();
  await nextTurn();
}

/** The one long task of a serving worker. It ends when the main thread says to stop. */
export async function serveUntilStopped({
  memory,
  thread: number,
  port,
  policy,
}: ServingTask): Promise<void> {
  const courier = new PortCourier(port);
  process.once('uncaughtExceptionMonitor', (error) => reportDeath(courier, error));
  const thread = new ServingThread(new Store(memory, number), courier, policy);
  const app = createApp(memory.facts.settings);
  serveWebSockets(app, thread);
  serveHttp(app, thread);
  const resp = new RespDoor(thread);
  const listen = (descriptor: number): void => {
    listenOnDuplicate(resp.listener, descriptor).then(
      () => courier.post({ kind: 'listening' }),
      (error: Error) => courier.post({ kind: 'listening', failure: error.message }),
    );
  };

  await new Promise<void>((stop) => {
    port.on('message', (message: ToWorker) => {
      thread.stopwatch?.loop.noteWork();
      if (message.kind === 'done') courier.finish(message.number, message.answer);
      else if (message.kind === 'parcel') thread.receiveParcel(message.parcel);
      else if (message.kind === 'inquiry')
        courier.post({ kind: 'findings', found: answerInquiry(thread, message.inquiry) });
      else if (message.kind === 'findings') courier.finish(message.number, message.found);
      else if (message.kind === 'ruling') courier.finish(message.number, message.failure);
      else if (message.kind === 'identity') courier.finish(message.number, message.outcome);
      else if (message.kind === 'relocation') {
        relocate(thread, message.relocation);
        courier.post({ kind: 'findings', found: [] });
      } else if (message.kind === 'policy') thread.warden?.adopt(message.policy);
      else if (message.kind === 'listen') listen(message.descriptor);
      else stop();
    });
    courier.post({ kind: 'ready', app: app.getDescriptor() });
  });

  resp.listener.close();
  const hadConnections = thread.sessions.size > 0;
  await thread.stop();
  if (hadConnections) await sleep(LINGER_MS);
  await receiveDealtSockets();
  resp.dropSockets();
  app.close();
  port.close();
}
