/** `latchkey/client/cluster` wherever there is a global WebSocket. */
import { openClient } from '../client.js';
import { BROWSER } from '../transport/browser.js';
import type { Addresses, ClusterOptions, ConnectCluster } from './options.js';
import { ClusterSession } from './session.js';

export type { ClusterOptions };

export const connectCluster: ConnectCluster = async (urls: Addresses, options: ClusterOptions = {}) =>
  openClient(new ClusterSession(BROWSER, urls, options), options);
