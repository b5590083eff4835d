import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { UMBRA_API } from '@umbra/api';
import {
  applyAll,
  builtProgram,
  namespace,
  run,
  subscription,
  temporaryFolder,
  until,
  type Hub,
} from '../../harness/index.js';
import type { Teardown } from '../../harness/teardown.js';
import { rounded, type Figure } from '../figure.js';
import { cutsOf, readMetrics } from '../metrics.js';
import { startSimulatedFleet } from '../simulation/fleet.js';
import { simulatedTemplate } from '../simulation/running.js';
import { ratioOf, repeat } from '../timing.js';
import { residentMiB } from '../usage.js';

// Edits that come together share a Revision. So they are spread over many Subscriptions, and each makes one of its own.
const SUBSCRIPTIONS = 200;
const ROUNDS = 50;
const LIMIT = 10;
/** By this round every history is full, with the version that its oldest Revision's diff needs. */
const FULL = LIMIT + 2;
const MIB = 2 ** 20;
const PATIENCE = { timeoutMs: 120_000, intervalMs: 250 };

/** Makes the hub collect its garbage on SIGUSR2, so that its heap then shows only what it keeps. */
const COLLECTOR = "process.on('SIGUSR2', () => { gc(); console.log('garbage collected'); })";
const NODE_OPTIONS = `--expose-gc --import "data:text/javascript,${encodeURIComponent(COLLECTOR)}"`;

type Size = { bodies: number; records: number; file: number; heap: number; resident: number };

async function keptHeapMiB(hub: Hub): Promise<number> {
  const collections = (): number => hub.logs().split('garbage collected').length;
  const before = collections();
  process.kill(hub.pid, 'SIGUSR2');
  await until('a collection', () => collections() > before);
  const [heap = NaN, external = NaN] = await readMetrics(
    hub,
    'nodejs_heap_size_used_bytes',
    'nodejs_external_memory_bytes',
  );
  return (heap + external) / MIB;
}

async function sizeOf(hub: Hub, teardown: Teardown): Promise<Size> {
  const isPruned = async (): Promise<boolean> =>
    (await hub.client.list({ apiVersion: UMBRA_API, kind: 'Revision' })).items.length === SUBSCRIPTIONS * LIMIT;
  await until('the Revisions past the limit to go', isPruned, PATIENCE);
  const entries = await storedEntries(hub, teardown);
  return {
    bodies: entries.filter(({ key }) => key.startsWith('revision-parts/')).length,
    records: entries.reduce((sum, { key, value }) => sum + key.length + value.length, 0) / MIB,
    file: statSync(join(hub.dataDir, 'umbra.db')).size / MIB,
    resident: residentMiB(hub),
    heap: await keptHeapMiB(hub),
  };
}

/** Read from a backup, since a running hub keeps its SQLite file to itself. */
async function storedEntries(hub: Hub, teardown: Teardown): Promise<{ key: string; value: string }[]> {
  const { path, remove } = temporaryFolder('history');
  teardown.add(remove);
  const file = join(path, 'hub.backup');
  await run(process.execPath, [builtProgram('umbra-hub'), 'backup', file, '--data-dir', hub.dataDir]);
  const lines = gunzipSync(readFileSync(file)).toString().trim().split('\n');
  return lines.slice(1, -1).map((line) => JSON.parse(line) as { key: string; value: string });
}

/** The hub after 10,000 edits, against itself when its histories had just filled. */
export async function* history(teardown: Teardown): AsyncGenerator<Figure> {
  const fleet = await startSimulatedFleet(teardown, undefined, { NODE_OPTIONS });
  const { hub } = fleet;
  await fleet.join(2);
  await applyAll(hub, namespace('fleet'));
  await repeat(SUBSCRIPTIONS, (index) => {
    const template = simulatedTemplate(index);
    return applyAll(hub, template, subscription(`fleet/app-${index}`, [template], { revisionHistoryLimit: LIMIT }));
  });
  let edited = 0;
  const editUpTo = async (round: number): Promise<Size> => {
    for (;;) {
      await until(
        'a Revision of each edit',
        async () => (await cutsOf(hub)).count >= (edited + 1) * SUBSCRIPTIONS,
        PATIENCE,
      );
      if (edited === round) return sizeOf(hub, teardown);
      edited++;
      await repeat(SUBSCRIPTIONS, (index) => applyAll(hub, simulatedTemplate(index, edited)));
    }
  };
  const [full, last] = [await editUpTo(FULL), await editUpTo(ROUNDS)];

  const after = `after ${rounded(ROUNDS * SUBSCRIPTIONS)} edits`;
  const explained = SUBSCRIPTIONS * (LIMIT + 1);
  yield {
    work: `Stored versions of templates ${after}, against what the limit explains`,
    ...ratioOf({ hub: last.bodies, direct: explained }, 'versions'),
    required: 1,
  };
  const growth = (work: string, measure: keyof Size, required?: number): Figure => ({
    work: `${work} ${after}, against ${rounded(FULL * SUBSCRIPTIONS)}`,
    ...ratioOf({ hub: last[measure], direct: full[measure] }, 'MiB'),
    required,
  });
  yield growth("The store's records", 'records', 1.1);
  yield growth("The store's file", 'file', 1.2);
  yield growth("The hub's heap, once collected,", 'heap', 1.2);
  yield growth("The hub's resident memory", 'resident');
}
