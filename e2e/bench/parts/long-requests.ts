import { CLUSTERNET_API, UMBRA_API } from '@umbra/api';
import { toYaml, type JsonObject, type KubeObject } from '@umbra/kube';
import { applyAll, configMap, manifest, namespace, subscription, until, type Hub } from '../../harness/index.js';
import type { Figure, Part } from '../figure.js';
import { startSimulatedFleet, type SimulatedFleet } from '../simulation/fleet.js';
import { simulatedTemplate } from '../simulation/running.js';
import { median, repeat, timed } from '../timing.js';
import { calm } from './fleet-measures.js';

const CLUSTERS = 10;
const ROUNDS = 3;
const SUBSCRIPTIONS = 100;
const TEMPLATES_EACH = 100;
const CONFIG_MAPS = '/api/v1/namespaces/noisy/configmaps';
const WIDE = `${CONFIG_MAPS}/wide`;

/** Gives the function that makes the request. What it takes to make the body is no part of the timing. */
type Request = (round: number) => () => Promise<unknown>;

const keys = (value: string): Record<string, string> =>
  Object.fromEntries(Array.from({ length: 50_000 }, (_, at) => [`k${at}`, value]));
const wide = (value: string): KubeObject => configMap('noisy/wide', keys(value));
const plan = (...objects: JsonObject[]): KubeObject => manifest(UMBRA_API, 'Plan', 'plan', { spec: { objects } });

function requestsOf({ client }: Hub): Record<'wide' | 'many', Record<string, Request>> {
  const send = (method: string, path: string, type: string, content: unknown): (() => Promise<unknown>) => {
    const body = type.endsWith('yaml') ? toYaml(content) : JSON.stringify(content);
    const query = { fieldManager: 'test', ...(type.startsWith('apply') && { force: 'true' }) };
    return () => client.text({ method, path, query, body, headers: { 'content-type': `application/${type}` } });
  };
  const post = (path: string, content: unknown): (() => Promise<unknown>) =>
    send('POST', `/apis/${UMBRA_API}/${path}`, 'json', content);
  const feed = { apiVersion: 'v1', kind: 'ConfigMap', name: 'none' };
  return {
    wide: {
      'An apply of 50,000 keys, in YAML': (round) => send('PATCH', WIDE, 'apply-patch+yaml', wide(`a${round}`)),
      'A replace': (round) => send('PUT', WIDE, 'json', wide(`${round}`)),
      'A merge patch': (round) => send('PATCH', WIDE, 'merge-patch+json', { data: keys(`m${round}`) }),
      'A strategic merge patch': (round) =>
        send('PATCH', WIDE, 'strategic-merge-patch+json', { data: keys(`${round}`) }),
      'A JSON patch of 10,000 operations': (round) => {
        const add = (_: unknown, at: number): JsonObject => ({ op: 'add', path: `/data/k${at}`, value: `j${round}` });
        return send('PATCH', WIDE, 'json-patch+json', Array.from({ length: 10_000 }, add));
      },
      'A Plan that changes every key': (round) => post('plans', plan(wide(`p${round}`))),
      'A list with it, as YAML': () => () =>
        client.text({ path: CONFIG_MAPS, headers: { accept: 'application/yaml' } }),
      'An Override whose patch has 20,000 keys, in YAML': (round) => {
        const data = Object.fromEntries(Object.entries(keys(`o${round}`)).slice(0, 20_000));
        const overrides = [{ type: 'MergePatch', value: toYaml({ data }) }];
        const spec = { feed, overrides };
        return post('namespaces/noisy/overrides', manifest(UMBRA_API, 'Override', `noisy/o${round}`, { spec }));
      },
    },
    many: {
      'A Plan of one template among 10,000': (round) => post('plans', plan(part(0, 0, `p${round}`))),
      'A Plan that relabels a cluster which has them all': (round) =>
        post('plans', plan(manifest(UMBRA_API, 'Cluster', 'c0', { metadata: { labels: { round: `r${round}` } } }))),
      'A chown of one of their 100 Subscriptions': (round) =>
        send('POST', `/apis/${CLUSTERNET_API}/namespaces/team-${round}/subscriptions/all/chown`, 'json', {}),
    },
  };
}

const part = (team: number, index: number, value = ''): KubeObject => configMap(`team-${team}/c${index}`, { value });

/** The reads go on until the hub is calm again, and so take in what follows a write: orders, reports and its Revision. */
async function* oneAtATime(fleet: SimulatedFleet, requests: Record<string, Request>): AsyncGenerator<Figure> {
  for (const [name, request] of Object.entries(requests)) {
    const [slowest, times]: [number[], number[]] = [[], []];
    for (let round = 0; round < ROUNDS; round++) {
      const send = request(round);
      const reads = await fleet.readingDuring(async () => {
        times.push(await timed(send));
        await until('every Revision', async () =>
          /^umbra_hub_queue_depth\{queue="revisions"\} 0$/m.test(await fleet.hub.client.text({ path: '/metrics' })),
        );
        await calm(fleet);
      });
      slowest.push(Math.max(...reads));
    }
    const detail = `worst ${Math.round(Math.max(...slowest))} ms; the request took ${Math.round(median(times))} ms`;
    yield {
      work: `${name}: another user's slowest read`,
      measured: median(slowest),
      unit: 'ms',
      required: 100,
      detail,
    };
  }
}

/** How long each of the longest requests keeps another user waiting, when nothing else goes on. */
export const longRequests: Part = async function* (teardown) {
  const fleet = await startSimulatedFleet(teardown);
  const { hub, tally } = fleet;
  const requests = requestsOf(hub);
  await fleet.join(CLUSTERS);
  await applyAll(hub, namespace('fleet'), namespace('noisy'), simulatedTemplate(0), configMap('noisy/small'));
  await applyAll(hub, wide('0'), subscription('noisy/wide', [wide('0')]));
  await calm(fleet);
  yield* oneAtATime(fleet, requests.wide);

  const expected = tally.orders + CLUSTERS * SUBSCRIPTIONS * TEMPLATES_EACH;
  await repeat(SUBSCRIPTIONS, async (team) => {
    await applyAll(
      hub,
      namespace(`team-${team}`),
      ...Array.from({ length: TEMPLATES_EACH }, (_, at) => part(team, at)),
    );
    await applyAll(hub, subscription(`team-${team}/all`, [{ kind: '*' }]));
  });
  await until('every order', () => tally.orders >= expected, { timeoutMs: 300_000 });
  await calm(fleet);
  yield* oneAtATime(fleet, requests.many);
};
