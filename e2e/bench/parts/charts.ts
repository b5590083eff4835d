import { CLUSTERNET_API, UMBRA_API } from '@umbra/api';
import { toYaml } from '@umbra/kube';
import {
  applyAll,
  conditionOf,
  feedOf,
  manifest,
  namespace,
  startChartServer,
  startCluster,
  subscription,
  tool,
  until,
} from '../../harness/index.js';
import type { Part } from '../figure.js';
import { readMetrics } from '../metrics.js';
import type { Answers } from '../simulation/agent.js';
import { startSimulatedFleet } from '../simulation/fleet.js';
import { simulatedTemplate } from '../simulation/running.js';
import { repeat, timed } from '../timing.js';
import { calm, readsFigure } from './fleet-measures.js';

const CLUSTERS = 1000;
const OBJECTS = 10;
const TIERS = ['small', 'medium', 'large'];
const PATIENCE = { timeoutMs: 300_000, intervalMs: 200 };

/** One chart for a fleet of simulated agents with three sets of values. They answer the hub as one real cluster once did. */
export const charts: Part = async function* (teardown) {
  const [cluster, repository] = await Promise.all([startCluster({ controllers: false }), startChartServer()]);
  teardown.add(() => cluster.stop());
  teardown.add(() => repository.stop());
  const known = new Map<string, Promise<string>>();
  const answers: Answers = ({ path, headers }) => {
    const answer = known.get(path) ?? cluster.client.text({ path, headers: { accept: String(headers.accept) } });
    known.set(path, answer);
    return answer;
  };
  const templates = Array.from({ length: OBJECTS }, (_, index) =>
    toYaml(simulatedTemplate(index + 1)).replace('value: "0"', 'value: {{ .Values.tier }}'),
  );
  await repository.publish({
    'Chart.yaml': { apiVersion: 'v2', name: 'app', version: '1.0.0' },
    'templates/all.yaml': templates.join('---\n'),
  });

  const fleet = await startSimulatedFleet(teardown, undefined, { UMBRA_HELM: await tool('helm') });
  const { hub, tally } = fleet;
  await fleet.join(CLUSTERS, answers);
  await repeat(CLUSTERS, (index) =>
    hub.client.patch(manifest(UMBRA_API, 'Cluster', `c${index}`), {
      metadata: { labels: { tier: TIERS[index % TIERS.length] } },
    }),
  );
  await until('every agent to connect', () => tally.current === CLUSTERS, PATIENCE);
  // This is what the reader asks for.
  await applyAll(hub, namespace('fleet'), simulatedTemplate(0));
  await calm(fleet);

  const chart = manifest(CLUSTERNET_API, 'HelmChart', 'fleet/app', {
    spec: { repo: repository.url, chart: 'app', targetNamespace: 'fleet' },
  });
  const { namespace: home, ...feed } = feedOf(chart);
  const overrides = [{ type: 'Helm', substitute: true, value: 'tier: ${cluster.labels.tier}' }];
  const everywhere = subscription('fleet/app', [feed]);
  const isReady = async (): Promise<boolean> =>
    conditionOf(await hub.client.get(everywhere), 'Ready')?.status === 'True';
  const renders = async (): Promise<number> => (await readMetrics(hub, 'umbra_hub_chart_renders_total'))[0] ?? NaN;
  let elapsed = NaN;
  const reads = await fleet.readingDuring(async () => {
    elapsed = await timed(async () => {
      await applyAll(
        hub,
        chart,
        manifest(UMBRA_API, 'Override', 'fleet/tier', { spec: { feed, overrides } }),
        everywhere,
      );
      await until('every order', () => tally.orders >= CLUSTERS * OBJECTS, PATIENCE);
      await until('the Subscription to be Ready', isReady, PATIENCE);
    });
  });
  yield {
    work: `A chart of ${OBJECTS} objects, until Ready in 1,000 simulated clusters`,
    measured: elapsed / 1000,
    unit: 's',
  };
  yield { work: 'Renders for three sets of values', measured: await renders(), unit: '', required: 2 * TIERS.length };
  yield readsFigure('while it renders and is delivered', reads);

  await hub.kill();
  await until('every agent to notice', () => tally.current === 0, PATIENCE);
  await hub.restart();
  await until('every agent to reconnect', () => tally.current === CLUSTERS, PATIENCE);
  await calm(fleet);
  yield { work: 'Renders after the hub is killed', measured: await renders(), unit: '', required: 0 };
};
