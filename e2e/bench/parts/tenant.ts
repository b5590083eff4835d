import { readFileSync } from 'node:fs';
import { request } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { UMBRA_API } from '@umbra/api';
import { toYaml, type JsonObject, type KubeObject } from '@umbra/kube';
import {
  applyAll,
  configMap,
  grant,
  logIn,
  manifest,
  namespace,
  subscription,
  until,
  type Access,
  type Hub,
} from '../../harness/index.js';
import type { Figure, Part } from '../figure.js';
import { startSimulatedFleet } from '../simulation/fleet.js';
import { simulatedTemplate } from '../simulation/running.js';
import { percentile, timed } from '../timing.js';
import { peakMiB } from '../usage.js';
import { calm } from './fleet-measures.js';

const CLUSTERS = 10;
const LOAD_MS = 20_000;
const CONFIG_MAPS = '/api/v1/namespaces/noisy/configmaps';

type Tenant = Access & { token: string };
/** Something that a tenant does over and over. Each call is one round. */
type Load = (tenant: Tenant, hub: Hub, signal: AbortSignal) => Promise<unknown>;

const large = (name: string, round = 0): KubeObject =>
  configMap(`noisy/${name}`, { value: `${round}`.padEnd(900_000, 'x') });
const wide = (round = 0): KubeObject =>
  configMap('noisy/wide', Object.fromEntries(Array.from({ length: 50_000 }, (_, at) => [`k${at}`, `${round}`])));
const plan = (objects: JsonObject[]): KubeObject => manifest(UMBRA_API, 'Plan', 'plan', { spec: { objects } });

/** Asks, and never reads the reply. */
function askUnread(hub: Hub, path: string, headers: Record<string, string>, signal: AbortSignal): void {
  request(hub.url + path, { ca: readFileSync(hub.caFile), headers, signal, agent: false }, (reply) =>
    reply.pause().on('error', () => undefined),
  )
    .on('error', () => undefined)
    .end();
}

const unread =
  (count: number, path: string, accept: string): Load =>
  async ({ token }, hub, signal) => {
    for (let asked = 0; asked < count && !signal.aborted; asked++) {
      askUnread(hub, path, { accept, authorization: `Bearer ${token}` }, signal);
      await sleep(20);
    }
    await sleep(LOAD_MS, undefined, { signal });
  };

let rounds = 0;
const WIDE_YAML = (): string => toYaml(wide(++rounds));

const OF_SIZE: Load[] = [
  ({ client }, _hub, signal) => client.apply(large('overridden', ++rounds), { fieldManager: 'test', signal }),
  ({ client }, _hub, signal) => client.create(plan([large('overridden', ++rounds)]), { signal }),
  ({ client }, _hub, signal) =>
    client
      .create(plan(Array.from({ length: 1500 }, (_, at) => configMap(`noisy/c${at}`))), { signal })
      .catch(() => sleep(500)),
  unread(110, `${CONFIG_MAPS}?watch=1&includeObject=Object`, 'application/json;as=Table;g=meta.k8s.io;v=v1'),
  unread(150, CONFIG_MAPS, 'application/json'),
  async (_tenant, hub, signal) => {
    askUnread(hub, '/api', { 'user-agent': 'x'.repeat(15_000) }, signal);
    await sleep(50);
  },
];

const OF_FIELDS: Load[] = [
  ({ client }, _hub, signal) =>
    client.create(plan(Array.from({ length: 10 }, () => configMap('noisy/wide'))), { signal }),
  ({ client }, _hub, signal) =>
    client.request({
      method: 'PATCH',
      path: `${CONFIG_MAPS}/wide`,
      query: { fieldManager: 'test', force: 'true' },
      headers: { 'content-type': 'application/apply-patch+yaml' },
      body: WIDE_YAML(),
      signal,
    }),
  ({ client }, _hub, signal) =>
    client.request({
      method: 'PATCH',
      path: `${CONFIG_MAPS}/wide`,
      headers: { 'content-type': 'application/json-patch+json' },
      body: Array.from({ length: 10_000 }, (_, at) => ({ op: 'add', path: `/data/k${at}`, value: `${rounds}` })),
      signal,
    }),
];

/** One tenant does their worst, first with large objects and then also with one of many fields, while others read and edit. */
export const tenant: Part = async function* (teardown) {
  const fleet = await startSimulatedFleet(teardown, undefined, { NODE_OPTIONS: '--max-old-space-size=512' });
  const { hub, tally } = fleet;
  await fleet.join(CLUSTERS);
  await applyAll(
    hub,
    namespace('fleet'),
    namespace('noisy'),
    simulatedTemplate(0),
    subscription('fleet/all', [{ kind: '*' }]),
  );
  await applyAll(hub, grant('noisy', 'noisy', { role: 'edit', namespaces: ['noisy'], clusterSelector: {} }));
  const noisy = await logIn(hub, 'noisy');
  const feed = { apiVersion: 'v1', kind: 'ConfigMap', name: 'overridden' };
  const overrides = [{ type: 'MergePatch', value: '{data: {more: "1"}}' }];
  await applyAll(hub, wide(), large('overridden'), ...Array.from({ length: 32 }, (_, at) => large(`filler-${at}`)));
  await applyAll(
    noisy,
    manifest(UMBRA_API, 'Override', 'noisy/more', { spec: { feed, overrides } }),
    subscription('noisy/one', [feed]),
  );
  await calm(fleet);
  const before = peakMiB(hub);

  let release = 0;
  async function* under(name: string, loads: Load[]): AsyncGenerator<Figure> {
    const signal = AbortSignal.timeout(LOAD_MS);
    const keepUp = async (load: Load): Promise<void> => {
      while (!signal.aborted) await load(noisy, hub, signal).catch(() => sleep(100));
    };
    const edits: number[] = [];
    const edit = async (): Promise<void> => {
      while (!signal.aborted) {
        const expected = (tally.byKey.get('Deployment.apps/fleet/app-0') ?? 0) + CLUSTERS;
        edits.push(
          await timed(async () => {
            await applyAll(hub, simulatedTemplate(0, ++release));
            await until('the edit', () => (tally.byKey.get('Deployment.apps/fleet/app-0') ?? 0) >= expected, {
              intervalMs: 10,
            });
          }),
        );
        await sleep(500);
      }
    };
    const reads = await fleet.readingDuring(() => Promise.all([...loads.map(keepUp), edit()]));
    const detail = `median ${Math.round(percentile(reads, 0.5))} ms, slowest ${Math.round(Math.max(...reads))} ms`;
    yield {
      work: `${name}: another user's reads, 99th percentile`,
      measured: percentile(reads, 0.99),
      unit: 'ms',
      required: 100,
      detail,
    };
    yield {
      work: `${name}: an edit reaches every agent, slowest of ${edits.length}`,
      measured: Math.max(...edits),
      unit: 'ms',
      required: 1000,
    };
    yield { work: `${name}: growth of the hub`, measured: peakMiB(hub) - before, unit: 'MiB', required: 300 };
    await calm(fleet);
  }
  yield* under('Large objects and unread replies', OF_SIZE);
  yield* under('With 50,000 keys too', [...OF_SIZE, ...OF_FIELDS]);
  yield { work: 'Agents dropped', measured: tally.disconnections, unit: '', required: 0 };
};
