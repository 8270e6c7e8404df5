import type { Credentials } from '../commands/caller.js';
import { ALL_RIGHTS, type Rights } from '../commands/rights.js';
import type { ServingThread } from '../engine/serving-thread.js';
import { Gauge } from '../persistence/durability.js';
import { CommandError } from '../protocol/errors.js';
import { Counter } from '../telemetry/counters.js';
import { whyRefused } from './access.js';
import { consoleRoutes } from './console.js';
import { CONTENT_TYPE } from './metrics/prom-client.js';
import { scrape } from './metrics/scrape.js';
import { respond } from './respond.js';
import type { App, HttpHandler, HttpRequest, HttpResponse } from './uws.js';

/** Answers the request itself, and returns false, if it may not go on. */
export function admit(
  { store, stopping }: ServingThread,
  response: HttpResponse,
  request: HttpRequest,
  needsData = true,
): boolean {
  const { loading, gauges } = store.durability;
  const reason = whyRefused(store.facts.settings, request.getHeader('origin'), request.getHeader('host'));
  if (reason !== undefined) {
    store.counters.add(Counter.RefusedRequests);
    respond(response, '403 Forbidden', `${reason}\n`);
  } else if (stopping) {
    respond(response, '503 Service Unavailable', 'The server is stopping.\n');
  } else if (needsData && loading) {
    const percent = Math.floor((100 * gauges[Gauge.LoadedBytes]) / (gauges[Gauge.BytesToLoad] || 1));
    respond(response, '503 Service Unavailable', `The server is loading its data: ${percent}%.\n`);
  } else {
    return true;
  }
  return false;
}

function credentialsIn(header: string): Credentials | undefined {
  const [, scheme, value] = /^(bearer|basic) +(\S+)$/i.exec(header.trim()) ?? [];
  if (value === undefined) return undefined;
  if (scheme.toLowerCase() === 'bearer') return { user: undefined, secret: new TextEncoder().encode(value) };
  const pair = Buffer.from(value, 'base64');
  const colon = pair.indexOf(':');
  if (colon < 0) return undefined;
  return { user: pair.toString('utf8', 0, colon), secret: new Uint8Array(pair.subarray(colon + 1)) };
}

function challenge(response: HttpResponse, cause: string): void {
  respond(response, '401 Unauthorized', `${cause}\n`, {
    'WWW-Authenticate': 'Basic realm="latchkey", charset="UTF-8"',
  });
}

/** A route for callers who may run `command`. The handler may be called later, and must ask before it answers. */
function restricted(
  { warden, store }: ServingThread,
  command: string,
  handler: (response: HttpResponse, isOpen: () => boolean, rights: Rights) => void,
): HttpHandler {
  const allows = (rights: Rights): boolean => rights.permits([command]);
  return (response, request) => {
    let open = true;
    response.onAborted(() => (open = false));
    if (warden === undefined) return handler(response, () => open, ALL_RIGHTS);
    if (allows(warden.strangers)) return handler(response, () => open, warden.strangers);
    const credentials = credentialsIn(request.getHeader('authorization'));
    if (credentials === undefined) return challenge(response, 'Sign in with Authorization: Basic or Bearer.');
    warden.signIn(credentials, Buffer.from(response.getRemoteAddressAsText()).toString(), (outcome) => {
      if (!open) return;
      if (outcome instanceof CommandError) {
        if (outcome.code === 'LIMIT') respond(response, '429 Too Many Requests', `${outcome.message}\n`);
        else challenge(response, outcome.message);
      } else if (allows(outcome.rights)) {
        handler(response, () => open, outcome.rights);
      } else {
        store.counters.add(Counter.DeniedCommands);
        respond(response, '403 Forbidden', `This needs the right to run ${command}.\n`);
      }
    });
  };
}

export function serveHttp(app: App, thread: ServingThread): void {
  const guarded =
    (handler: HttpHandler, needsData = false): HttpHandler =>
    (response, request) => {
      thread.stopwatch?.loop.noteWork();
      if (admit(thread, response, request, needsData)) handler(response, request);
    };

  const sendMetrics = (response: HttpResponse, isOpen: () => boolean, rights: Rights): void => {
    scrape(thread.store, rights).then(
      (text) => isOpen() && respond(response, '200 OK', text, { 'Content-Type': CONTENT_TYPE }),
      (error: Error) => {
        thread.courier.complain('could not collect the metrics', error);
        if (isOpen())
          respond(
            response,
            '500 Internal Server Error',
            'Could not collect the metrics. The log says why.\n',
          );
      },
    );
  };
  const notFound = 'Latchkey serves WebSocket at /, and GET /console, /healthz and /metrics.\n';

  app.get(
    '/healthz',
    guarded((response) => {
      if (thread.store.standing.isWhole) respond(response, '200 OK', 'ok\n');
      else
        respond(response, '503 Service Unavailable', 'This replica has no whole copy of its primary yet.\n');
    }, true),
  );
  app.get('/metrics', guarded(restricted(thread, 'INFO', sendMetrics)));
  for (const [path, handler] of consoleRoutes(thread)) app.get(path, guarded(handler));
  app.any(
    '/*',
    guarded((response) => respond(response, '404 Not Found', notFound)),
  );
}
