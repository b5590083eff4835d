// Takes a release through the steps of an operation. Entering a step changes what the release has, and so the orders.
import { describeKey, parseKey, type ObjectKey } from '@umbra/api';
import { holds, textAt } from '@umbra/interpreter';
import type { IndexedCluster } from '../index/clusters.js';
import type { Source } from '../index/source.js';
import type { DeliveryState } from '../state.js';
import { ObjectStatus, type Problem } from '../status/object-status.js';
import type { Operation, Release, RenderedObject } from './records.js';
import { isOrdinary } from './releases.js';
import { hooksFor, stepsOf, type Step } from './steps.js';

/** One HelmChart in one cluster, and the source whose word counts there. */
export type Site = DeliveryState & {
  chart: ObjectKey;
  cluster: IndexedCluster;
  source: Source;
  /** For a removal: the HelmChart's own `on-remove`. */
  onRemove?: 'Delete' | 'Keep';
};

/** What a release waits for, or has gone wrong with. */
export type Snag = Problem & { key: ObjectKey };

const RUNNING: Problem = { reason: 'Running', message: 'it has yet to complete', applied: true, stuck: false };

const objectsOf = ({ index }: Site, render: string | undefined): RenderedObject[] =>
  index.releases.render(render)?.objects ?? [];

const without = <T>(record: Record<ObjectKey, T>, keys: readonly ObjectKey[]): Record<ObjectKey, T> =>
  Object.fromEntries(Object.entries(record).filter(([key]) => !keys.includes(key)));

type Gone = Pick<RenderedObject, 'key' | 'apiVersion' | 'onRemove'>;

function dropping(release: Release, objects: readonly Gone[], at: number | undefined): Release {
  const leaving = Object.fromEntries(
    objects.map(({ key, apiVersion, onRemove }) => [key, { apiVersion, at, onRemove }]),
  );
  return {
    ...release,
    hooks: without(release.hooks, Object.keys(leaving)),
    leaving: { ...release.leaving, ...leaving },
  };
}

/** Has the cluster hold the definitions, or the ordinary objects, of another render. */
function replacing(site: Site, release: Release, part: 'definitions' | 'objects', render: string | undefined): Release {
  const isPart = part === 'objects' ? isOrdinary : ({ isDefinition }: RenderedObject) => isDefinition === true;
  const keys = objectsOf(site, render)
    .filter(isPart)
    .map(({ key }) => key);
  const next = {
    ...release,
    [part]: render,
    hooks: without(release.hooks, keys),
    leaving: without(release.leaving, keys),
  };
  const gone = objectsOf(site, release[part]).filter(
    (object) => isPart(object) && !site.index.releases.holdingOf(next, object.key),
  );
  // Helm never deletes a definition from `crds/`.
  const policyOf = ({ onRemove }: RenderedObject): Gone['onRemove'] =>
    part === 'definitions' || site.onRemove === 'Keep' ? 'Keep' : (onRemove ?? site.onRemove);
  return dropping(
    next,
    gone.map((object) => ({ ...object, onRemove: policyOf(object) })),
    undefined,
  );
}

function pruning({ now }: Site, release: Release): Release {
  const leaving = Object.entries(release.leaving).map(
    ([key, found]) => [key, { ...found, at: found.at ?? now }] as const,
  );
  return { ...release, leaving: Object.fromEntries(leaving) };
}

/** Deletes the hooks of an event that have succeeded and ask for it. */
function cleaning(site: Site, release: Release, { render }: Operation, event: string): Release {
  const succeeded = hooksFor(objectsOf(site, render), event).filter(
    ({ key, hook }) =>
      release.hooks[key]?.isDone &&
      release.hooks[key].run === runOf(release, event) &&
      hook?.deletePolicies.includes('hook-succeeded'),
  );
  return dropping(release, succeeded, site.now);
}

const runOf = ({ number }: Release, event: string): string => `${number} ${event}`;

function enter(site: Site, release: Release, operation: Operation, step: Step): Release {
  const { render } = operation;
  switch (step.do) {
    case 'definitions':
    case 'objects':
      return replacing(site, release, step.do, render);
    case 'prune': {
      const earlier = release.applied.filter(({ inputs }) => inputs !== release.inputs).slice(0, 3);
      return pruning(site, { ...release, applied: [{ inputs: release.inputs, render }, ...earlier] });
    }
    case 'wait':
      return release;
    case 'hook': {
      const { key, apiVersion, digest } = step.object;
      const hooks = { ...release.hooks, [key]: { apiVersion, digest, run: runOf(release, step.event) } };
      return { ...release, hooks, leaving: without(release.leaving, [key]) };
    }
    case 'clean up':
      return cleaning(site, release, operation, step.event);
    case 'remove':
      return pruning(site, replacing(site, replacing(site, release, 'objects', undefined), 'definitions', undefined));
  }
}

const statusOf = (site: Site, key: ObjectKey): ObjectStatus => new ObjectStatus(site, key, site.cluster);

/** The worst problem among some of a release's objects. */
export function snagAmong(
  site: Site,
  keys: Iterable<ObjectKey>,
  counts: (problem: Problem) => boolean = () => true,
): Snag | undefined {
  let snag: Snag | undefined;
  for (const key of keys) {
    const problem = statusOf(site, key).problemFor(site.source.id);
    if (problem?.stuck && counts(problem)) return { ...problem, key };
    if (problem && counts(problem)) snag ??= { ...problem, key };
  }
  return snag;
}

