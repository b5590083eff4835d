import type { Kind } from '@umbra/kube';
import type { Strategy } from '../strategy.js';

const READ = ['get', 'list', 'watch'];
const ALL = ['create', 'delete', 'deletecollection', 'get', 'list', 'patch', 'update', 'watch'];
const EDIT = ['get', 'patch', 'update'];

/** The verbs of a kind (at the empty string) and of each subresource. Routing and discovery both go by this. */
export function verbsOf(kind: Kind, strategy: Strategy, inCluster: boolean): Map<string, string[]> {
  if (strategy.answer) return new Map(inCluster ? [] : [['', ['create']]]);
  const readOnly = inCluster || strategy.readOnly;
  const writes = kind.noBulkDelete ? ALL.filter((verb) => verb !== 'deletecollection') : ALL;
  const verbs = new Map([
    ['', readOnly ? READ : writes],
    ['status', ['get']],
  ]);
  if (kind.scale) verbs.set('scale', readOnly ? ['get'] : EDIT);
  if (!readOnly) for (const name of strategy.statusWriters ?? []) verbs.set(name, EDIT);
  if (!inCluster) for (const name in strategy.views) verbs.set(name, ['get']);
  if (!readOnly) for (const name in strategy.actions) verbs.set(name, ['create']);
  return verbs;
}
