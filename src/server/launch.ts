import { randomBytes } from 'node:crypto';
import { createRequire } from 'node:module';
import { isIPv6 } from 'node:net';
import { type Logger, pino } from 'pino';
import type { Membership } from '../cluster/index.js';
import type { Petition } from '../commands/caller.js';
import { formatSize, isLoopback } from '../config/names.js';
import { type Settings, SettingsError } from '../config/settings.js';
import { Store, type StoreMemory } from '../engine/store.js';
import { footprintBytes } from '../keyspace/footprint.js';
import type { Faults } from '../persistence/disk.js';
import { MAX_FRAME_BYTES } from '../protocol/limits.js';
import { loadUws } from '../transport/uws.js';
import { checkCertificate } from './certificate.js';
import type { Doorkeeper } from './doorkeeper.js';
import { type Acceptor, listen } from './listen.js';
import { memoryLimitBytes } from './memory-limit.js';
import { claimDirectory, Persister } from './persister.js';
import { Registrar } from './registrar.js';
import { Context } from './replication/context.js';
import { Crew } from './replication/crew.js';
import { Replicator } from './replication/replicator.js';
import { openRespPort } from './resp-port.js';
import { Workers } from './workers.js';

/** A running server. */
export interface Server {
  /** The WebSocket address, such as `ws://127.0.0.1:7379`. */
  readonly url: string;
  readonly port: number;
  /** The port for Valkey and Redis clients, if the option `respPort` opened one. */
  readonly respPort: number | undefined;
  /** Answers every request that has been read, closes the connections, frees the ports and stops the threads. */
  close(): Promise<void>;
  /** Resolves once the server has stopped. Rejects if one of its threads dies: the process should then exit. */
  readonly closed: Promise<void>;
}

export interface Launched extends Server {
  readonly memory: StoreMemory;
  readonly registrar: Registrar;
  readonly doorkeeper: Doorkeeper | undefined;
  reloadAccess(): void;
  /** What the operator should know before anything goes wrong. Each has been logged. */
  readonly warnings: string[];
}

const BOOT_ID_BYTES = 8;

async function openPorts(settings: Settings, workers: Workers): Promise<Acceptor & Pick<Server, 'respPort'>> {
  const { host, respPort: wanted } = settings;
  const apps = await workers.ready;
  // RESP comes first, since /healthz may say that the server is ready as soon as it can be reached.
  const respPort =
    wanted === 'off'
      ? undefined
      : await openRespPort(host, wanted, (descriptor) => workers.share(descriptor));
  return { ...(await listen(settings, apps)), respPort };
}

function warningsFor({ facts: { settings, memoryLimitBytes }, heap }: Store): string[] {
  const footprint = footprintBytes(settings, heap.data.overdraftBytes);
  if (footprint <= memoryLimitBytes) return [];
  return [
    `max-memory ${formatSize(settings.maxMemory)} does not fit: a full server takes about ${formatSize(footprint)}, and ` +
      `the host or container allows ${formatSize(memoryLimitBytes)}. The system may kill it before it refuses or evicts anything`,
  ];
}

function warningsOfExposure({ access, host, maxFrameSize }: Settings): string[] {
  if (access === undefined || isLoopback(host) || maxFrameSize < MAX_FRAME_BYTES) return [];
  return [
    `each connection can make the server hold a frame of ${formatSize(maxFrameSize)} before it has signed in. If strangers can reach the port, lower max-frame-size`,
  ];
}

async function hireDoorkeeper(
  store: Store,
  tokenSecret: string | undefined,
  log: Logger,
): Promise<Doorkeeper | undefined> {
  const { access, tokenSecretFile } = store.facts.settings;
  if (access !== undefined) return new (await import('./doorkeeper.js')).Doorkeeper(store, tokenSecret, log);
  if (tokenSecret === undefined && tokenSecretFile === undefined) return undefined;
  throw new SettingsError(
    'a token secret is given but access is not set, so nobody would be asked for a token. Set access to a file of roles',
  );
}

/** It gives wrong answers by design, so it must neither keep data nor be reachable from elsewhere. */
function confinePerStep({ isolation, persistence, host }: Settings): void {
  if (isolation !== 'per-step') return;
  if (persistence !== 'none')
    throw new SettingsError(
      `per-step is for the lab only, and cannot be combined with persistence ${persistence}`,
    );
  if (!isLoopback(host))
    throw new SettingsError(
      `per-step is for the lab only, and cannot listen on ${host}, which is not a loopback address`,
    );
}

