/** Serves the console's files. They hold no data, so they need no sign-in: the page signs in as any client does. */
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import type { ServingThread } from '../engine/serving-thread.js';
import { respond, send } from './respond.js';
import type { HttpHandler } from './uws.js';

/** Should a user's text ever get through as markup, it could still run nothing, load nothing and send nothing away. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join('; ');

const HEADERS = {
  'Content-Security-Policy': POLICY,
  'X-Content-Type-Options': 'nosniff',
  'Referrer-Policy': 'no-referrer',
  'Cross-Origin-Resource-Policy': 'same-origin',
  'Cache-Control': 'no-cache',
};

const FILES = [
  { path: '/console', name: 'index.html', type: 'text/html' },
  { path: '/console/main.js', name: 'main.js', type: 'text/javascript' },
  { path: '/console/style.css', name: 'style.css', type: 'text/css' },
  { path: '/console/icon.svg', name: 'icon.svg', type: 'image/svg+xml' },
];

function readBuilt(name: string, hasAccess: boolean): Buffer | undefined {
  try {
    const text = readFileSync(createRequire(import.meta.url).resolve(`#console/${name}`), 'utf8');
    return Buffer.from(hasAccess ? text.replace('data-access="off"', 'data-access="on"') : text);
  } catch {
    return undefined;
  }
}

function sending({ warden }: ServingThread, name: string, type: string): HttpHandler {
  const headers = { ...HEADERS, 'Content-Type': `${type}; charset=utf-8` };
  // Read at the first request, so that a thread which never serves the console does not hold it.
  let body: Buffer | undefined;
  return (response) => {
    body ??= readBuilt(name, warden !== undefined);
    if (body) send(response, { status: '200 OK', body, headers });
    else
      respond(
        response,
        '500 Internal Server Error',
        `Cannot read dist/console/${name}. Run: npm run build\n`,
      );
  };
}

/** The page's links are relative, so that a proxy may serve it under a prefix. They hold only without the slash. */
const dropSlash: HttpHandler = (response) =>
  respond(response, '302 Found', 'The console is at /console.\n', { Location: '../console' });

export function consoleRoutes(thread: ServingThread): [path: string, handler: HttpHandler][] {
  return [
    ...FILES.map(({ path, name, type }): [string, HttpHandler] => [path, sending(thread, name, type)]),
    ['/console/', dropSlash],
  ];
}
