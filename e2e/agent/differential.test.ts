import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { keyOf } from '@umbra/api';
import { mergePatch } from '@umbra/kube';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { Random } from '../faults/random.js';
import {
  allFinished,
  canUse,
  deployment,
  find,
  manifest,
  startCluster,
  startFleet,
  subscription,
  until,
  applyAll,
} from '../harness/index.js';
import { trackChanges } from '../operations/cluster-changes.js';
import { catalogue } from './catalogue.js';
import { comparable } from './kubectl-twin.js';
import { ADOPT, Sender } from './sender.js';

// Each test gives the same manifests to c1 through the hub, and to its twin by `kubectl apply`.

const SEED = process.env.UMBRA_E2E_SEED ?? 'same as kubectl';
const EDITS = Number(process.env.UMBRA_E2E_EDITS ?? 5);

let fleet, hub, c1, twin, sender;
const delivered = [];
const isFoundation = ({ kind }) => kind === 'Namespace' || kind === 'CustomResourceDefinition';

const asList = (items) => ({ input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }) });

/** A cluster takes a custom object only once its definition is served, and a pod once its namespace has an account. */
async function layFoundations(site, objects, ...flags) {
  if (objects.some(isFoundation))
    await site.kubectl(['apply', ...flags, '-f', '-'], asList(objects.filter(isFoundation)));
  for (const object of objects) await until('its kind', () => site.client.resourceOf(object));
  const account = manifest('v1', 'ServiceAccount', `${objects.at(-1).metadata.namespace}/default`);
  if (site !== hub) await until('the default account', () => find(site, account));
}

async function kubectlApply(site, objects, ...flags) {
  await layFoundations(site, objects, ...flags);
  return site.kubectl(['apply', ...flags, '-f', '-'], asList(objects.filter((object) => !isFoundation(object))));
}

async function expectSame(name, objects) {
  const read = async (site) =>
    Object.fromEntries(
      await Promise.all(objects.map(async (each) => [keyOf(each), comparable(await site.client.get(each))])),
    );
  await sender.reaches(name, 'Applied').catch(async (cause) => {
    throw new Error(await sender.problems(name), { cause });
  });
  // Controllers in both clusters may still be at work.
  let both;
  const agree = async () =>
    JSON.stringify((both = await Promise.all([c1, twin].map(read)))[0]) === JSON.stringify(both[1]);
  await until('the clusters to agree', agree, { timeoutMs: 20_000, intervalMs: 200 }).catch(() => undefined);
  expect(both[0], `with the seed "${SEED}"`).toEqual(both[1]);
}

async function sendBoth(name, objects, spec?) {
  const [{ stderr }] = await allFinished([kubectlApply(hub, objects), kubectlApply(twin, objects)]);
  await applyAll(hub, subscription(`default/${name}`, objects, spec));
  await expectSame(name, objects);
  delivered.push(...objects);
  return stderr;
}

beforeAll(async () => {
  await allFinished([
    startFleet({ clusters: 1, auditLog: true }).then((started) => (fleet = started)),
    startCluster().then((started) => (twin = started)),
  ]);
  ({
    hub,
    clusters: [c1],
  } = fleet);
  sender = new Sender(hub);
});
afterAll(() => Promise.all([fleet?.stop(), twin?.stop()]));

it(
  'gives the same for a first apply, and after each of a series of edits',
  { timeout: 60_000 + 20_000 * EDITS },
  async () => {
    const random = new Random(`${SEED} edits`);
    for (let version = 0; version <= EDITS; version++) await sendBoth('edited', catalogue('edited', random));
  },
);

const byHelm = (helm) => async (name, objects) => {
  const chart = join(c1.folder, name);
  mkdirSync(join(chart, 'templates'), { recursive: true });
  writeFileSync(join(chart, 'Chart.yaml'), JSON.stringify({ apiVersion: 'v2', name, version: '1.0.0' }));
  const rest = objects.filter((object) => !isFoundation(object));
  writeFileSync(join(chart, 'templates/all.yaml'), rest.map((object) => JSON.stringify(object)).join('\n---\n'));
  await layFoundations(c1, objects);
  await c1[helm](['install', name, chart, '-n', name]);
};

