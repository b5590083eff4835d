import { HELM, objectKey, releaseRecordedBy, type Feed, type ObjectKey, type Subscription } from '@umbra/api';
import type { Kinds } from '@umbra/apiserver';
import { groupKindOf, matchesLabelSelector, type KubeObject, type LabelSelector } from '@umbra/kube';
import { nameWaves } from '@umbra/placement';
import { isTemplateKind, KIND } from '../schema.js';

/** A feed with its defaults filled in. No `groupKind` is every namespaced kind. */
export type Scope = {
  groupKind?: string;
  namespace: string;
  name?: string;
  labelSelector?: LabelSelector;
  helmRelease?: string;
};

function scopeOf(feed: Feed, { metadata }: Subscription, kinds: Kinds): Scope {
  const { apiVersion = '', kind, name, labelSelector, helmRelease } = feed;
  const groupKind = kind === '*' ? undefined : groupKindOf({ apiVersion, kind });
  const clusterScoped = groupKind !== undefined && kinds.byGroupKind(groupKind)?.namespaced === false;
  return {
    groupKind,
    namespace: clusterScoped ? '' : feed.namespace || (metadata.namespace ?? ''),
    name: name || undefined,
    labelSelector,
    helmRelease,
  };
}

export function scopesOf(subscription: Subscription, kinds: Kinds): Scope[] {
  return subscription.spec.feeds
    .map((feed) => scopeOf(feed, subscription, kinds))
    .filter(({ groupKind }) => groupKind === undefined || isTemplateKind(groupKind));
}

/** Whether an object can be of a release. Helm does not mark hooks, or the definitions in `crds/`, with the release's name. */
function bearsMarksOf({ namespace, helmRelease }: Scope, object: KubeObject): boolean {
  const { annotations = {} } = object.metadata;
  return annotations[HELM.releaseName] === undefined
    ? annotations[HELM.hook] !== undefined || groupKindOf(object) === KIND.definition
    : annotations[HELM.releaseName] === helmRelease && annotations[HELM.releaseNamespace] === namespace;
}

/**
 * Helm's records hold a release's values, secrets among them. And `kube-system` is on the hub whether or not anyone has
 * asked for it, so until someone labels or annotates it, there is nothing to send.
 */
function isOnlyFedByName(object: KubeObject): boolean {
  const { name, labels, annotations } = object.metadata;
  const isBare = (): boolean =>
    Object.keys({ ...labels, ...annotations }).every((key) => key === 'kubernetes.io/metadata.name');
  return releaseRecordedBy(object) !== undefined || (object.kind === 'Namespace' && name === 'kube-system' && isBare());
}

/** For a Helm release, its records must also name the object: see `membersOf`. */
export function inScope(scope: Scope, object: KubeObject): boolean {
  const { groupKind, namespace, name, labelSelector, helmRelease } = scope;
  const isThere =
    helmRelease === undefined ? namespace === (object.metadata.namespace ?? '') : bearsMarksOf(scope, object);
  if (!isThere || (groupKind !== undefined && groupKind !== groupKindOf(object))) return false;
  if (name === undefined ? isOnlyFedByName(object) : name !== object.metadata.name) return false;
  return !labelSelector || matchesLabelSelector(labelSelector, object.metadata.labels);
}

export const JOB = 'Job.batch';

/** The Jobs that a Subscription's waves name as their checks. */
export function checkScopesOf({ metadata: { namespace = '' }, spec }: Subscription): (Scope & { name: string })[] {
  return (spec.rollout?.waves ?? []).flatMap(({ check }) =>
    check ? { groupKind: JOB, namespace, name: check.job } : [],
  );
}

/** The check of one of a Subscription's waves. */
export function checkOf({ metadata, spec }: Subscription, wave: string | undefined): ObjectKey | undefined {
  const check = nameWaves(spec.rollout?.waves ?? []).find(({ name }) => name === wave)?.check;
  return check && objectKey(JOB, metadata.namespace, check.job);
}
