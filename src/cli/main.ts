#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command } from 'commander';

const { version, description } = createRequire(import.meta.url)('#package') as {
  version: string;
  description: string;
};

type AddCommand = (program: Command) => unknown;

const subcommands = new Map<string, () => Promise<AddCommand>>([
  ['serve', async () => (await import('./serve-command.js')).addServeCommand],
  ['cli', async () => (await import('./repl/command.js')).addCliCommand],
  ['audit', async () => (await import('./audit/command.js')).addAuditCommand],
  ['doctor', async () => (await import('./doctor/command.js')).addDoctorCommand],
  ['token', async () => (await import('./token-command.js')).addTokenCommand],
  ['password', async () => (await import('./password-command.js')).addPasswordCommand],
  ['inspect', async () => (await import('./inspect/command.js')).addInspectCommand],
  ['cluster', async () => (await import('./cluster/command.js')).addClusterCommand],
  ['lab', async () => (await import('../lab/command.js')).addLabCommand],
]);

const program = new Command('latchkey').description(description).version(version).enablePositionalOptions();

// A one-shot `cli` call should not pay for the server's modules, nor the server hold the client's. Only the general
// help, and the suggestion for a mistyped name, need every subcommand.
const named = subcommands.get(process.argv[2]);
for (const load of named ? [named] : subcommands.values()) (await load())(program);

await program.parseAsync();
