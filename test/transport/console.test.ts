import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { warningFor } from '../../src/console/data/destructive.js';
import { serve } from '../support/server.js';

test("the console's files are served under its policy, from a folder that is published", async () => {
  const site = `http://127.0.0.1:${(await serve({ workers: 1 })).port}/`;
  const page = await fetch(`${site}console/`);
  expect(page.url).toBe(`${site}console`);
  const linked = [...(await page.text()).matchAll(/(?:src|href)="(.*?)"/g)].map(([, path]) => path);
  expect(linked).toHaveLength(3);
  for (const { status, headers } of [
    page,
    ...(await Promise.all(linked.map((path) => fetch(site + path)))),
  ]) {
    expect(status).toBe(200);
    expect(headers.get('content-security-policy')).toMatch(
      /^default-src 'none'; [^*:]*frame-ancestors 'none'/,
    );
    expect(headers.get('content-security-policy')).not.toContain('unsafe');
  }
  expect((await fetch(`${site}console/main.tsx`)).status).toBe(404);

  const { imports, files } = JSON.parse(readFileSync('package.json', 'utf8'));
  expect(files.map((folder: string) => `./${folder}/*`)).toContain(imports['#console/*']);
});

test('the command box asks about what destroys, and not about what only reads or adds', async () => {
  const asks = async (line: string) => {
    const words = line.split(' ').map((word) => Buffer.from(word));
    const countExisting = async (keys: Uint8Array[]) => keys.filter((key) => `${key}` === 'old').length;
    return (await warningFor(words, countExisting)) !== undefined;
  };
  const destructive =
    'flushdb,UNLINK k,ZREMRANGEBYRANK k 0 1,RPOPLPUSH a b,BZMPOP 0 1 k MIN,ZRANGESTORE a b 0 1,PEXPIREAT k 1,' +
    'client kill id 1,SET old NX,MSET new 1 old 2,EXPIRING EX 9 SET old 1,EXPIRING NX IDLE 9 LMOVE a b LEFT LEFT';
  const harmless =
    'GET DEL,KEYSAMPLE 0 1 1,CLIENT LIST,SLOWLOG GET,SET new old,SET old 1 NX,MSET new old,EXPIRING,SET';
  for (const line of destructive.split(',')) expect(await asks(line), line).toBe(true);
  for (const line of harmless.split(',')) expect(await asks(line), line).toBe(false);
});
