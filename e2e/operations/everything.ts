import type { Hub } from '../harness/index.js';

const FLEET = ['subscriptions', 'localizations'].map((plural) => `/apis/apps.clusternet.io/v1alpha1/${plural}`);
const OWN = ['clusters', 'grants', 'tokens', 'interpreters', 'deliveries'].map(
  (plural) => `/apis/umbra.dev/v1alpha1/${plural}`,
);
const TEMPLATES = ['namespaces', 'configmaps', 'secrets', 'persistentvolumeclaims', 'persistentvolumes'].map(
  (plural) => `/api/v1/${plural}`,
);
const OTHERS = [
  '/apis/apps/v1/deployments',
  '/apis/example.com/v1/widgets',
  '/clusters/c1/shadow/api/v1/configmaps',
  '/api/v1/namespaces/shop/configmaps/settings/why',
];

/** A restore renumbers revisions. */
const withoutVersions = (key: string, value: unknown): unknown => (key === 'resourceVersion' ? undefined : value);

/** All that a hub with a fixture's data has to show, by path. */
export async function readEverything({ client }: Hub): Promise<Record<string, unknown>> {
  const answers: Record<string, unknown> = {};
  for (const path of [...FLEET, ...OWN, ...TEMPLATES, ...OTHERS]) {
    answers[path] = JSON.parse(JSON.stringify(await client.request({ method: 'GET', path }), withoutVersions));
  }
  return answers;
}
