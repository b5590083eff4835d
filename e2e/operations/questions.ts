// The paths at which a hub shows the state of rich-state.ts.
import { CLUSTERNET_API, UMBRA_API } from '@umbra/api';
import type { KubeObject } from '@umbra/kube';
import { TEMPLATES } from './rich-state.js';

const inNamespace = (apiVersion: string, namespace: string | undefined, plural: string): string =>
  `${apiVersion === 'v1' ? '/api' : '/apis'}/${apiVersion}/namespaces/${namespace}/${plural}`;

function about(template: KubeObject): string[] {
  const { apiVersion, kind, metadata } = template;
  const path = `${inNamespace(apiVersion, metadata.namespace, `${kind.toLowerCase()}s`)}/${metadata.name}`;
  return [path, `${path}/why`, `${path}/reports`];
}

const sentFrom = (namespace: string): string[] => [
  inNamespace(CLUSTERNET_API, namespace, 'subscriptions'),
  inNamespace(UMBRA_API, namespace, 'deliveries'),
];

/** Events and signing requests are left out, because the hub deletes them after an hour. */
export const ADMINISTRATOR_PATHS: string[] = [
  ...['clusters', 'grants', 'tokens'].map((plural) => `/apis/${UMBRA_API}/${plural}`),
  `/apis/${CLUSTERNET_API}/localizations`,
  '/api/v1/namespaces',
  ...['shop', 'team'].flatMap(sentFrom),
  ...Object.values(TEMPLATES).flatMap(about),
  `${inNamespace(CLUSTERNET_API, 'shop', 'subscriptions')}/divided/contents`,
  `${inNamespace('v1', 'shop', 'persistentvolumeclaims')}/claimed/bound`,
  `/clusters/c2/shadow${inNamespace('v1', 'shop', 'configmaps')}`,
];

/** The last two are beyond the tenant's Grant. */
export const TENANT_PATHS: string[] = [
  ...sentFrom('team'),
  ...about(TEMPLATES.tenants),
  `/clusters/c1/shadow${inNamespace('v1', 'team', 'configmaps')}`,
  `/clusters/c2/shadow${inNamespace('v1', 'team', 'configmaps')}`,
  inNamespace('v1', 'shop', 'secrets'),
];
