import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import * as inNode from '../../src/client/index.js';

/**
 * This is why browsers get a CBOR codec of our own, of 1.8 KB. The alternatives, gzipped:
 *
 *   cbor-x 1.6             11.2 KB       records, packing and streams are in its classes, so none shakes out
 *   cborg 6.2, cbor2 2.3   8.0, 13.4 KB  too large
 *   cbor-redux 1.0         3.8 KB        too large once it is taught the tags that cbor-x writes
 *   tiny-cbor 0.3          2.0 KB        refuses integers past 2^53 and most 16-bit floats, which replies use
 *
 * Mangling the 20 commonest private names saves only 0.2 KB: gzip has already taken most of that.
 */
const MAX_GZIPPED_BYTES = 25_000;
const root = fileURLToPath(new URL('../..', import.meta.url));

test('the browser client, with every export, is under 25 KB gzipped', async () => {
  const { outputFiles } = await build({
    stdin: { contents: "export * from 'latchkey/client'", resolveDir: root },
    bundle: true,
    minify: true,
    format: 'esm',
    platform: 'browser',
    write: false,
  });
  expect(gzipSync(outputFiles[0].contents).length).toBeLessThan(MAX_GZIPPED_BYTES);
});

test('the ready module imports nothing, has every export, and is as small', async () => {
  const code = readFileSync(`${root}/dist/latchkey-client.js`);
  // A data URL has no base to resolve an import against.
  const module = await import(/* @vite-ignore */ `data:text/javascript;base64,${code.toString('base64')}`);
  expect(Object.keys(module).sort()).toEqual(Object.keys(inNode).sort());
  expect(gzipSync(code).length).toBeLessThan(MAX_GZIPPED_BYTES);
});
