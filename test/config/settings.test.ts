import { availableParallelism } from 'node:os';
import { describe, expect, test } from 'vitest';
import { resolveSettings, SettingsError, type ServerOptions } from '../../src/config/settings.js';

const MIB = 1024 * 1024;
const GIB = 1024 * MIB;
const GROUP = { etcd: ['http://127.0.0.1:2379'], group: 'a' };

test('the defaults are plain data', () => {
  expect(structuredClone(resolveSettings({}))).toEqual({
    host: '127.0.0.1',
    persistence: 'none',
    flush: 'everysec',
    snapshotInterval: '300000ms',
    compactLogAt: 64 << 20,
    replicaBacklog: 64 * MIB,
    minReplicasToWrite: 0,
    minReplicasMaxLag: '10000ms',
    etcd: [],
    clusterName: 'latchkey',
    leaseTime: '3000ms',
    port: 7379,
    respPort: 'off',
    authTimeout: '10000ms',
    maxFailedLogins: 20,
    maxConnections: 100_000,
    maxFrameSize: 128 * MIB,
    workers: Math.min(availableParallelism(), 8),
    whenFull: 'refuse',
    heavyWorkers: 2,
    hashMaxListpackEntries: 512,
    hashMaxListpackValue: 64,
    setMaxListpackEntries: 128,
    setMaxListpackValue: 64,
    zsetMaxListpackEntries: 128,
    zsetMaxListpackValue: 64,
    isolation: 'per-entry',
    maxMemory: GIB,
    subscriberBuffer: 32 * MIB,
    channelHistory: [],
    historyMemory: 64 * MIB,
    peerTimeout: '60000ms',
    allowOrigin: [],
    allowHost: [],
    allowNoAuth: false,
    timing: 'on',
    slowlogLogSlowerThan: 10_000,
    slowlogMaxLen: 128,
    logLevel: 'info',
  });
});

test('undefined means the default, and zero does not', () => {
  expect(resolveSettings({ port: undefined }).port).toBe(7379);
  expect(resolveSettings({ port: 0 }).port).toBe(0);
});

test('resolved settings resolve to themselves', () => {
  const settings = resolveSettings({
    maxMemory: '1.5gb',
    host: '[::1]',
    allowOrigin: ['https://a.example/x'],
  });
  expect(resolveSettings(settings)).toEqual(settings);
});

describe('sizes', () => {
  test.each(['1gb', '1GB', '1 gb', '1GiB', ' 1  GIB ', '1024mb', '1.0gb', '1073741824', '1073741824 B', GIB])(
    '%j is a gibibyte',
    (maxMemory) => expect(resolveSettings({ maxMemory }).maxMemory).toBe(GIB),
  );

  test.each([
    '1.5.2gb',
    '10 bananas',
    '1g',
    '1,5gb',
    '1.024mb',
    '1gb 2mb',
    '-1gb',
    '1e9',
    '0x1000000',
    '',
    'gb',
  ])('%j is not half-read', (maxMemory) =>
    expect(() => resolveSettings({ maxMemory })).toThrow(/^max-memory must be a whole number of bytes/),
  );

  test('both ends of the range are allowed', () => {
    expect(resolveSettings({ maxMemory: '8mb' }).maxMemory).toBe(8 * MIB);
    expect(resolveSettings({ maxMemory: '31gb' }).maxMemory).toBe(31 * GIB);
    expect(resolveSettings({ subscriberBuffer: '64kb' }).subscriberBuffer).toBe(65_536);
  });
});

