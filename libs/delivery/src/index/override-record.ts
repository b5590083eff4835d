import type { ObjectRecord } from '@umbra/apiserver';
import { objectKey, parseKey, type ObjectKey, type Override, type OverrideSpec } from '@umbra/api';
import { groupKindOf, matchesLabelSelector, type KubeObject } from '@umbra/kube';
import type { ClusterInfo, OverrideVersion } from '@umbra/placement';
import { KIND } from '../schema.js';
import { inScope, type Scope } from './feeds.js';

export type OverrideNotes = { createdAt: number; versions: OverrideVersion[] };
export type OverrideRecord = ObjectRecord<Override>;

export const notesOf = (record: OverrideRecord): OverrideNotes => record.notes as OverrideNotes;

/** Whether it is of the kind Override, which belongs to a namespace's team and never waits. */
export const isTeamOverride = ({ kind }: Override): boolean => kind === 'Override';

/** The templates that an override is for. `spec` may be that of an earlier version. */
export function feedScopeOf(
  override: Override,
  { feed } = override.spec,
): (Required<Pick<Scope, 'groupKind'>> & Scope) | undefined {
  if (!feed) return undefined;
  const { name, labelSelector } = feed;
  const namespace = (isTeamOverride(override) ? override.metadata.namespace : feed.namespace) ?? '';
  return { groupKind: groupKindOf(feed), namespace, name: name ?? (labelSelector ? undefined : ''), labelSelector };
}

/** The key of its template. Where a selector finds them, the key has no name, and stands for all of their kind. */
export function feedKeyOf(override: Override, spec = override.spec): ObjectKey | undefined {
  const scope = feedScopeOf(override, spec);
  return scope && objectKey(scope.groupKind, scope.namespace, scope.name ?? '');
}

export function patches(override: Override, spec: OverrideSpec, template: KubeObject): boolean {
  const scope = feedScopeOf(override, spec);
  return scope !== undefined && inScope(scope, template);
}

export function targets({ kind, metadata }: Override, spec: OverrideSpec, cluster: ClusterInfo): boolean {
  return kind === 'Localization'
    ? metadata.namespace === cluster.namespace
    : matchesLabelSelector(spec.clusterSelector ?? spec.clusterAffinity ?? {}, cluster.labels);
}

/** The cluster's namespace for a Localization, and the empty string for what can apply in any cluster. */
export function placeOf(overrideKey: ObjectKey): string {
  const { groupKind, namespace } = parseKey(overrideKey);
  return groupKind === KIND.localization ? namespace : '';
}

export function describeOverride({ kind, metadata: { namespace, name } }: Override): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`;
}

/** Differs between any two versions of an override, and whenever a value that one takes from a Secret does. */
export const versionDigest = ({ at, secrets = [] }: OverrideVersion): string =>
  [at, ...secrets.map(({ digest }) => digest)].join(' ');

/** Differs whenever an override's spec has been written, or one of its Secrets has. */
export function overrideDigest(record: OverrideRecord): string {
  const { versions } = notesOf(record);
  const values = versions.flatMap(({ secrets = [] }) => secrets.map(({ digest }) => ` ${digest}`));
  return `${record.object.metadata.uid}@${versions.at(-1)?.at}${values.join('')}`;
}
