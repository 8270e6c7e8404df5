import getPort from 'get-port';
import { generate } from 'selfsigned';
import { describe, expect, onTestFinished, test } from 'vitest';
import { cheapHash, PASSWORD, scratchFiles, SECRET, sign } from '../access/support.js';
import { times } from '../client/support.js';
import { takeClock } from '../support/clock.js';
import { hold } from '../support/locks.js';
import { repeat } from '../support/registry.js';
import { serve, shareServer } from '../support/server.js';
import { sized } from '../support/size.js';
import { encode } from '../support/wire.js';
import { eventually, shareBrowser, shows, VIEWS } from './support/console.js';

const MARKUP = '<img src=x onerror=alert(1)>';
const REGISTRY = `[namespace."session:"]
owner = "${MARKUP}"
kind = "timed"
expected-keys = 2`;

const openConsole = shareBrowser();
const write = scratchFiles();

describe('with no access file', () => {
  const shared = shareServer({
    namespaces: write('namespaces.toml', REGISTRY),
    slowlogLogSlowerThan: 50_000,
  });

  test('keys and values are text, binary ones are readable, and huge ones are cut', async () => {
    const { server, admin } = shared;
    await admin.call('SET', MARKUP, `<script>alert(2)</script>`);
    await admin.call('SET', Buffer.from([105, 100, 255, 0]), Buffer.from([0, 255, 65]));
    await admin.call('SET', 'cart', encode({ items: ['tea'] }));
    await admin.call('SET', 'huge', `${'a'.repeat(16_383)}é${'b'.repeat(5_000_000)}`);
    await admin.call('HSET', 'hash', MARKUP, `${'v'.repeat(2000)}end`);
    await admin.call('ZADD', 'ranks', ...times(25, (i) => [i, `player-${i}`]).flat());
    const { page, faults, button, enter, panel, rows, go, run, main } = await openConsole(server, 'keys');
    const value = page.locator('pre[aria-label=Value]');

    await eventually(async () => (await rows('Keys')).map(([key, type]) => `${key} ${type}`)).toEqual([
      `${MARKUP} string`,
      'cart string',
      'hash hash',
      'huge string',
      '"id\\xff\\x00" string',
      'ranks zset',
    ]);
    expect((await rows('Keys'))[3].slice(-2)).toEqual([expect.stringMatching(/^4\.\d+ MiB$/), 'permanent']);
    await button(MARKUP).click();
    await shows(value, /^<script>alert\(2\)<\/script>$/);
    await button('cart').click();
    await shows(value, '{"items": ["tea"]}');
    await button('huge').click();
    await shows(value, /^a{16383}é$/);
    await shows(panel('Key'), 'Bytes 1–16,384 of 5,016,385');
    await button('Next', panel('Key')).click();
    await shows(value, /^b{16383}$/);
    await button('hash').click();
    await eventually(() => rows('Value')).toEqual([[MARKUP, `${'v'.repeat(256)}… cut from 1.96 KiB More`]]);
    await button('More').click();
    await shows(panel('Key'), 'vend');
    await button('ranks').click();
    await shows(panel('Key'), '1–20 of 25');
    await button('Next', panel('Key')).click();
    await eventually(() => rows('Value')).toEqual(times(5, (i) => [`2${i}`, `player-2${i}`, `2${i}`]));
    await enter('Key pattern', '"id\\xff*"');
    await shows(panel('Find keys'), '1–1 of 1');
    await button('"id\\xff\\x00"').click();
    await shows(value, /^00000000 +00 ff 41 +\.\.A$/);

    await go('Command');
    await run(`HKEYS hash`);
    await shows(main, MARKUP);
    await run('GET huge');
    await shows(main, 'The reply is cut short here');
    expect(await page.locator('main img, main script').count()).toBe(0);

    // The second line of defence: the page cannot make markup from a string at all.
    await expect(page.evaluate(`document.body.innerHTML = '${MARKUP}'`)).rejects.toThrow(/TrustedHTML/);
    await eventually(() => faults.join()).toMatch(/Trusted/);
    faults.length = 0;
  });

  test('by keyboard alone, a key is found, read and deleted, and only after a yes', async () => {
    const { server, admin } = shared;
    await admin.run('MSET a:1 first a:2 second b:1 other');
    const { page, main, dialog, panel } = await openConsole(server, 'overview');
    const press = async (...keys: string[]) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    await shows(main, 'Throughput');
    await eventually(async () => (await press('3'), page.locator('h1').innerText())).toBe('Keys');
    await press('/', 'a', ':', '*', 'Enter');
    await shows(panel('Find keys'), '1–2 of 2');
    await press('Tab', 'Tab', 'Tab', 'ArrowDown', 'Enter');
    await shows(panel('Key'), 'second');
    for (const answer of [['Enter'], ['Escape'], ['Tab', 'Enter']]) {
      expect(await admin.run('EXISTS a:2')).toBe(1);
      await press(...(answer[0] === 'Enter' ? ['Tab', 'Enter'] : ['Enter']));
      await shows(dialog, /Delete this key\?\s+a:2/);
      await press(...answer);
      await dialog.waitFor({ state: 'detached' });
    }
    await shows(panel('Key'), 'This key does not exist');
    expect(await admin.run('MGET a:1 a:2')).toEqual(['first', null]);
    await press('Escape');
    await shows(page.locator(':focus'), /^a:2$/);
  });

  test('the command box asks before it destroys, shows errors, and can stop a blocking command', async () => {
    const { server, admin } = shared;
    const { page, main, dialog, button, run } = await openConsole(server, 'command');
    await run('SET greeting "two words"');
    await shows(page.getByRole('log'), /OK$/);
    for (const line of ['flushall', 'SET greeting other']) {
      await run(line);
      await shows(dialog, line);
      await button('Cancel').click();
      await shows(page.getByRole('log'), /Not sent\.$/);
    }
    await page.keyboard.type('INCR greeting\n');
    await shows(main, '(error) ERR value is not an integer');
    expect(await admin.run('GET greeting')).toBe('two words');
    await run('BLPOP nothing 0');
    await button('Run it').click();
    await shared.reaches('blocked_clients', 1);
    await page.keyboard.press('Escape');
    await shared.reaches('blocked_clients', 0);
    await run('FLUSHALL');
    await button('Run it').click();
    await eventually(() => admin.run('DBSIZE')).toBe(0);
  });

  test('dead letters are replayed and dropped, and a channel is heard and spoken on', async () => {
    const { server, admin } = shared;
    for (const payload of [MARKUP, 'second']) {
      await admin.call('QPUSH', 'jobs', payload, 'ATTEMPTS', 1);
      await admin.call('QNACK', 'jobs', (await admin.run('QTAKE jobs 1')).receipt);
    }
    const { main, dialog, button, panel, enter, rows, go } = await openConsole(server, 'queues');
    await eventually(() => rows('Queues')).toEqual([['jobs', '0', '–', '0', '0', '2']]);
    await button('jobs').click();
    await shows(panel('Queue'), MARKUP);
    await button('Replay').first().click();
    await button('Replay', dialog).click();
    await shows(main, 'Replayed 1 job.');
    await button('Drop all').click();
    await button('Drop', dialog).click();
    await shows(main, 'Dropped 1 job.');
    expect(await admin.run('QSTATS jobs')).toMatchObject({ ready: 1, dead: 0 });
    expect(await admin.run('QTAKE jobs 1')).toMatchObject({ payload: MARKUP });

    const member = await shared.connect();
    await member.call('SUBSCRIBE', MARKUP);
    await member.call('JOIN', MARKUP, 'Ann');
    await go('Channels');
    await button(MARKUP).click();
    await shows(panel('Members'), 'Ann');
    await shows(panel('Messages'), 'Listening');
    await enter('Message to publish', '<b>hello</b>');
    await shows(panel('Messages').locator('table'), '<b>hello</b>');
    expect((await member.next())[0]).toContain('<b>hello</b>');
  });

  test('a held lock is seen in the locks, the clients, the slow log and the latency', async () => {
    const { server, admin } = shared;
    const [waiter, consumer] = [await shared.connect(), await shared.connect()];
    await admin.call('SET', MARKUP, 'the value');
    await waiter.run('CLIENT SETNAME <b>waiter</b>');
    void consumer.run('BLPOP inbox 0');
    const { page, panel, button, rows, go } = await openConsole(server, 'overview');
    await shows(panel('Latency'), 'Lock wait');
    const release = await hold(server, MARKUP);
    let isHeld = true;
    onTestFinished(() => void (isHeld && release()));
    const reading = waiter.call('GET', MARKUP);

    await go('Locks');
    await shows(panel('Held now'), MARKUP);
    await shows(panel('Parked callers'), /inbox\s+BLPOP/);
    await go('Clients');
    await shows(panel('Connections').locator('tr', { hasText: '<b>waiter</b>' }), /\block\b/);
    await admin.run('SLOWLOG RESET');
    // However quick the page has been, the wait passes the slow log's threshold.
    await admin.run('BLPOP pause 0.06');
    isHeld = false;
    release();
    await reading;

    await go('Locks');
    await shows(panel('Most contended keys'), MARKUP);
    await go('Overview');
    await eventually(
      async () => (await rows('Command families')).find(([it]) => it === 'strings')?.[3],
    ).toMatch(/^\d.* m?s$/);
    await go('Slow log');
    const entry = panel('Slow requests').locator('tr', { hasText: `waited for ${MARKUP}` });
    await shows(entry, /^[\d:]+\s+GET <img[^]*<b>waiter<\/b>/);
    expect(await panel('Slow requests').innerText()).not.toContain('the value');
    await button(MARKUP, entry).click();
    await shows(page.locator('pre[aria-label=Value]'), 'the value');
  });

  test('a question that comes late does not take the place of the one being read', async () => {
    const { server, admin } = shared;
    await admin.run('SET kept old');
    const other = await shared.connect();
    await other.run('CLIENT SETNAME chosen');
    const { page, main, dialog, button, go, run } = await openConsole(server, 'command');
    // The command box asks only once it knows that the key exists.
    const release = await hold(server, 'kept');
    await run('SET kept new');
    await go('Clients');
    await button('Close', page.locator('tr', { hasText: 'chosen' })).click();
    await shows(dialog, 'chosen');
    release();
    const transcript = page.locator('[role=log]');
    const texts = async () => `${await dialog.innerText()} ${await transcript.textContent()}`;
    await eventually(texts).toMatch(/Run this command|Not sent/);
    expect(await dialog.innerText()).toContain('chosen');
    await button('Close it').click();
    await shows(main, 'Closed #');
    expect(await admin.run('GET kept')).toBe('old');
  });

  test('namespaces stand against the registry, and every view fits 360 px in the dark', async () => {
    const { server, admin } = shared;
    await repeat(admin, 3, (i) => ['SET', `session:${'long'.repeat(20)}${i}`, 'x', 'IDLE', 1_800_000]);
    await admin.call('SET', 'large', 'x'.repeat(2 ** 21));
    await admin.run('QPUSH jobs job');
    const options = { viewport: { width: 360, height: 740 }, colorScheme: 'dark' } as const;
    const { page, panel, button, main, go } = await openConsole(server, 'namespaces', options);
    await shows(
      panel('Declared and actual').locator('tr', { hasText: MARKUP }),
      /More keys than expected\s+3 of 2/,
    );
    await shows(panel('Largest entries'), /large\s+string\s+2(\.\d+)? MiB/);
    await button('session:').click();
    await shows(panel('Find keys'), /if idle[^]*1–3 of 3/);

    const overflowing = `[document.documentElement, ...document.querySelectorAll('.scroll')]
      .filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.innerText.slice(0, 60))`;
    for (const view of VIEWS) {
      await go(view);
      await eventually(() => main.innerText()).not.toMatch(/Reading…|None found yet/);
      expect(await page.evaluate(overflowing), view).toEqual([]);
    }
    const background = () => page.evaluate<string>('getComputedStyle(document.body).backgroundColor');
    const lightness = async () => Math.max(...(await background()).match(/\d+/g)!.map(Number));
    expect(await lightness()).toBeLessThan(64);
    await page.emulateMedia({ colorScheme: 'light' });
    expect(await lightness()).toBeGreaterThan(192);
  });
});

