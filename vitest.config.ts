import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const CONSOLE = 'e2e/console/*.test.ts';
const E2E = {
  // Much of a test is waiting, so two files share two cores well.
  maxWorkers: 2,
  testTimeout: 120_000,
  hookTimeout: 240_000,
  expect: { poll: { timeout: 60_000, interval: 100 } },
};

export default defineConfig({
  resolve: {
    alias: [
      {
        find: '@umbra/client/portable',
        replacement: fileURLToPath(new URL('libs/client/src/portable.ts', import.meta.url)),
      },
      { find: /^@umbra\/(.+)$/, replacement: fileURLToPath(new URL('libs/$1/src/index.ts', import.meta.url)) },
    ],
  },
  test: {
    projects: [
      {
        extends: true,
        test: {
          name: 'unit',
          include: ['{apps,libs}/**/*.test.ts'],
          testTimeout: 30_000,
          // Loading every library anew for each file would take longer than the tests do.
          isolate: false,
          maxWorkers: 2,
        },
      },
      {
        extends: true,
        test: { ...E2E, name: 'e2e', include: ['e2e/**/*.test.ts'], exclude: [CONSOLE], sequence: { groupOrder: 1 } },
      },
      // Chromium drops its connections when a network interface comes or goes, as one does with each pod of another test.
      { extends: true, test: { ...E2E, name: 'console', include: [CONSOLE], sequence: { groupOrder: 2 } } },
    ],
  },
});
