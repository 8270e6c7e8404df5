/** Loads uWebSockets.js, and declares the part of it that is used. Its makers publish on GitHub only. */
import { createRequire } from 'node:module';
import type { Settings } from '../config/settings.js';

export interface WebSocket<Data> {
  getUserData(): Data;
  /** Returns SENT if nothing had to be buffered. */
  send(message: Uint8Array, isBinary: boolean): number;
  getBufferedAmount(): number;
  getRemoteAddressAsText(): ArrayBuffer;
  /** Calls the close handler before it returns. Any later use of the socket throws. */
  end(code: number, reason: string): void;
}

export const SENT = 1;

export interface HttpRequest {
  getHeader(lowerCaseName: string): string;
}

export interface HttpResponse {
  writeStatus(status: string): HttpResponse;
  writeHeader(name: string, value: string): HttpResponse;
  /** Writes what the socket takes of the rest of a body. Once it is done, any use of the response throws. */
  tryEnd(rest: Uint8Array, totalBytes: number): [isWritten: boolean, isDone: boolean];
  /** The handler returns whether its write went through. */
  onWritable(handler: (offset: number) => boolean): void;
  cork(write: () => void): void;
  getRemoteAddressAsText(): ArrayBuffer;
  onAborted(handler: () => void): void;
  upgrade<Data>(data: Data, key: string, protocol: string, extensions: string, context: unknown): void;
}

export interface WebSocketBehavior<Data> {
  maxPayloadLength: number;
  /** Above this, `send` drops the message. 0 is no limit. */
  maxBackpressure: number;
  /** Seconds: 0, or 8 to 960. Anything else terminates the process. */
  idleTimeout: number;
  resetIdleTimeoutOnSend: boolean;
  sendPingsAutomatically: boolean;
  upgrade(response: HttpResponse, request: HttpRequest, context: unknown): void;
  open(socket: WebSocket<Data>): void;
  /** The buffer is detached when this returns. */
  message(socket: WebSocket<Data>, message: ArrayBuffer, isBinary: boolean): void;
  drain(socket: WebSocket<Data>): void;
  /** The pong has already been sent, or buffered. */
  ping(socket: WebSocket<Data>): void;
  close(socket: WebSocket<Data>, code: number, reason: ArrayBuffer): void;
}

export type HttpHandler = (response: HttpResponse, request: HttpRequest) => void;
export type ListenSocket = { readonly brand: 'ListenSocket' };
export type AppDescriptor = { readonly brand: 'AppDescriptor' };

export interface App {
  ws<Data>(path: string, behavior: WebSocketBehavior<Data>): App;
  get(path: string, handler: HttpHandler): App;
  any(path: string, handler: HttpHandler): App;
  listen(host: string, port: number, options: number, done: (socket: ListenSocket | false) => void): App;
  getDescriptor(): AppDescriptor;
  /** The app then deals the sockets that it accepts to its children in turn. */
  addChildAppDescriptor(child: AppDescriptor): App;
  /** A thread that ends with sockets open aborts the process. */
  close(): void;
}

interface Uws {
  App(): App;
  SSLApp(files: { cert_file_name: string; key_file_name: string }): App;
  /** Without it, a second server silently shares the port. */
  LIBUS_LISTEN_EXCLUSIVE_PORT: number;
  us_socket_local_port(socket: ListenSocket): number;
}

/** The makers' own package if it is installed; otherwise a third party's repackaging of their Linux binaries. */
export function loadUws(): Uws {
  const require = createRequire(import.meta.url);
  const build = `${process.platform}-${process.arch}-${process.versions.node.split('.')[0]}`;
  for (const name of ['uWebSockets.js', `@uwsjs/${build}`]) {
    try {
      return require(name) as Uws;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'MODULE_NOT_FOUND') throw error;
    }
  }
  throw new Error(
    `no build of uWebSockets.js is installed for ${build}. If you have changed Node's version, run npm ci again. Otherwise install a release that supports this Node. For Node 20 to 24: npm i uNetworking/uWebSockets.js#v20.52.0`,
  );
}

/** An acceptor and the apps that it deals sockets to must be of one kind. */
export function createApp({ tlsCert, tlsKey }: Settings): App {
  const uws = loadUws();
  return tlsCert && tlsKey ? uws.SSLApp({ cert_file_name: tlsCert, key_file_name: tlsKey }) : uws.App();
}
