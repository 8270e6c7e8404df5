import type { Peer } from '../engine/outbox.js';
import type { ServingThread } from '../engine/serving-thread.js';
import type { Session } from '../engine/session.js';
import { Batch } from '../protocol/batch.js';
import { CborReader } from '../protocol/cbor-reader.js';
import { CLOSE_CODES, type CloseReason } from '../protocol/close-codes.js';
import { Format } from '../protocol/format.js';
import { JsonReader } from '../protocol/json-reader.js';
import { Counter } from '../telemetry/counters.js';
import { admit } from './http.js';
import { respond } from './respond.js';
import { type App, SENT, type WebSocket } from './uws.js';

/** uWebSockets.js looks at its timers this often, and rounds each up to a whole number of these. */
const TIMER_STEP_SECONDS = 4;
/** How uWebSockets.js reports a frame past `maxPayloadLength`. */
const DROPPED = 1006;
const TOO_BIG = 'too big message';
const MAX_UNREAD_PONG_BYTES = 1024 * 1024;

interface SocketData {
  session: Session;
}

class WebSocketPeer implements Peer {
  constructor(private readonly socket: WebSocket<SocketData>) {}

  send(data: Uint8Array, format: Format): number {
    return this.socket.send(data, format === Format.Cbor) === SENT ? 0 : this.socket.getBufferedAmount();
  }

  /** uWebSockets.js tells neither the caller's port nor the local address. */
  addresses(): { remote: string; local: string } {
    return { remote: Buffer.from(this.socket.getRemoteAddressAsText()).toString(), local: '' };
  }

  close(reason: CloseReason): void {
    this.socket.end(CLOSE_CODES[reason], reason);
  }
}

export function serveWebSockets(app: App, thread: ServingThread): void {
  const batch = new Batch();
  const cbor = new CborReader(batch);
  const json = new JsonReader(batch);
  const peerSeconds = Number.parseInt(thread.store.facts.settings.peerTimeout) / 1000;

  app.ws<SocketData>('/', {
    // It cannot be set for each socket, so a stranger's frame is gathered up to this size before it is refused.
    maxPayloadLength: thread.store.facts.settings.maxFrameSize,
    // The engine keeps the limits on output, so that nothing is dropped in silence.
    maxBackpressure: 0,
    // The ping goes out 4 to 16 s before the end of this. Only what the peer sends shows that it is alive.
    idleTimeout: peerSeconds - (peerSeconds % TIMER_STEP_SECONDS),
    resetIdleTimeoutOnSend: false,
    sendPingsAutomatically: true,
    upgrade(response, request, context) {
      if (!admit(thread, response, request)) return;
      if (!thread.hasRoomForConnection())
        return respond(response, '503 Service Unavailable', 'The server is at max-connections.\n');
      response.upgrade({}, request.getHeader('sec-websocket-key'), '', '', context);
    },
    open(socket) {
      socket.getUserData().session = thread.connect(new WebSocketPeer(socket));
    },
    message(socket, message, isBinary) {
      const { session } = socket.getUserData();
      if (!session.admitsInput(message.byteLength)) return;
      thread.stopwatch?.loop.noteRead();
      batch.load(new Uint8Array(message), isBinary ? Format.Cbor : Format.Json);
      if (isBinary) cbor.read();
      else json.read();
      session.receive(batch);
      batch.clear();
    },
    drain(socket) {
      socket.getUserData().session.outbox.noteUnread(socket.getBufferedAmount());
    },
    ping(socket) {
      // The library answers pings by itself, so the engine's limits on output do not see them.
      const { session } = socket.getUserData();
      if (socket.getBufferedAmount() - session.outbox.unreadBytes <= MAX_UNREAD_PONG_BYTES) return;
      thread.store.counters.add(Counter.InputOverflows);
      session.close('INPUT_OVERFLOW');
    },
    close(socket, code, reason) {
      if (code === DROPPED && Buffer.from(reason).includes(TOO_BIG))
        thread.store.counters.add(Counter.OversizedFrames);
      socket.getUserData().session.disconnected();
    },
  });
}
