import { isIP } from 'node:net';
import { isLoopback } from '../config/names.js';
import type { Settings } from '../config/settings.js';

function hostnameOf(url: string): string | undefined {
  return URL.canParse(url) ? new URL(url).hostname.replace(/^\[|\]$/g, '') : undefined;
}

/**
 * Any web page can open a WebSocket to a local port, and with DNS rebinding can read HTTP replies from it too.
 * Returns why a request with these headers is refused, if it is. The reason repeats nothing that the caller sent.
 */
export function whyRefused(settings: Settings, origin: string, host: string): string | undefined {
  const { allowOrigin, allowHost } = settings;
  const listed = allowOrigin.includes('*') || allowOrigin.includes(origin.toLowerCase());
  // A page that this server sent, which is the console. The rules on Host keep a rebound name from passing for it.
  const scheme = settings.tlsCert === undefined ? 'http' : 'https';
  const isOwn = origin.toLowerCase() === `${scheme}://${host.toLowerCase()}`;
  if (origin !== '' && !listed && !isOwn && !isLoopback(hostnameOf(origin) ?? '')) {
    return 'Pages from this Origin may not connect. The setting allow-origin lists those that may.';
  }
  // A page that has rebound its name to this address would not be shown a certificate for that name.
  if (settings.tlsCert !== undefined) return undefined;
  const name = hostnameOf(`http://${host}`) ?? '';
  const known =
    name === 'localhost' ||
    isIP(name) !== 0 ||
    name === settings.host ||
    name === hostnameOf(settings.announce ?? '') ||
    allowHost.includes(name);
  return known
    ? undefined
    : 'This server does not answer to this Host. The setting allow-host lists its names.';
}
