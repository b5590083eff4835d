import './heap.js';
import { VERSION } from '@umbra/api';
import { runProgram } from '@umbra/runtime';
import { backupStore, restoreStore } from '@umbra/store';
import { Command } from 'commander';
import { restoredEntry } from './bootstrap.js';
import { prepareDirectory, storeLocation } from './data-directory.js';
import { hubSettings, type ServeFlags } from './flags.js';
import { serve } from './serve.js';

const program = new Command('umbra-hub')
  .description('One Kubernetes endpoint for a fleet of clusters.')
  .version(VERSION);
for (const option of hubSettings()) program.addOption(option);
program.action(serve);

program
  .command('backup <file>')
  .description('copy the store to a new file, while the hub runs or not')
  .action(async (file: string) => {
    const { entries, revision } = await backupStore({ ...storeLocation(program.opts()), file });
    console.log(
      `Wrote ${entries} records, at revision ${revision}, to ${file}. Keep the encryption key too: a restore needs it.`,
    );
  });

program
  .command('restore <file>')
  .description('fill an empty store, of any driver, from a backup')
  .action(async (file: string) => {
    const flags = program.opts<ServeFlags>();
    await prepareDirectory(flags.dataDir);
    const { entries, createdAt } = await restoreStore({ ...storeLocation(flags), file, transform: restoredEntry });
    console.log(
      `Restored ${entries} records from ${createdAt}. Start the hub, and run \`kubectl umbra accept\`: until then no cluster changes.`,
    );
  });

await runProgram(program);
