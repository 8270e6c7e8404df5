// Publishes a run of the lab: draws the README's chart, and fills in the last table of docs/performance.md.
// It needs Chromium on PATH.
//
//   npx latchkey lab run head-of-line contention transaction-width crossings ycsb --scale 3 --out run
//   npx tsx bench/isolation-figures.ts run/results.json

import { readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { format, resolveConfig } from 'prettier';
import { rounded } from '../src/lab/costs/figures.js';
import { BESIDE_CHART } from '../src/lab/costs/head-of-line.js';
import { REAL_MODELS } from '../src/lab/experiment.js';
import { hardwareText } from '../src/lab/report/cells.js';
import { reportPage } from '../src/lab/report/page.js';
import type { Results } from '../src/lab/run/results.js';
import { launchChromium } from '../test/interop/support/chromium.js';

const PAGE = fileURLToPath(new URL('../docs/performance.md', import.meta.url));
const CHART = fileURLToPath(new URL('../docs/isolation.png', import.meta.url));
/** A row of five cells: an experiment's name as code, a measure's name, its unit and the two figures. */
const ROW = /^\| `([a-z-]+)` +\| ([^|]+?) +\|(?:[^|\n]*\|){3}$/gm;

if (process.argv.length !== 3) throw new Error('Name the results.json of a run');
const results = JSON.parse(readFileSync(process.argv[2], 'utf8')) as Results;

function rowOf(experiment: string, name: string): string {
  const trials = results.experiments.find((result) => result.name === experiment)?.trials ?? [];
  const measures = REAL_MODELS.map((model) => {
    const measure = trials.find(({ column }) => column === model)?.measures?.find((row) => row.name === name);
    if (!measure) throw new Error(`The run has no "${name}" from ${experiment} under ${model}`);
    return measure;
  });
  const cells = measures.map(
    ({ value, spread }) => `${rounded(Number(value))}${spread ? ` (${spread.map(rounded).join('–')})` : ''}`,
  );
  return `| \`${experiment}\` | ${name} | ${measures[0].unit} | ${cells.join(' | ')} |`;
}

const source = `Measured on ${hardwareText(results)}, with Node ${results.versions.Node}, by \`${results.command}\`.`;
const [before, section] = readFileSync(PAGE, 'utf8').split(/^(?=## Isolation models$)/m);
const text = section
  .replace(ROW, (_, experiment: string, name: string) => rowOf(experiment, name))
  .replace(/^Measured on .*$/m, () => source);

const browser = await launchChromium();
try {
  const page = await browser.newPage({ viewport: { width: 820, height: 900 }, deviceScaleFactor: 2 });
  await page.setContent(reportPage(results));
  const chart = page.locator('.charts > div', { hasText: BESIDE_CHART });
  await chart.screenshot({ path: CHART, style: '.charts > div { padding: 0 16px 8px }' });
} finally {
  await browser.close();
}
writeFileSync(PAGE, await format(before + text, { ...(await resolveConfig(PAGE)), filepath: PAGE }));