test('the charts are live, browsing renews no idle deadline, and the page outlives a restart', async () => {
  // A port that was asked for as 0 cannot be taken again while its closed connections linger.
  const first = await serve({ port: await getPort() });
  const advance = takeClock(first);
  const wire = await first.connect();
  await wire.run('SET session value IDLE 60000');
  await wire.run('EXPIRING IDLE 60000 QPUSH jobs job');
  await wire.run('EXPIRING IDLE 60000 HSET profile name Ann');
  advance(45_000);
  const { page, main, panel, button, go } = await openConsole(first, 'keys');
  for (const [key, text] of Object.entries({
    session: /Text[^]*value/,
    jobs: /No job has used/,
    profile: /Ann/,
  })) {
    await button(key).click();
    await shows(panel('Key'), text);
    await shows(panel('Key'), '15 s if idle');
    expect(await wire.call('PTTL', key)).toBe(15_000);
  }

  await go('Overview');
  await wire.call('SET', 'large', 'x'.repeat(40 * 2 ** 20));
  await shows(panel('Memory'), /Used\s+4\d(\.\d)? MiB/);
  await shows(panel('Throughput'), /Commands\s+[1-9]/);
  // Only a line has color: the grid and the labels are grey.
  const hasLine = (canvas: any) =>
    canvas
      .getContext('2d')
      .getImageData(0, 0, canvas.width, canvas.height)
      .data.some(
        (red: number, at: number, data: number[]) =>
          at % 4 === 0 && data[at + 3] > 99 && Math.abs(red - data[at + 2]) > 99,
      );
  for (const name of ['Latency', 'Throughput', 'Memory']) {
    const drawn = async () => (
      await wire.run('GET session'),
      panel(name).locator('canvas').evaluate(hasLine)
    );
    await eventually(drawn).toBe(true);
  }

  await first.close();
  await shows(page.getByRole('alert'), 'Connection lost');
  await shows(page.getByRole('group', { name: 'Keys' }), /Keys\s+4\s/);
  await (await (await serve({ port: first.port })).connect()).run('SET after restart');
  await shows(page.getByRole('group', { name: 'Keys' }), /Keys\s+1\s/);
  await eventually(() => main.innerText()).not.toContain('Connection lost');
  await go('Keys');
  await button('Search').click();
  await button('after').click();
  await shows(panel('Key'), 'restart');
});

