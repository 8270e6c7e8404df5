/** Runs `latchkey audit`: reads its files, asks the server, and writes what was asked for. */
import { writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { ConnectionError } from '../../client/errors.js';
import { connect } from '../../client/index.js';
import { readRegistry } from '../../config/registry.js';
import { type Credentials, explained } from '../server-url.js';
import { buildReport } from './audit.js';
import { draftRegistry } from './draft.js';
import { LEVELS } from './findings.js';
import { readHistory, type SavedRun, saveRun } from './history.js';
import { htmlReport } from './page.js';
import type { Evidence, Level } from './report.js';
import { takeSample } from './sample.js';
import { readStoreFacts } from './store-facts.js';
import { terminalReport } from './terminal.js';

export interface AuditFlags {
  samples: number;
  separators: string;
  biggest: number;
  namespaces?: string;
  history?: string;
  save?: string;
  since?: string;
  json?: true;
  html?: string;
  failOn: Level | 'never';
  tolerate: number;
  draft?: true;
}

function earlierRuns({ history, save, since }: AuditFlags): SavedRun[] {
  if (history === undefined) {
    if (save === undefined && since === undefined) return [];
    throw new Error(`${save === undefined ? '--since' : '--save'} needs --history <file>`);
  }
  const runs = readHistory(history, save !== undefined).filter(({ release }) => release !== save);
  if (since === undefined || runs.some(({ release }) => release === since)) return runs;
  const latest = runs.slice(-10).map(({ release }) => release);
  throw new Error(
    `${history} has no earlier release ${since}. Its latest are: ${latest.join(', ') || 'none'}`,
  );
}

async function gather(
  url: URL,
  credentials: Credentials,
  samples: number,
): Promise<Omit<Evidence, 'registry'>> {
  const client = await connect(url, { ...credentials, reconnect: false }).catch((error: unknown) => {
    throw error instanceof ConnectionError ? explained(error) : error;
  });
  try {
    // A cluster's replica would send the reads of held keys to its primary. An older server has no such command.
    await client.call('READONLY').catch(() => {});
    const sample = await takeSample(client, samples);
    return { sample, facts: await readStoreFacts(client) };
  } finally {
    await client.close();
  }
}

/** Returns whether the audit passed. It throws if it could not be done. */
export async function runAudit(url: URL, credentials: Credentials, flags: AuditFlags): Promise<boolean> {
  const { namespaces, history, save, html, separators, failOn } = flags;
  if (html !== undefined && [namespaces, history].some((path) => path && resolve(path) === resolve(html))) {
    throw new Error(`--html would overwrite ${html}, which the audit reads`);
  }
  const given = namespaces === undefined ? undefined : readRegistry(namespaces);
  const runs = earlierRuns(flags);
  const { sample, facts } = await gather(url, credentials, flags.samples);
  if (flags.draft) {
    process.stdout.write(draftRegistry(sample, separators));
    return true;
  }

  const report = buildReport(
    { sample, facts, registry: given ?? facts.registry },
    {
      // The rest of a URL may hold a secret, and reports get passed around.
      server: url.origin,
      separators,
      biggest: flags.biggest,
      toleratedShare: flags.tolerate / 100,
      registryPath: namespaces,
      history: runs,
      release: save,
      since: flags.since,
    },
  );
  if (html !== undefined) writeFileSync(html, htmlReport(report));
  if (history !== undefined && save !== undefined) saveRun(history, save, report);
  process.stdout.write(flags.json ? `${JSON.stringify(report)}\n` : terminalReport(report));
  return (
    failOn === 'never' || report.findings.every(({ level }) => LEVELS.indexOf(level) > LEVELS.indexOf(failOn))
  );
}
