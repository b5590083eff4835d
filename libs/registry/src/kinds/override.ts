import type { HubState } from '@umbra/access';
import { describeKey, type Override } from '@umbra/api';
import { changeTime, type Admission, type Strategy, type Write } from '@umbra/apiserver';
import { feedKeyOf, KIND, MASK, matchOf, targets, type DeliveryIndex, type OverrideNotes } from '@umbra/delivery';
import { column, conditionOf, numberAt, textAt, textColumn } from '@umbra/interpreter';
import { ageColumn, invalidValue, jsonEqual, messageOf, validateLabelSelector, type StatusCause } from '@umbra/kube';
import { parsePatch, pruneVersions } from '@umbra/placement';
import { chownOverride } from '../actions/chown.js';
import { chain, EVERY_OPERATION, forbidIf, on, validating, WRITES } from '../admission.js';
import { writeTombstone } from '../provenance.js';
import type { RegistryOptions } from '../strategies.js';
import { maskOverride, refuseIfHidden, unmaskOverride } from './override-mask.js';
import { overridingDenial } from './override-rights.js';

/** An override may patch a Secret, and then holds a secret itself. */
export const ENCRYPTED_OVERRIDES = [KIND.localization, KIND.globalization];

function validateOverride({ spec }: Override): StatusCause[] {
  const unparsed = (spec.overrides ?? []).flatMap((patch, at) => {
    const field = `spec.overrides[${at}].value`;
    if (patch.value === MASK)
      return invalidValue(field, MASK, 'it is the mask that is shown in place of a value: give the value itself');
    try {
      if (patch.type !== 'Helm') parsePatch(patch);
      return [];
    } catch (error) {
      return invalidValue(field, '...', messageOf(error));
    }
  });
  return [...unparsed, ...validateLabelSelector(spec.clusterAffinity, 'spec.clusterAffinity')];
}

function warnings(index: DeliveryIndex, override: Override): string[] {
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

/** Taking an override away changes the object as much as adding one, so the version before the write is checked too. */
function checkRights(state: HubState, write: Write): undefined {
  for (const version of [write.object, write.previous?.object])
    if (version) forbidIf(write, overridingDenial(state, write.user, version as Override));
}

function checkSecretRights(state: HubState, { object, previous, user }: Write): undefined {
  if (!jsonEqual(object.spec, previous?.object.spec)) refuseIfHidden(state, user, object);
}

/** Earlier versions are kept, because under ApplyLater a cluster stays on one until its template next changes. */
function recordVersion(index: DeliveryIndex, write: Write): Admission | undefined {
  const { previous, user } = write;
  const override = write.object as Override;
  if (jsonEqual(override.spec, previous?.object.spec)) return undefined;
  for (const warning of warnings(index, override)) write.warn(warning);

  const earlier = previous?.notes as OverrideNotes | undefined;
  const at = Math.max(changeTime(), (earlier?.versions.at(-1)?.at ?? 0) + 0.001);
  const versions = [...(earlier?.versions ?? []), { at, spec: override.spec, writer: user }];
  const templateChangedAt = index.templates.get(feedKeyOf(override.spec) ?? '')?.changedAt ?? 0;
  const notes: OverrideNotes = {
    createdAt: earlier?.createdAt ?? at,
    versions: pruneVersions(versions, templateChangedAt),
  };
  return { notes };
}

export function overrideStrategy(options: Pick<RegistryOptions, 'cache' | 'state'>): Strategy {
  const { state } = options;
  return {
    statusWriters: ['status'],
    admit: chain(
      on(WRITES, validating(validateOverride)),
      on(EVERY_OPERATION, (write) => checkRights(state(), write)),
      on(WRITES, (write) => checkSecretRights(state(), write)),
      on(WRITES, (write) => recordVersion(state().index, write)),
      on(['delete'], (write) => writeTombstone(options, write, feedKeyOf((write.object as Override).spec))),
    ),
    actions: { chown: (action, call) => chownOverride(options, action, call) },
    mask: (override, user) => maskOverride(state(), user, override),
    unmask: (proposed, stored, user) => unmaskOverride(state(), user, proposed, stored),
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
