// Preloaded into programs that end too soon for V8's inlining to pay for itself.

/* eslint-disable @typescript-eslint/no-require-imports, no-undef */
require('node:v8').setFlagsFromString('--no-turbo-inlining');
