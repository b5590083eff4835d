import { notFound, StatusError, type KubeObject } from '@umbra/kube';
import type { WatchCache } from '../cache/watch-cache.js';
import { CRD, NAMESPACE } from '../kinds.js';
import { recordKey, type ObjectRecord } from '../record.js';
import { objectError, type Target } from './request.js';

/** Refuses to create an object whose namespace is missing, or whose namespace or definition is being deleted. */
export function checkContainers(cache: WatchCache, target: Target): void {
  const { kind, namespace } = target;
  const find = (groupKind: string, name: string): KubeObject | undefined =>
    cache.get<ObjectRecord>(recordKey(groupKind, '', name))?.value.object;
  const refuse = (cause: string): StatusError =>
    objectError(403, 'Forbidden', target, (subject) => `${subject} is forbidden: ${cause}`);

  if (kind.origin === 'custom' && find(CRD, `${kind.plural}.${kind.group}`)?.metadata.deletionTimestamp) {
    throw refuse('create not allowed while custom resource definition is terminating');
  }
  if (!kind.namespaced) return;
  const home = find(NAMESPACE, namespace);
  if (!home) throw notFound({ group: '', plural: 'namespaces' }, namespace);
  if (home.metadata.deletionTimestamp) {
    const { code, reason, message, details } = refuse(
      `unable to create new content in namespace ${namespace} because it is being terminated`,
    );
    const cause = {
      reason: 'NamespaceTerminating',
      message: `namespace ${namespace} is being terminated`,
      field: 'metadata.namespace',
    };
    throw new StatusError(code, reason, message, { ...details, causes: [cause] });
  }
}
