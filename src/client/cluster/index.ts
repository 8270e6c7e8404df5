/** `latchkey/client/cluster` under the `node` export condition. */
import { openClient } from '../client.js';
import { nodePlatform } from '../transport/node.js';
import type { Addresses, ClusterOptions, ConnectCluster } from './options.js';
import { ClusterSession } from './session.js';

export type { ClusterOptions };

export const connectCluster: ConnectCluster = async (urls: Addresses, options: ClusterOptions = {}) =>
  openClient(new ClusterSession(nodePlatform(options?.ca), urls, options), options);
