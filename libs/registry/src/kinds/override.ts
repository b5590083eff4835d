import { describeKey, type Override } from '@umbra/api';
import type { Admission, Strategy, Write } from '@umbra/apiserver';
import { column, conditionOf, numberAt, textAt, textColumn } from '@umbra/interpreter';
import {
  ageColumn,
  forbidden,
  invalidValue,
  jsonEqual,
  messageOf,
  validateLabelSelector,
  type StatusCause,
} from '@umbra/kube';
import { parsePatch, pruneVersions } from '@umbra/placement';
import type { Fleet } from '../../../fleet/src/context.js';
import { lacksRight } from '../../../access/src/fleet-rights.js';
import type { Model } from '../../../delivery/src/index/indexer.js';
import { feedKeyOf, targets, type OverrideNotes } from '../../../delivery/src/index/overrides.js';
import { matchOf } from '../../../delivery/src/status/override-status.js';
import { refuseIfAny } from '../admission.js';

function validateOverride({ spec }: Override): StatusCause[] {
  const unparsed = (spec.overrides ?? []).flatMap((patch, at) => {
    try {
      if (patch.type !== 'Helm') parsePatch(patch);
      return [];
    } catch (error) {
      return invalidValue(`spec.overrides[${at}].value`, '...', messageOf(error));
    }
  });
  return [...unparsed, ...validateLabelSelector(spec.clusterAffinity, 'spec.clusterAffinity')];
}

function warnings(index: Model, override: Override): string[] {
  const { overrides = [], overridePolicy } = override.spec;
  const { status, message = '' } = matchOf(index, override);
  const key = feedKeyOf(override.spec) ?? '';
  const delivered = [...index.clusters.all()].some(
    (cluster) => targets(override, override.spec, cluster) && index.ledgers.covering(key, cluster.uid).length > 0,
  );
  return [
    ...(status === 'True' ? [] : [message]),
    ...(overrides.some(({ type, overrideChart }) => type === 'Helm' || overrideChart)
      ? ['overrides of type Helm, and overrideChart, have no effect: pass values to `helm install` against the hub']
      : []),
    ...(delivered && overridePolicy !== 'ApplyNow'
      ? [
          `it takes effect when ${describeKey(key)} or its Subscription next changes; set overridePolicy: ApplyNow to apply it at once`,
        ]
      : []),
  ];
}

function admit(index: Model, write: Write): Admission | undefined {
  const { operation, previous, user, kind, subresource } = write;
  const override = write.object as Override;
  if (subresource) return undefined;
  if (operation !== 'delete') refuseIfAny(write, validateOverride(override));
  // Taking an override away changes the object as much as adding one.
  for (const version of [override, previous?.object as Override | undefined]) {
    const key = version && feedKeyOf(version.spec);
    if (!version || key === undefined) continue;
    for (const cluster of index.clusters.all()) {
      const denial = targets(version, version.spec, cluster) && lacksRight(index, user, 'write', key, cluster);
      if (denial)
        throw forbidden(
          `${kind.plural}.${kind.group} ${JSON.stringify(override.metadata.name)} is forbidden: ${denial}`,
        );
    }
  }
  if (operation === 'delete' || jsonEqual(override.spec, previous?.object.spec)) return undefined;
  for (const warning of warnings(index, override)) write.warn(warning);

  const earlier = previous?.notes as OverrideNotes | undefined;
  const at = Math.max(Date.now(), (earlier?.versions.at(-1)?.at ?? 0) + 1);
  const versions = [...(earlier?.versions ?? []), { at, spec: override.spec, writer: user }];
  const templateChangedAt = index.templates.get(feedKeyOf(override.spec) ?? '')?.changedAt ?? 0;
  const notes: OverrideNotes = {
    createdAt: earlier?.createdAt ?? at,
    versions: pruneVersions(versions, templateChangedAt),
  };
  return { notes };
}

export function overrideStrategy(fleet: () => Fleet): Strategy {
  return {
    statusWriters: ['status'],
    admit: (write) => admit(fleet().index, write),
    columns: [
      column('Feed', 'The template that it changes.', (object) => {
        const key = feedKeyOf((object as Override).spec);
        return key === undefined ? '<none>' : describeKey(key);
      }),
      column('Priority', 'Higher ones run later.', (object) => numberAt(object, 'spec.priority', 500)),
      textColumn('Policy', 'spec.overridePolicy', 'ApplyLater'),
      column(
        'Status',
        'Whether it has anything to change.',
        (object) => textAt(conditionOf(object, 'Matched'), 'reason') ?? '',
      ),
      ageColumn,
    ],
  };
}
