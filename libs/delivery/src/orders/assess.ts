import { describeKey, parseKey, type ObjectKey } from '@umbra/api';
import type { User } from '@umbra/kube';
import { isDividing } from '@umbra/placement';
import { inputsIn, readingDenial } from '../charts/inputs.js';
import { isChart } from '../charts/records.js';
import { valuesKeysOf } from '../charts/spec.js';
import { isConfiguration, restartsOnChange } from '../index/annotations.js';
import { inEffect, type EffectiveOverride } from '../index/overrides-in-effect.js';
import type { Template } from '../index/source.js';
import { Recorded, type Content, type Snapshot } from '../revisions/snapshot.js';
import type { Clearance } from '../rights.js';
import { KIND } from '../schema.js';
import {
  authoredOverride,
  authoredTemplate,
  authorize,
  oneOfEachAuthor,
  overridesDenial,
  type Authored,
} from './authority.js';
import { configurationOf } from './configuration.js';
import { runningDigest, type Case, type Sendable, type Wait } from './outcome.js';
import { render, type Variation } from './render.js';

/** Whether one version of an object may go to a cluster. */
export type Assessment = {
  variation: Variation;
  /** Absent if an override fails. */
  sendable?: Sendable;
  wait?: Wait;
  /** The source's owner may not send it. */
  hasNoSay?: boolean;
  /** Its replicas have yet to be divided. */
  isUndivided?: boolean;
};

/** ApplyLater overrides also come into effect when a cluster is chosen, and when another source that sends there changes. */
function activatedIn({ index, rights, source, cluster, binding }: Case, key: ObjectKey): number {
  const others = index.ledgers.covering(key, cluster.uid).flatMap((id) => {
    const other = id === source.id ? undefined : index.source(id);
    if (!other || rights.denial(other.owner, 'write', key, cluster)) return [];
    const since = [index.ledgers.entries(id).get(key), index.ledgers.get(id)?.seats[cluster.uid]];
    return [other.changedAt, ...since.map((found) => found?.since ?? 0)];
  });
  return Math.max(binding.since, ...others);
}

function overridesFor(context: Case, snapshot: Snapshot, content: Content): readonly EffectiveOverride[] {
  const { cluster } = context;
  const { key } = content.template;
  let time: number | undefined;
  const activeUpTo = (): number => (time ??= Math.max(content.activeUpTo, activatedIn(context, key)));
  const records = [
    ...snapshot.overrides(key, ''),
    ...(cluster.namespace ? snapshot.overrides(key, cluster.namespace) : []),
  ];
  return inEffect(records, { template: content.template, cluster, activeUpTo });
}

/** The cluster's share of a divided workload, or null while the ledger has none for its total. */
function shareOf({ index, source, cluster }: Case, { key, object }: Template): number | null | undefined {
  const total = isDividing(source.subscription.spec) ? index.interpreters.replicas(object) : undefined;
  if (total === undefined) return undefined;
  const { division, earlierDivisions = [] } = index.ledgers.entries(source.id).get(key) ?? {};
  return [division, ...earlierDivisions].find((found) => found?.total === total)?.shares[cluster.uid] ?? null;
}

/** The version of a ConfigMap or Secret that goes with a snapshot: its own or, while that is held, the last that may go. */
function dataOf(context: Case, snapshot: Snapshot, key: ObjectKey): Sendable | undefined {
  const { history } = context;
  const earlier = history.numbers.filter((number) => number <= (snapshot.revision ?? Infinity));
  for (const version of [snapshot, ...earlier.map((number) => new Recorded(history, number))]) {
    const content = version.content(key);
    if (!content) break;
    const { sendable, wait } = assessAlone(context, version, content);
    if (!wait) return sendable;
  }
  return undefined;
}

/** The changes that overrides make. If all their authors may send the result, one change of each stands for the rest. */
function overrideChanges(
  key: ObjectKey,
  overrides: readonly EffectiveOverride[],
  ask: (user: User) => Clearance,
): Authored[] {
  const changesOf = (some: readonly EffectiveOverride[]): Authored[] =>
    some.flatMap((found) => authoredOverride(key, found));
  const samples = oneOfEachAuthor(overrides);
  const changes = changesOf(samples);
  const isEnough = samples.length === overrides.length || changes.every(({ author }) => !ask(author).denial);
  return isEnough ? changes : changesOf(overrides);
}

