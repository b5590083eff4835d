import type { ObjectKey } from '@umbra/api';
import { groupKindOf, type KubeObject } from '@umbra/kube';
import { versionInEffect, type ClusterInfo, type OverrideVersion } from '@umbra/placement';
import { OVERRIDE_KINDS } from '../schema.js';
import {
  describeOverride,
  feedKeyOf,
  isTeamOverride,
  notesOf,
  patches,
  targets,
  versionDigest,
  type OverrideRecord,
} from './override-record.js';
import type { Template } from './source.js';

export type EffectiveOverride = OverrideVersion & {
  /** `Localization cluster-c1/small` */
  name: string;
  uid: string;
  record: OverrideRecord;
  /** Names this version of this override, with the values of its Secrets. */
  versionId: string;
  /** The same for overrides of one kind by one writer. */
  authorId: string;
  /** Whether what it does depends on the cluster. */
  substitutes: boolean;
};

/** What follows from one version of an override alone. */
type Prepared = {
  version: OverrideVersion;
  effective: EffectiveOverride;
  turn: number;
  createdAt: number;
  /** Its template, if a name alone finds that. */
  onlyFor: ObjectKey | undefined;
  isForEveryCluster: boolean;
};

type Choice = {
  chosen: Prepared[];
  inOrder: readonly EffectiveOverride[];
  /** What it was made from, if any cluster at any time would make the same from those. */
  alwaysFrom?: readonly OverrideRecord[];
};

const areSame = <T>(some: readonly T[], others: readonly T[] | undefined): boolean =>
  some.length === others?.length && some.every((one, at) => one === others[at]);

// A template can have hundreds of overrides, and all are looked at for each cluster whenever one changes.
const prepared = new WeakMap<OverrideRecord, Prepared>();
const lastChoice = new WeakMap<KubeObject, Choice>();

function prepare(record: OverrideRecord, version: OverrideVersion): Prepared {
  const known = prepared.get(record);
  if (known?.version === version) return known;
  const { object } = record;
  const { spec, writer } = version;
  const uid = object.metadata.uid ?? '';
  const found: Prepared = {
    version,
    effective: {
      ...version,
      name: describeOverride(object),
      uid,
      record,
      versionId: uid + versionDigest(version),
      authorId: JSON.stringify([object.kind, writer]),
      substitutes: spec.overrides?.some(({ substitute }) => substitute) ?? false,
    },
    turn: OVERRIDE_KINDS.indexOf(groupKindOf(object)),
    createdAt: notesOf(record).createdAt,
    onlyFor: spec.feed?.labelSelector ? undefined : feedKeyOf(object, spec),
    isForEveryCluster: object.kind !== 'Localization' && !spec.clusterSelector && !spec.clusterAffinity,
  };
  prepared.set(record, found);
  return found;
}

const byTurn = (a: Prepared, b: Prepared): number =>
  a.turn - b.turn ||
  (a.version.spec.priority ?? 500) - (b.version.spec.priority ?? 500) ||
  a.createdAt - b.createdAt ||
  (a.effective.name < b.effective.name ? -1 : 1);

/**
 * Those of `records` that apply to a template in a cluster, in the order of application. Clusters that have the same
 * ones, and are asked about one after another, get the very same list.
 */
export function inEffect(
  records: readonly OverrideRecord[],
  { template, cluster, activeUpTo }: { template: Template; cluster: ClusterInfo; activeUpTo: () => number },
): readonly EffectiveOverride[] {
  const last = lastChoice.get(template.object);
  if (last && areSame(records, last.alwaysFrom)) return last.inOrder;
  const chosen: Prepared[] = [];
  let isAlways = true;
  for (const record of records) {
    const { object } = record;
    const version = versionInEffect(notesOf(record).versions, isTeamOverride(object) ? Infinity : activeUpTo());
    const found = version && prepare(record, version);
    isAlways &&= isTeamOverride(object) && found?.isForEveryCluster === true;
    if (!found) continue;
    const isFed = found.onlyFor ? found.onlyFor === template.key : patches(object, version.spec, template.object);
    if (isFed && (found.isForEveryCluster || targets(object, version.spec, cluster))) chosen.push(found);
  }
  if (chosen.length === 0) {
    lastChoice.delete(template.object);
    return [];
  }
  const inOrder =
    last && areSame(chosen, last.chosen) ? last.inOrder : chosen.toSorted(byTurn).map(({ effective }) => effective);
  lastChoice.set(template.object, { chosen, inOrder, alwaysFrom: isAlways ? records : undefined });
  return inOrder;
}
