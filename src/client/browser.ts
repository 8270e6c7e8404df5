/** `latchkey/client` wherever there is a global WebSocket, `URL.canParse` and `String.prototype.isWellFormed`. */
import { type Connect, openClient } from './client.js';
import { type ConnectOptions, DEFAULT_URL } from './options.js';
import { Session } from './session.js';
import { BROWSER } from './transport/browser.js';

export * from './exports.js';

export const connect: Connect = async (url: string | URL = DEFAULT_URL, options: ConnectOptions = {}) =>
  openClient(new Session(BROWSER, url, options), options);
