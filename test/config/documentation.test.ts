// The annotated file and the reference page are written by hand. These tests hold both to the declarations.

import { readFileSync } from 'node:fs';
import { parse } from 'smol-toml';
import { expect, test } from 'vitest';
import {
  declarations,
  defaultText,
  resolveSettings,
  settingKeys,
  settingName,
} from '../../src/config/settings.js';
import { loadSettings } from '../../src/config/sources.js';

const ANNOTATED = 'config/latchkey.toml';
const annotated = readFileSync(ANNOTATED, 'utf8');
const uncommented = parse(annotated.replace(/^#(?=[a-z])/gm, ''));

const rows = readFileSync('docs/configuration.md', 'utf8')
  .split(/^## /m)
  .find((section) => section.startsWith('Settings'))!
  .split('\n')
  .filter((line) => line.startsWith('| `'))
  .map((line) =>
    line
      .split('|')
      .slice(1, -1)
      .map((cell) => cell.replace(/[`\\]/g, '').trim()),
  );

test('the annotated file changes nothing as shipped', () => {
  expect(loadSettings({ config: ANNOTATED }, {})).toEqual(resolveSettings({}));
});

test('both list exactly the declared settings', () => {
  expect(Object.keys(uncommented)).toEqual(settingKeys.map(settingName));
  expect(rows.map(([name]) => name)).toEqual(settingKeys.map(settingName));
});

test.each(settingKeys)('the annotated file describes %s and shows its default', (key) => {
  const declaration = declarations[key];
  const name = settingName(key);
  const paragraph = annotated.split('\n\n').find((text) => text.includes(`#${name} = `));
  expect(paragraph).toContain(declaration.description);
  expect(declaration.schema.safeParse(uncommented[name]).success).toBe(true);
  if (declaration.defaultText) expect(paragraph).toContain(declaration.defaultText);
  else expect(uncommented[name]).toEqual(declaration.default);
});

test.each(settingKeys)('the reference row for %s matches its declaration', (key) => {
  const { description, choices, schema } = declarations[key];
  const [, shownDefault, values, meaning] = rows.find(([name]) => name === settingName(key))!;
  expect(shownDefault).toBe(defaultText(key));
  expect(meaning).toBe(description);
  if (choices) expect(values).toBe(choices.join(', '));
  // The refusal of a number out of range quotes the range.
  if (/\d/.test(values)) expect(schema.safeParse(-2).error?.message).toContain(values);
});
