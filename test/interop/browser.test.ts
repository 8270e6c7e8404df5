import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { start, startProxy, until } from '../client/support.js';
import { launchChromium } from './support/chromium.js';

// What the page has as globals.
declare const latchkey: typeof import('../../src/client/browser.js') &
  typeof import('../../src/client/cluster/browser.js');
declare const shared: any;

const root = fileURLToPath(new URL('../..', import.meta.url));
let browser: Browser;
let bundle: { code: string; inputs: string[] };

beforeAll(async () => {
  // By the package's name, so that its export conditions are what picks the browser build.
  const { outputFiles, metafile } = await build({
    stdin: {
      contents: "export * from 'latchkey/client'; export * from 'latchkey/client/cluster'",
      resolveDir: root,
    },
    absWorkingDir: root,
    bundle: true,
    minify: true,
    platform: 'browser',
    globalName: 'latchkey',
    metafile: true,
    write: false,
  });
  bundle = { code: outputFiles[0].text, inputs: Object.keys(metafile.inputs) };
  browser = await launchChromium();
});

afterAll(() => browser?.close());

async function openPage() {
  const site = createServer((request, response) => {
    const isScript = request.url === '/client.js';
    response.setHeader('content-type', isScript ? 'text/javascript' : 'text/html');
    response.setHeader('content-security-policy', "script-src 'self'");
    response.end(isScript ? bundle.code : '<script src="/client.js"></script>');
  }).listen(0, '127.0.0.1');
  await once(site, 'listening');
  const page = await browser.newPage();
  onTestFinished(async () => {
    await page.close();
    site.close().closeAllConnections();
  });
  await page.goto(`http://127.0.0.1:${(site.address() as AddressInfo).port}/`);
  await page.evaluate(() => Object.assign(globalThis, { shared: {} }));
  return page;
}

test('the bundle holds no server code and nothing of Node', () => {
  const allowed = /^<stdin>$|dist\/src\/(client|protocol)\//;
  expect(bundle.inputs).toContain('dist/src/client/browser.js');
  expect(bundle.inputs.filter((input) => !allowed.test(input))).toEqual([]);
});

test('a page shares values with Node, in batches, with named errors', async () => {
  const { server, client } = await start();
  const proxy = await startProxy(server.url);
  await client.cbor().set('from-node', { list: [1, 2.5, 'é'] }, { permanent: true });
  const page = await openPage();
  const seen = await page.evaluate(async (url) => {
    const store = await latchkey.connect(url, { lifetime: { ttlMs: 600_000 } });
    const counts = await Promise.all([store.incr('n'), store.incr('n'), store.incrBy('n', 2n ** 60n)]);
    await store.set('large', new Uint8Array(5_000_000).fill(0xfe), { ttlMs: 60_000 });
    await store.cbor().set('from-page', { at: new Date(5000), text: '😀'.repeat(40) }, { permanent: true });
    const large = (await store.bytes().get('large'))!;
    const fromNode = await store.cbor().get('from-node');
    const error = await store.lPush('n', 1).catch((error) => [error.name, error.code]);
    await store.close();
    return { counts, large: [large.length, large.every((byte) => byte === 0xfe)], fromNode, error };
  }, proxy.url);
  expect(seen).toEqual({
    counts: [1, 2, 2n ** 60n + 2n],
    large: [5_000_000, true],
    fromNode: { list: [1, 2.5, 'é'] },
    error: ['ReplyError', 'WRONGTYPE'],
  });
  expect(proxy.frames[0].requests).toHaveLength(3);
  expect(await client.ttl('n')).toBeGreaterThan(0);
  expect(await client.cbor().get('from-page')).toEqual({ at: new Date(5000), text: '😀'.repeat(40) });
});

test("a page can use the cluster's client, with the same errors", async () => {
  const { server } = await start();
  const page = await openPage();
  const seen = await page.evaluate(async (url) => {
    const store = await latchkey.connectCluster(url, { lifetime: { ttlMs: 60_000 } });
    const replies = await Promise.all([store.incr('é'), store.get('é'), store.wait(0)]);
    const isNamed = await store.lPush('é', 1).catch((error) => error instanceof latchkey.ReplyError);
    await store.close();
    return [...replies, isNamed];
  }, server.url);
  expect(seen).toEqual([1, '1', 0, true]);
});

test('a page times its calls, and a hook that throws breaks none', async () => {
  const { server } = await start();
  const page = await openPage();
  const seen = await page.evaluate(async (url) => {
    const timings: unknown[] = [];
    const store = await latchkey.connect(url, {
      onTiming(timing) {
        timings.push(timing);
        throw new Error('from the hook');
      },
    });
    const replies = [await store.get('k'), await store.blPop('q', { waitMs: 30 })];
    await store.close();
    return { replies, timings: timings as any[] };
  }, server.url);
  expect(seen.replies).toEqual([null, null]);
  expect(seen.timings).toMatchObject([
    { command: 'GET', connectMs: 0 },
    { command: 'BLPOP', connectMs: 0 },
  ]);
  expect(seen.timings[1].roundTripMs).toBeGreaterThan(25);
});

test('a page takes a lock, and shares claims and cached values with Node', async () => {
  const { server, client } = await start();
  const made = new Map([['tags', new Set([2n ** 70n])]]);
  await client.cbor().once('job', () => made, { ttlMs: 60_000 });
  const page = await openPage();
  const seen = await page.evaluate(async (url) => {
    const store = (await latchkey.connect(url)).cbor<any>().with({ timeoutMs: 30_000 });
    const lock = (await store.lock('lock'))!;
    const { status, value } = await store.once('job', () => null, { ttlMs: 60_000 });
    await store.getOrLoad('cached', () => value, { ttlMs: 60_000 });
    return [status, await store.lock('lock'), Number.isSafeInteger(lock.fence), await lock.release()];
  }, server.url);
  expect(seen).toEqual(['replayed', null, true, true]);
  expect(await client.cbor().get('cached')).toEqual(made);
});

test('a page cancels a parked call and pops a job', async () => {
  const { server, client } = await start();
  const page = await openPage();
  const cancelled = await page.evaluate(async (url) => {
    const store = await latchkey.connect(url);
    const controller = new AbortController();
    const first = store.with({ signal: controller.signal }).blPop('jobs');
    shared.second = store.blPop('jobs');
    await store.ping();
    controller.abort();
    return first.catch((error) => error.name);
  }, server.url);
  expect(cancelled).toBe('AbortError');
  await client.rPush('jobs', 'resize');
  expect(await page.evaluate(() => shared.second)).toEqual({ key: 'jobs', value: 'resize' });
});

test('a page reconnects, resubscribes and is told of an unknown write', async () => {
  const { server, client } = await start();
  const proxy = await startProxy(server.url);
  const page = await openPage();
  const next = () => page.evaluate(async () => (await shared.news.next()).value);
  await page.evaluate(async (url) => {
    shared.store = await latchkey.connect(url);
    shared.news = await shared.store.subscribe('news');
  }, proxy.url);

  proxy.holdReplies();
  const write = page.evaluate(() =>
    shared.store.incr('n', { permanent: true }).catch((error: Error) => error.name),
  );
  await until(proxy.heldFrames);
  proxy.cut();
  expect(await write).toBe('OutcomeUnknownError');
  expect(await next()).toEqual({ kind: 'gap', reason: 'reconnect', missed: null });
  await client.publish('news', 'back');
  expect(await next()).toEqual({ kind: 'message', channel: 'news', payload: 'back' });
  expect(await client.get('n')).toBe('1');
});
