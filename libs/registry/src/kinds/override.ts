import type { HubState } from '@umbra/access';
import { describeKey, type Override } from '@umbra/api';
import { changeTime, type Admission, type Strategy, type Write } from '@umbra/apiserver';
import {
  feedKeyOf,
  isTeamOverride,
  KIND,
  matchOf,
  OVERRIDE_KINDS,
  targets,
  type DeliveryIndex,
  type OverrideNotes,
} from '@umbra/delivery';
import { column, conditionOf, numberAt, textAt, textColumn } from '@umbra/interpreter';
import { ageColumn, jsonEqual } from '@umbra/kube';
import { pruneVersions } from '@umbra/placement';
import { chownOverride } from '../actions/chown.js';
import { chain, EVERY_OPERATION, forbidIf, on, refuseIfAny, WRITES } from '../admission.js';
import { writeTombstone } from '../provenance.js';
import type { RegistryOptions } from '../strategies.js';
import { maskOverride, refuseIfHidden, unmaskOverride } from './override-mask.js';
import { overridingDenial, secretDenial, withdrawalDenial } from './override-rights.js';
import { validateOverride } from './override-validation.js';

/** An override may patch a Secret, and then holds a secret itself. */
export const ENCRYPTED_OVERRIDES = OVERRIDE_KINDS;

function warnings(index: DeliveryIndex, override: Override): string[] {
  const { overrides = [], overridePolicy } = override.spec;
  const { status, message = '' } = matchOf(index, override);
  const clusters = [...index.clusters.all()].filter((cluster) => targets(override, override.spec, cluster));
  const delivered = index.overrides
    .templatesOf(override)
    .find((key) => clusters.some(({ uid }) => index.ledgers.covering(key, uid).length > 0));
  return [
    ...(status === 'True' ? [] : [message]),
    ...(overrides.some(({ type }) => type === 'Helm') && override.spec.feed?.kind !== 'HelmChart'
      ? ['overrides of type Helm have no effect, unless the feed is a HelmChart']
      : []),
    ...(delivered && overridePolicy !== 'ApplyNow' && !isTeamOverride(override)
      ? [
          `it takes effect when ${describeKey(delivered)} or its Subscription next changes; set overridePolicy: ApplyNow to apply it at once`,
        ]
      : []),
  ];
}

/** Taking an override away changes the object as much as adding one, so the version before the write is checked too. */
function checkRights(state: HubState, write: Write): undefined {
  for (const version of [write.object, write.previous?.object])
    if (version) forbidIf(write, overridingDenial(state, write.user, version as Override));
  const [before, after] = [write.previous?.object as Override | undefined, write.object as Override];
  if (before && isTeamOverride(before))
    forbidIf(write, withdrawalDenial(state, write.user, before, write.operation === 'delete' ? undefined : after));
}

function checkSecretRights(state: HubState, write: Write): undefined {
  const { object, previous, user } = write;
  if (jsonEqual(object.spec, previous?.object.spec)) return;
  refuseIfHidden(state, user, object);
  forbidIf(write, secretDenial(state, user, object as Override));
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
  const templateChangedAt = isTeamOverride(override)
    ? Infinity
    : (index.templates.get(feedKeyOf(override) ?? '')?.changedAt ?? 0);
  const notes: OverrideNotes = {
    createdAt: earlier?.createdAt ?? at,
    versions: pruneVersions(versions, templateChangedAt),
  };
  return { notes };
}

function describeFeed(override: Override): string {
  const key = feedKeyOf(override);
  return key === undefined ? '<none>' : describeKey(key) + (override.spec.feed?.labelSelector ? '*' : '');
}

export function overrideStrategy(
  options: Pick<RegistryOptions, 'cache' | 'state' | 'yamlThread'>,
  groupKind: string,
): Strategy {
  const { state } = options;
  return {
    statusWriters: ['status'],
    admit: chain(
      on(WRITES, async (write) =>
        refuseIfAny(write, await validateOverride(state().index, write.object as Override, options.yamlThread)),
      ),
      on(EVERY_OPERATION, (write) => checkRights(state(), write)),
      on(WRITES, (write) => checkSecretRights(state(), write)),
      on(WRITES, (write) => recordVersion(state().index, write)),
      on(['delete'], (write) =>
        writeTombstone(
          options,
          write,
          state()
            .index.overrides.templatesOf(write.object as Override)
            .find((key) => state().index.ledgers.holding(key).size > 0) ?? feedKeyOf(write.object as Override),
        ),
      ),
    ),
    actions: { chown: (action, call) => chownOverride(options, action, call) },
    mask: (override, user) => maskOverride(state(), user, override),
    unmask: (proposed, stored, user) => unmaskOverride(state(), user, proposed, stored),
    columns: [
      column('Feed', 'The templates that it changes.', (object) => describeFeed(object as Override)),
      column('Priority', 'Higher ones run later.', (object) => numberAt(object, 'spec.priority', 500)),
      ...(groupKind === KIND.override ? [] : [textColumn('Policy', 'spec.overridePolicy', 'ApplyLater')]),
      column(
        'Status',
        'Whether it has anything to change.',
        (object) => textAt(conditionOf(object, 'Matched'), 'reason') ?? '',
      ),
      ageColumn,
    ],
  };
}
