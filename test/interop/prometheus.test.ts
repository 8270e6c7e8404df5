import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { beforeAll, expect, test, vi } from 'vitest';
import { PASSWORD, scratchFiles, shareGuarded } from '../access/support.js';
import { namespace } from '../audit/support.js';
import { pair } from '../replication/support.js';
import { startAudited } from '../support/server.js';
import { promtool, startPrometheus } from './support/prometheus.js';

const RULES = 'config/alerts.yml';
const rules = readFileSync(RULES, 'utf8');
const alertNames = rules.match(/(?<=- alert: )\w+/g)!;
const QUEUE = 'mail:é"\\';

const registry = namespace('mail:', 'permanent', 1, 'max-size = "1mb"\nquota = "2mb"');
const guarded = shareGuarded(
  (hash) =>
    `[user.prometheus]\npassword-hash = "${hash}"\ncommands = ["monitor", "QSTATS"]\nread = ["mail:*"]`,
  { namespaces: scratchFiles()('namespaces.toml', registry) },
);

beforeAll(async () => {
  await guarded.root.call('QPUSH', QUEUE, 'x');
  for (const line of ['SET mail:count 1', 'SET a 1 EX 1000', 'MGET a a a b']) await guarded.root.run(line);
});

const scrapeText = async () =>
  (await guarded.get('/metrics', `Basic ${btoa(`prometheus:${PASSWORD}`)}`)).text();

test('promtool finds nothing wrong with the metrics', async () => {
  expect(promtool(['check', 'metrics'], await scrapeText())).toEqual({ status: 0, output: '' });
});

test('each alert fires and stays quiet in its unit test, and has a remedy', () => {
  expect(promtool(['check', 'rules', RULES])).toMatchObject({ status: 0 });
  expect(promtool(['test', 'rules', 'config/alerts.test.yml'])).toEqual({
    status: 0,
    output: expect.stringContaining('SUCCESS'),
  });
  const named = (path: string) => new Set(readFileSync(path, 'utf8').match(/Latchkey[A-Z]\w+/g));
  expect(named('config/alerts.test.yml')).toEqual(new Set(alertNames));
  expect(named('docs/troubleshooting.md')).toEqual(new Set(alertNames));
});

test('every metric that a rule or the troubleshooting page names is served', async () => {
  const { primary, replica } = await pair();
  await primary.wire.run('WAIT 1 0');
  const ofPair = [primary, replica].map(async ({ port }) =>
    (await fetch(`http://127.0.0.1:${port}/metrics`)).text(),
  );
  const text = (await Promise.all([scrapeText(), ...ofPair])).join('\n');
  // Only a group's primary has the lease's, which operator-cluster.test.ts reads.
  const withSamples = new Set([...text.match(/^latchkey_\w+/gm)!, 'latchkey_lease_held']);
  expect(rules.match(/latchkey_\w+/g)!.filter((name) => !withSamples.has(name))).toEqual([]);
  const documented = readFileSync('docs/troubleshooting.md', 'utf8').match(/latchkey_(?!version)\w+/g)!;
  expect(documented.filter((name) => !withSamples.has(name) && !text.includes(`# TYPE ${name} `))).toEqual(
    [],
  );
});

test('Prometheus scrapes with and without credentials, answers queries, and raises an alert', async () => {
  // Too large a ceiling for its container.
  vi.spyOn(process, 'constrainedMemory').mockReturnValue(2 ** 29);
  const open = await startAudited({ workers: 1, maxMemory: '1gb' });
  const job = (name: string, port: number, credentials = {}) => ({
    job_name: name,
    static_configs: [{ targets: [`127.0.0.1:${port}`] }],
    ...credentials,
  });
  try {
    const { port } = guarded.server;
    const api = await startPrometheus({
      global: { scrape_interval: '1s', evaluation_interval: '500ms' },
      rule_files: [resolve(RULES)],
      scrape_configs: [
        job('latchkey', open.port),
        job('password', port, { basic_auth: { username: 'prometheus', password: PASSWORD } }),
        job('token', port, { authorization: { credentials: guarded.token({ commands: ['monitor'] }) } }),
        job('stranger', port),
      ],
    });
    /** Polls until a query's values, by a label, are these. */
    const answers = (query: string, label: string, expected: object) =>
      expect
        .poll(
          async () =>
            Object.fromEntries(
              (await api('query', { query })).result.map((it: any) => [
                it.metric[label],
                Number(it.value[1]),
              ]),
            ),
          { timeout: 40_000, interval: 100, message: query },
        )
        .toEqual(expected);

    await answers('up', 'job', { latchkey: 1, password: 1, token: 1, stranger: 0 });
    await answers('latchkey_keys', 'job', { latchkey: 0, password: 3, token: 3 });
    await answers('latchkey_keyspace_hit_ratio', 'job', { password: 0.75, token: 0.75 });
    await answers('latchkey_queue_jobs{state="waiting"}', 'queue', { [QUEUE]: 1, '(other queues)': 1 });
    await answers('latchkey_namespace_permanent_ratio{job="token"}', 'namespace', {
      'mail:': 1,
      '(undeclared)': 0,
    });
    await answers(
      'histogram_quantile(0.5, latchkey_execution_seconds_bucket{family="queues"}) > bool 0',
      'job',
      { password: 1, token: 1 },
    );
    await answers('ALERTS{job="latchkey",alertstate="firing",alertname=~".*CeilingAbove.*"}', 'alertname', {
      LatchkeyCeilingAboveLimit: 1,
    });
    await answers('ALERTS{job="token",alertname=~".*Namespace.*"}', 'namespace', { 'mail:': 1 });

    const loaded = async () => (await api('rules')).groups.flatMap((group: any) => group.rules);
    await expect
      .poll(async () => (await loaded()).filter((it: any) => it.health !== 'ok'), { timeout: 30_000 })
      .toEqual([]);
    const alerts = (await loaded()).filter((it: any) => it.type === 'alerting');
    expect(alerts.map((it: any) => it.name).sort()).toEqual([...alertNames].sort());
    const [raised] = alerts.find((it: any) => it.name === 'LatchkeyCeilingAboveLimit').alerts;
    expect(raised.annotations.summary).toMatch(/^A full server takes 1\.\d+GiB/);
  } finally {
    await open.close();
  }
});
