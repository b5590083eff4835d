import { objectKey, type Feed, type ObjectKey, type Subscription } from '@umbra/api';
import type { Kinds } from '@umbra/apiserver';
import { groupKindOf, matchesLabelSelector, type KubeObject, type LabelSelector } from '@umbra/kube';
import { nameWaves } from '@umbra/placement';
import { isTemplateKind } from '../schema.js';

/** A feed with its defaults filled in. No `groupKind` is every namespaced kind. */
export type Scope = { groupKind?: string; namespace: string; name?: string; labelSelector?: LabelSelector };

export const isHelmChartFeed = ({ apiVersion = '', kind }: Feed): boolean =>
  groupKindOf({ apiVersion, kind }) === 'HelmChart.apps.clusternet.io';

function scopeOf(feed: Feed, { metadata }: Subscription, kinds: Kinds): Scope {
  const { apiVersion = '', kind, name, labelSelector } = feed;
  const groupKind = kind === '*' ? undefined : groupKindOf({ apiVersion, kind });
  const clusterScoped = groupKind !== undefined && kinds.byGroupKind(groupKind)?.namespaced === false;
  return {
    groupKind,
    namespace: clusterScoped ? '' : feed.namespace || (metadata.namespace ?? ''),
    name: name || undefined,
    labelSelector,
  };
}

export function scopesOf(subscription: Subscription, kinds: Kinds): Scope[] {
  return subscription.spec.feeds
    .filter((feed) => !isHelmChartFeed(feed))
    .map((feed) => scopeOf(feed, subscription, kinds))
    .filter(({ groupKind }) => groupKind === undefined || isTemplateKind(groupKind));
}

/** Helm keeps a release's values, secrets among them, in a Secret or a ConfigMap beside the release. */
function isHelmRecord({ kind, metadata }: KubeObject): boolean {
  return (
    (kind === 'Secret' || kind === 'ConfigMap') &&
    metadata.labels?.owner === 'helm' &&
    metadata.name.startsWith('sh.helm.release.')
  );
}

export function inScope({ groupKind, namespace, name, labelSelector }: Scope, object: KubeObject): boolean {
  if (namespace !== (object.metadata.namespace ?? '') || (groupKind !== undefined && groupKind !== groupKindOf(object)))
    return false;
  if (name === undefined ? isHelmRecord(object) : name !== object.metadata.name) return false;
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