test.each<[object, string]>([
  [{ port: 65_536 }, 'port must be a whole number from 0 to 65535; got 65536 (from the option port)'],
  [{ port: '80' }, "port must be a whole number from 0 to 65535; got '80'"],
  [{ port: null }, 'port must be a whole number from 0 to 65535; got null'],
  [{ workers: 0 }, 'workers must be a whole number from 1 to 64'],
  [{ workers: 1.5 }, 'workers must be a whole number from 1 to 64'],
  [{ heavyWorkers: 17 }, 'heavy-workers must be a whole number from 1 to 16'],
  [{ isolation: 'global' }, 'isolation must be one of per-entry, run-to-completion'],
  [{ maxMemory: 8 * MIB - 1 }, 'max-memory must be from 8mb to 31gb'],
  [{ maxMemory: 31 * GIB + 1 }, 'max-memory must be from 8mb to 31gb'],
  [{ maxMemory: NaN }, 'max-memory must be a whole number of bytes'],
  [{ subscriberBuffer: 65_535 }, 'subscriber-buffer must be at least 64kb'],
  [{ allowOrigin: 'https://a.example' }, 'allow-origin must be a list'],
  [{ allowOrigin: ['https://a.example', 'localhost:3000'] }, "or * alone; got 'localhost:3000'"],
  [{ allowOrigin: ['https://*.example.com'] }, 'allow-origin must be an origin'],
  [{ allowOrigin: ['file:///index.html'] }, 'allow-origin must be an origin'],
  [{ allowHost: ['cache.internal:7379'] }, 'allow-host must be a host name'],
  [{ host: '' }, 'host must be a host name'],
  [{ host: '127.0.0.256' }, 'host must be a host name'],
  [{ allowNoAuth: 'false' }, 'allow-no-auth must be true or false'],
  [{ replicaOf: 'ws://app:secret@a.example' }, 'replica-of must be ws://HOST:PORT or wss://HOST:PORT'],
  [{ etcd: ['127.0.0.1:2379'], group: 'a' }, 'etcd must be http://HOST:PORT or https://HOST:PORT'],
  [{ ...GROUP, group: 'a/b' }, 'group must be up to 64 letters'],
  [{ ...GROUP, leaseTime: '1s' }, 'lease-time must be'],
  [{ group: 'a' }, 'etcd and group go together'],
  [{ etcd: GROUP.etcd }, 'etcd and group go together'],
  [{ ...GROUP, clusterName: '' }, 'cluster-name must be up to 64 letters'],
  [{ ...GROUP, replicaOf: 'ws://127.0.0.1:7380' }, 'replica-of cannot be combined with group'],
  [{ ...GROUP, host: '0.0.0.0', allowNoAuth: true }, 'set announce'],
  [{ ...GROUP, etcdUser: 'latchkey' }, 'etcd-user and etcd-password-file go together'],
  [{ nodeUser: 'node' }, 'node-user needs its password'],
  [{ maxmemory: '1gb' }, 'Unknown setting maxmemory'],
])('%j is refused by name', (options, message) => {
  expect(() => resolveSettings(options)).toThrow(SettingsError);
  expect(() => resolveSettings(options)).toThrow(message);
});

test('every wrong value is reported at once', () => {
  expect(() => resolveSettings({ port: -1, workers: 0 })).toThrow(/^port must .*\nworkers must .*$/);
});

test('a port passed in place of the options is refused', () => {
  expect(() => resolveSettings(7379 as ServerOptions)).toThrow('The options must be an object');
});

test('origins and hosts take the form that requests carry', () => {
  const settings = resolveSettings({
    allowOrigin: ['HTTPS://App.Example.com:443/login', 'http://a.example:8080/', '*'],
    allowHost: ['Cache.Internal'],
  });
  expect(settings.allowOrigin).toEqual(['https://app.example.com', 'http://a.example:8080', '*']);
  expect(settings.allowHost).toEqual(['cache.internal']);
});

describe('without authentication', () => {
  test.each(['localhost', 'LOCALHOST', '127.0.0.1', '127.8.9.1', '::1', '[::1]'])('%s is allowed', (host) => {
    expect(resolveSettings({ host }).host).toBe(host.toLowerCase().replace(/[[\]]/g, ''));
  });

  test.each(['0.0.0.0', '::', '192.0.2.1', '127.0.0.1.example.com'])('%s needs allow-no-auth', (host) => {
    expect(() => resolveSettings({ host })).toThrow(/there is no authentication.*allow-no-auth/);
    expect(resolveSettings({ host, allowNoAuth: true }).host).toBe(host);
  });
});