test('a connection that was chosen before a restart is not taken for the one that has its id now', async () => {
  const first = await serve({ port: await getPort() });
  const connectMany = (server: typeof first) => Promise.all(times(12, () => server.connect()));
  const ids = await Promise.all((await connectMany(first)).map((wire) => wire.run('CLIENT ID')));
  const { page, main, dialog, button } = await openConsole(first, 'clients');
  await button('Close', page.locator('tr', { hasText: `#${Math.max(...ids)}` })).click();
  await shows(dialog, 'Close this connection?');
  await first.close();
  await shows(main, 'Connection lost');
  const others = await connectMany(await serve({ port: first.port }));
  await eventually(() => main.innerText()).not.toContain('Connection lost');
  await button('Close it').click();
  await shows(main, /Closed #|Nothing was closed/);
  expect(await main.innerText()).toContain('Nothing was closed');
  for (const wire of others) await wire.run('PING');
});

test('over TLS it asks who you are, and each view keeps to your rights', async () => {
  const pems = await generate([{ name: 'commonName', value: 'localhost' }], {
    keyType: 'ec',
    algorithm: 'sha256',
  });
  const rights = 'commands = ["read", "scan"]\nread = ["user:ann:*"]';
  const server = await serve({
    tlsCert: write('cert.pem', pems.cert),
    tlsKey: write('key.pem', pems.private),
    access: write('access.toml', `[user.ann]\npassword-hash = "${await cheapHash(PASSWORD)}"\n${rights}`),
    tokenSecretFile: write('secret', SECRET),
  });
  const { page, main, panel, button, enter, go, run, dialog } = await openConsole(server, 'overview', {
    ignoreHTTPSErrors: true,
  });
  expect(page.url()).toMatch(/^https:/);

  const latchkey = { commands: ['write', 'monitor'], write: ['*'] };
  await button('Use a token').click();
  await enter('Token', sign({ sub: 'Zoë', exp: Math.floor(Date.now() / 1000) + 3600, latchkey }));
  await shows(page.locator('header'), 'Zoë');
  await shows(main, 'Throughput');
  await go('Command');
  // It cannot tell whether the keys exist, and so asks.
  await run('MSET user:ann:name Ann user:bob:name Bob');
  await button('Run it').click();
  await shows(main, 'OK');
  await button('Sign out').click();

  await page.getByLabel('User').fill('ann');
  await enter('Password', 'wrong');
  await shows(page.getByRole('alert'), 'Not signed in');
  await enter('Password', PASSWORD);
  for (const view of VIEWS.filter((name) => name !== 'Command')) {
    await go(view);
    await shows(main, /You do not have the right to this\. No permissions to/);
  }
  await go('Keys');
  await enter('Key pattern', 'user:ann:*');
  await button('user:ann:name').click();
  await shows(page.locator('pre[aria-label=Value]'), 'Ann');
  await button('Delete').click();
  await button('Delete', dialog).click();
  await shows(panel('Key'), 'You do not have the right');
  expect(await page.evaluate('localStorage.length + sessionStorage.length + document.cookie.length')).toBe(0);
});

const MANY_KEYS = sized(400_000, 1_000_000);

test(`${MANY_KEYS} keys are read a page at a time, and one is found among them`, async () => {
  const server = await serve();
  const wire = await server.connect();
  await Promise.all(
    times(2, async (half) => {
      const filler = await server.connect();
      for (let from = (half * MANY_KEYS) / 2; from < ((half + 1) * MANY_KEYS) / 2; from += 5000)
        await filler.callWith(['MSET', ...times(10_000, (i) => (i % 2 ? 'v' : `key:${from + i / 2}`))]);
    }),
  );
  expect(await wire.run('DBSIZE')).toBe(MANY_KEYS);
  const { panel, button, enter, rows, receivedBytes } = await openConsole(server, 'keys');

  const names = async (range: string) => {
    await shows(panel('Find keys'), range);
    return (await rows('Keys')).map(([name]) => name);
  };
  const firstPage = await names('1–20');
  await button('Next').click();
  expect(new Set([...firstPage, ...(await names('21–40'))]).size).toBe(40);
  await button('Previous').click();
  expect(await names('1–20')).toEqual(firstPage);
  // The names alone come to 10 bytes a key.
  expect(receivedBytes()).toBeGreaterThan(0);
  expect(receivedBytes()).toBeLessThan(2_000_000);

  const commandsBefore = await wire.info('total_commands_processed');
  await enter('Key pattern', '*:365432');
  await button('key:365432').waitFor({ timeout: 0 });
  expect(await names('1–1 of 1')).toEqual(['key:365432']);
  // Steps of thousands of keys would each be slow, and fill the slow log.
  expect((await wire.info('total_commands_processed')) - commandsBefore).toBeGreaterThan(MANY_KEYS / 667);
  // Auditing them all at the close would take as long as the rest of the test.
  await wire.run('FLUSHALL');
});
