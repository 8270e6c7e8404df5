/** `latchkey/client` under the `node` export condition. */
import { type Connect, openClient } from './client.js';
import { type ConnectOptions, DEFAULT_URL } from './options.js';
import { Session } from './session.js';
import { nodePlatform } from './transport/node.js';

export * from './exports.js';

export const connect: Connect = async (url: string | URL = DEFAULT_URL, options: ConnectOptions = {}) =>
  openClient(new Session(nodePlatform(options?.ca), url, options), options);
