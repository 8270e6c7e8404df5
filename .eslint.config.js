import js from '@eslint/js';
import globals from 'globals';
import tseslint from 'typescript-eslint';

// A folder imports only from the rows below its own (docs/architecture.md, "Layout").
const layers = [
  ['cli', 'lab'],
  ['server'],
  ['replication'],
  ['transport', 'cluster'],
  ['engine'],
  ['access'],
  ['commands'],
  ['persistence'],
  ['keyspace', 'pubsub'],
  ['values', 'standing'],
  ['memory', 'telemetry', 'effects'],
  ['sync', 'protocol', 'config'],
];

const forbid = (folder, others, levelsUp = 1) => ({
  files: [`src/${folder}/**`],
  rules: {
    'no-restricted-imports': [
      'error',
      {
        patterns: [
          {
            regex: `^(\\.\\./){${levelsUp},}(${others.join('|')})/`,
            message: `src/${folder} may not import from there: see "Layout" in docs/architecture.md.`,
          },
        ],
      },
    ],
  },
});

const layering = layers.flatMap((row, depth) =>
  row.map((folder) => {
    const notBelow = layers.slice(0, depth + 1).flat();
    const others = [...notBelow, 'client', 'shell', 'console'].filter((other) => other !== folder);
    return forbid(folder, depth === 0 ? ['workers'] : others);
  }),
);

const serverOnly = layers.flat().filter((folder) => folder !== 'protocol');

export default tseslint.config(
  { ignores: ['dist', '.peers'] },
  js.configs.recommended,
  tseslint.configs.recommended,
  {
    files: ['src/**/*.{ts,tsx}', 'workers/**/*.ts'],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-floating-promises': 'error',
      '@typescript-eslint/no-misused-promises': 'error',
      // Binary layouts are const enums, where an offset and a shift can well be equal.
      '@typescript-eslint/no-duplicate-enum-values': 'off',
      eqeqeq: 'error',
    },
  },
  { files: ['test/**'], rules: { '@typescript-eslint/no-explicit-any': 'off' } },
  {
    files: ['docs/examples/**'],
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
  },
  layering,
  // These run in browsers too.
  forbid('client', [...serverOnly, 'shell', 'console']),
  // One level up from here are the client's own commands and transport.
  forbid('client/cluster', [...serverOnly, 'shell', 'console'], 2),
  forbid('shell', [...serverOnly, 'console']),
  forbid('console', serverOnly),
);