/** Resolves once any data has been loaded. `faults` is for tests. */
export async function launch(
  settings: Settings,
  log: Logger = pino({ enabled: false }),
  faults?: Faults,
  tokenSecret?: string,
): Promise<Launched> {
  confinePerStep(settings);
  // A missing build is reported once, here, and not by each worker.
  loadUws();
  const { version } = createRequire(import.meta.url)('#package') as { version: string };
  const bootId = randomBytes(BOOT_ID_BYTES).toString('hex');
  const memory = Store.allocate({
    settings,
    version,
    bootId,
    startedMs: Date.now(),
    memoryLimitBytes: memoryLimitBytes(),
  });
  const store = new Store(memory, settings.workers + settings.heavyWorkers);
  const doorkeeper = await hireDoorkeeper(store, tokenSecret, log);
  const warnings = [...warningsFor(store), ...warningsOfExposure(settings), ...checkCertificate(settings)];
  for (const warning of warnings) log.warn(warning);
  const registrar: Registrar = new Registrar(settings.namespaces, store.keyspace.accounts, log, (task) =>
    workers.runTask(task),
  );
  const grants: Record<Petition & string, () => Promise<void> | void> = {
    'reload namespaces': () => registrar.reload(),
    'take a snapshot': () => persister?.save(),
    'start a snapshot': () => persister?.startSaving(),
  };
  let claim;
  try {
    claim = claimDirectory(settings);
  } catch (error) {
    await registrar.stop();
    throw error;
  }
  const workers: Workers = new Workers(
    memory,
    async (petition) =>
      typeof petition === 'string' ? grants[petition]() : replicator.replicaOf(petition.replicaOf),
    (request, port) => replicator.openStream(request, port),
    doorkeeper,
    log,
  );
  const persister = claim && new Persister(claim, memory, store, workers, log, faults);
  const crew = new Crew(memory, workers.fail);
  const replicator: Replicator = new Replicator(new Context(store, crew, workers, persister, log));
  let membership: Membership | undefined;
  const unlessFailed = <Result>(work: Result): Promise<Awaited<Result>> =>
    Promise.race([workers.failed, work]);
  const finish = async (): Promise<void> => {
    try {
      await persister?.finish();
    } finally {
      await Promise.all([workers.destroy(), crew.destroy()]);
    }
  };
  const stop = async (): Promise<void> => {
    try {
      await unlessFailed(membership?.leave());
      await unlessFailed(replicator.stop());
      await unlessFailed(registrar.stop());
      await workers.stopServing();
      await unlessFailed(finish());
    } catch (error) {
      replicator.renew(0);
      await persister?.halt();
      throw error;
    } finally {
      await persister?.release();
    }
  };

  const host = isIPv6(settings.host) ? `[${settings.host}]` : settings.host;
  const urlOf = (port: number): string => `${settings.tlsCert ? 'wss' : 'ws'}://${host}:${port}`;
  let ports;
  try {
    ports = await openPorts(settings, workers);
    await unlessFailed(persister?.recover());
    const announced = settings.announce ?? urlOf(ports.port);
    await unlessFailed(replicator.start(announced));
    store.durability.finishLoading();
    if (settings.group !== undefined) {
      const { joinCluster } = await import('../cluster/index.js');
      membership = joinCluster(replicator, { settings, url: announced, respPort: ports.respPort, log });
    }
  } catch (error) {
    ports?.app.close();
    await stop();
    throw error;
  }
  const { app, port, respPort } = ports;
  warnings.push(...(persister?.warnings ?? []));

  let askToStop!: () => void;
  const closed = unlessFailed(new Promise<void>((resolve) => (askToStop = resolve)))
    .finally(() => app.close())
    // After a failure, stopping rejects with it.
    .then(stop, stop);
  const close = (): Promise<void> => {
    askToStop();
    return closed;
  };
  const url = urlOf(port);
  const reloadAccess = (): void => workers.reloadAccess();
  return { url, port, respPort, close, closed, memory, registrar, doorkeeper, reloadAccess, warnings };
}
