import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { temporaryDirectory } from '../persistence/support.js';
import { inStep, linkIsDown, node } from './support.js';

test('a damaged lineage file is named at the start, and a copy that was retyped restores the link', async () => {
  const primary = await node();
  await primary.wire.run('SET k v');
  const options = { replicaOf: primary.url, persistence: 'log', dir: temporaryDirectory() } as const;
  const first = await node(options);
  await inStep(primary, first);
  await first.close();
  const path = join(options.dir, 'lineage');
  const lineage = readFileSync(path, 'utf8').trim();

  writeFileSync(path, lineage, 'utf16le');
  const second = await node(options);
  expect(second.warnings).toEqual([expect.stringContaining(`${path} does not hold 16 hexadecimal digits`)]);
  await linkIsDown(second.wire, /keeps its keys/);
  await second.close();

  writeFileSync(path, `\ufeff${lineage.toUpperCase()}\r\n`);
  const third = await node(options);
  expect(third.warnings).toEqual([]);
  await inStep(primary, third);
});