/** Helm waits for a Job or a Pod to complete, and for any other hook only to be created. */
function snagOfHook(site: Site, key: ObjectKey): Snag | undefined {
  const status = statusOf(site, key);
  const problem = status.problemFor(site.source.id);
  const { groupKind } = parseKey(key);
  if (groupKind !== 'Job.batch' && groupKind !== 'Pod')
    return problem && !problem.applied ? { ...problem, key } : undefined;
  const { live } = status.target;
  const isComplete = holds(live, 'Complete') || textAt(live, 'status.phase') === 'Succeeded';
  return !problem && isComplete ? undefined : { ...(problem ?? RUNNING), key };
}

function snagOf(site: Site, release: Release, { render }: Operation, step: Step): Snag | undefined {
  const keysOf = (test: (object: RenderedObject) => boolean | undefined): ObjectKey[] =>
    objectsOf(site, render)
      .filter(test)
      .map(({ key }) => key);
  switch (step.do) {
    case 'definitions':
      return snagAmong(
        site,
        keysOf(({ isDefinition }) => isDefinition),
      );
    case 'objects':
      return snagAmong(site, keysOf(isOrdinary), ({ applied }) => !applied);
    case 'wait':
      return snagAmong(site, keysOf(isOrdinary));
    case 'hook':
      return snagOfHook(site, step.object.key);
    case 'remove':
      // A hook that follows may well be what lets a finalizer go, so a removal that has begun is enough.
      return snagAmong(site, Object.keys(release.leaving), ({ reason }) => reason === 'Pending');
    default:
      return undefined;
  }
}

function finishing(release: Release, keys: readonly ObjectKey[]): Release {
  const hooks = Object.entries(release.hooks).map(
    ([key, hook]) => [key, keys.includes(key) ? { ...hook, isDone: true } : hook] as const,
  );
  return { ...release, hooks: Object.fromEntries(hooks) };
}

function failing(
  site: Site,
  release: Release,
  operation: Operation,
  step: Extract<Step, { do: 'hook' }>,
  snag: Snag,
): Release {
  const { event, object } = step;
  const cleaned = cleaning(site, release, operation, event);
  const left = object.hook?.deletePolicies.includes('hook-failed')
    ? dropping(cleaned, [object], site.now)
    : finishing(cleaned, [object.key]);
  return {
    ...left,
    operation: { ...operation, failure: `its ${event} hook ${describeKey(object.key)} failed: ${snag.message}` },
  };
}

/** Begins an operation, in place of any that is under way. A hook that is running is left to end. */
export function begin(site: Site, release: Release, { type, render }: Pick<Operation, 'type' | 'render'>): Release {
  const operation = { type, render, step: -1, stepAt: site.now };
  return { ...finishing(release, Object.keys(release.hooks)), number: release.number + 1, operation };
}

/** Once its last hooks have run, a removal lets go of those that Helm would leave in the cluster. */
function end(site: Site, release: Release, operation: Operation): Release {
  if (operation.type !== 'delete') return { ...release, operation: undefined };
  const left = Object.entries(release.hooks).map(([key, { apiVersion }]): Gone => ({
    key,
    apiVersion,
    onRemove: 'Keep',
  }));
  return dropping(release, left, site.now);
}

export type Progress = { release: Release; step?: Step; snag?: Snag };

/** The release after at most one step, since a step can be judged only once it is stored. */
export function advance(site: Site, release: Release): Progress {
  const { operation } = release;
  if (!operation || operation.failure !== undefined) return { release };
  const steps = stepsOf(operation.type, objectsOf(site, operation.render), release.options);
  const step = steps[operation.step];
  const snag = step && snagOf(site, release, operation, step);
  if (step?.do === 'hook' && snag?.applied && snag.stuck)
    return { release: failing(site, release, operation, step, snag) };
  // Whoever may remove a release is not kept from it by a hook that its authors may no longer run.
  if (snag && !(operation.type === 'delete' && snag.reason === 'Forbidden')) return { release, step, snag };
  let next = step?.do === 'hook' ? finishing(release, [step.object.key]) : release;
  for (let at = operation.step + 1; at < steps.length; at++) {
    const entered = steps[at] as Step;
    next = { ...enter(site, next, operation, entered), operation: { ...operation, step: at, stepAt: site.now } };
    const isEmpty =
      entered.do === 'definitions' && !objectsOf(site, operation.render).some(({ isDefinition }) => isDefinition);
    if (!isEmpty && entered.do !== 'prune' && entered.do !== 'clean up') return { release: next };
  }
  return { release: end(site, { ...next, operation: { ...operation, step: steps.length } }, operation) };
}

/** Forgets the objects whose removal the cluster has confirmed. */
export function forgetRemoved(site: Site, release: Release): Release {
  const entries = site.index.ledgers.entries(site.source.id);
  const gone = Object.entries(release.leaving).flatMap(([key, { at }]) => {
    if (at === undefined || !entries.has(key)) return [];
    const status = statusOf(site, key);
    // The same source may go on sending it, as a template or for another chart.
    return status.isReleasedBy(site.source.id) || status.decision.ruling?.wanted ? key : [];
  });
  return gone.length > 0 ? { ...release, leaving: without(release.leaving, gone) } : release;
}