it.for([
  ['kubectl', (_name, objects) => kubectlApply(c1, objects)],
  ['serverside', (_name, objects) => kubectlApply(c1, objects, '--server-side')],
  ['helm', byHelm('helm')],
  ['oldhelm', byHelm('helm3')],
])('gives the same when it adopts what was installed by %s, and after an edit', async ([name, install], { skip }) => {
  if (name === 'oldhelm' && !(await canUse('helm3'))) skip();
  const random = new Random(`${SEED} ${name}`);
  const isHelm = name.endsWith('helm');
  // Helm labels what it installs, and some defaults depend on whether an object has labels.
  const labels = { metadata: { labels: { 'app.kubernetes.io/managed-by': 'Helm' } } };
  const next = () => catalogue(name, random).map((object) => (isHelm ? mergePatch(object, labels) : object));
  const first = next();
  await allFinished([install(name, first), kubectlApply(twin, first)]);
  for (let version = 0; version < 2; version++) await sendBoth(name, next(), ADOPT);
  const { annotations } = (await c1.client.get(manifest('v1', 'ConfigMap', `${name}/object`))).metadata;
  expect(annotations['meta.helm.sh/release-name']).toBe(isHelm ? name : undefined);
  expect(annotations).not.toHaveProperty(['kubectl.kubernetes.io/last-applied-configuration']);
});

it('gives the same for objects that were exported from the other cluster', async () => {
  const objects = catalogue('exported', new Random(`${SEED} exported`));
  await kubectlApply(twin, objects);
  const { stdout } = await twin.kubectl(['get', '-f', '-', '-o', 'json', '--show-managed-fields'], asList(objects));
  await kubectlApply(hub, JSON.parse(stdout).items);
  await applyAll(hub, subscription('default/exported', objects));
  await expectSame('exported', objects);
  delivered.push(...objects);
});

it('keeps two variables of one name, with a warning, as they come and go', async () => {
  const env = (...values) => [...values.map((value) => ({ name: 'A', value })), { name: 'B', value: '$(A)' }];
  const web = (image, ...values) =>
    deployment('default/repeats', { replicas: 0, container: { image, env: env(...values) } });
  expect(await sendBoth('repeats', [web('app:1', '1', '2')])).toMatch(/Warning: .*env has more than one item for "A"/);
  await sendBoth('repeats', [web('app:2', '1', '2')]);
  // kubectl cannot patch such a list, so from here on the manifests are the measure.
  const container = async () => (await c1.client.get(web(''))).spec.template.spec.containers[0];
  for (const values of [['3', '2', '1'], ['4'], ['5', '6'], []]) {
    await hub.client.update(web('app:2', ...values));
    await expect.poll(container).toMatchObject({ env: env(...values) });
  }
  await hub.client.update(web('app:2', '7', '8'));
  await sender.reaches('repeats', 'Applied');
  await c1.kubectl(['set', 'image', 'deploy/repeats', 'main=rogue']);
  await expect.poll(container).toMatchObject({ image: 'app:2', env: env('7', '8') });
});

it('then writes nothing, even after a restart, and no generation climbs', async () => {
  const objects = [...new Map(delivered.map((object) => [keyOf(object), object])).values()];
  const generations = () => Promise.all(objects.map(async (each) => (await c1.client.get(each)).metadata.generation));
  await sender.catchUp();
  const [before, changes] = [await generations(), await trackChanges(c1)];
  await sender.catchUp();
  await c1.agent.restart();
  await sender.catchUp();
  for (const { metadata } of (await hub.client.list({ ...subscription('a/b', []), namespace: 'default' })).items)
    await sender.reaches(metadata.name, 'Applied');
  expect((await changes()).writes).toEqual(['patch configmaps default/marker-2', 'patch configmaps default/marker-3']);
  expect(await generations()).toEqual(before);
  expect(objects.length).toBeGreaterThan(40);
});