/** An object goes only where the source's owner, and everyone who wrote a part of it, could have put it. */
function assessAlone(context: Case, snapshot: Snapshot, content: Content): Assessment {
  const { index, rights, source, cluster } = context;
  const { template } = content;
  const share = shareOf(context, template);
  const variation: Variation = {
    cluster,
    overrides: overridesFor(context, snapshot, content),
    replicas: share ?? undefined,
    inputs: isChart(template.key) ? inputsIn(snapshot, template) : undefined,
  };
  let rendered = render(index, template, variation);
  if (restartsOnChange(template.object) && !isConfiguration(template.key) && !('error' in rendered)) {
    variation.configuration = configurationOf(index, rendered.object, (key) => dataOf(context, snapshot, key));
    rendered = render(index, template, variation);
  }
  const result = 'error' in rendered ? template.object : rendered.object;
  const ask = (user: User): Clearance => rights.clearance([user], result, cluster);
  const changes = [
    ...[template, ...(variation.inputs ?? [])].map(authoredTemplate),
    ...overrideChanges(template.key, variation.overrides, ask),
  ];
  // A Revision can have an object that has since become hub-only.
  const owners: Clearance = index.templates.isHubOnly(template.key)
    ? { denial: `${describeKey(template.key)} is hub-only, and is never delivered` }
    : ask(source.owner);
  const clearances = owners.denial
    ? [owners]
    : [owners, ...changes.map((change) => authorize(context, snapshot, change, ask))];
  const denial =
    clearances.find((found) => found.denial)?.denial ??
    overridesDenial(context, oneOfEachAuthor(variation.overrides), result) ??
    (variation.inputs && readingDenial(rights, template.writer, valuesKeysOf(template.object)));
  const requires = clearances.find((found) => found.requires)?.requires;

  const assessment: Assessment = { variation, hasNoSay: owners.denial !== undefined, isUndivided: share === null };
  if ('error' in rendered) assessment.wait = { reason: 'OverrideFailed', message: rendered.error };
  else assessment.sendable = { template, variation, rendered, requires, revision: snapshot.revision };
  if (denial) assessment.wait = { reason: 'Forbidden', message: denial };
  return assessment;
}

/** A wait of the template `user`, as it shows in what that brings along. */
function inheritedWait(user: ObjectKey, { reason, message }: Wait): Wait {
  // Why an override failed can quote a Secret, and is withheld only where it is known to be about one.
  const why = reason === 'Forbidden' ? `: ${message}` : '';
  return { reason, message: `${describeKey(user)}, which uses it, is held${why}`, inherited: true };
}

/** Naming a dependency creates it. A definition is exempt, since nobody chooses which one their object has. */
function bringingDenial(context: Case, snapshot: Snapshot, user: Template, key: ObjectKey): Wait | undefined {
  if (parseKey(key).groupKind === KIND.definition) return undefined;
  const ask = (author: User): Clearance => ({ denial: context.rights.denial(author, 'write', key, context.cluster) });
  const { denial } = authorize(context, snapshot, authoredTemplate(user), ask);
  return denial && runningDigest(context, key) === undefined ? { reason: 'Forbidden', message: denial } : undefined;
}

/** A dependency goes only while some chain of templates that may all go leads to it from a feed. */
function waitOfUsers(context: Case, snapshot: Snapshot, key: ObjectKey): Wait | undefined {
  let wait: Wait | undefined;
  const reached = new Set([key]);
  for (const used of reached) {
    for (const user of snapshot.usersOf(used)) {
      const content = reached.has(user) || isChart(user) ? undefined : snapshot.content(user);
      if (!content) continue;
      const own = assessAlone(context, snapshot, content).wait;
      const found = own ? inheritedWait(user, own) : bringingDenial(context, snapshot, content.template, used);
      if (!found && content.isFed) return undefined;
      if (!found) reached.add(user);
      wait ??= found;
    }
  }
  return wait;
}

/** Nothing, if the snapshot does not have the object. */
export function assess(context: Case, snapshot: Snapshot, key = context.key): Assessment | undefined {
  const content = snapshot.content(key);
  if (!content) return undefined;
  const assessment = assessAlone(context, snapshot, content);
  if (!content.isFed) assessment.wait ??= waitOfUsers(context, snapshot, key);
  return assessment;
}
