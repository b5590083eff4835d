import { describeKey, objectKey, parseKey, type ObjectKey } from '@umbra/api';
import { textAt } from '@umbra/interpreter';
import { phaseOf } from '../index/annotations.js';
import { MultiMap } from '../index/multimap.js';
import type { TemplatePart } from '../revisions/parts.js';
import { KIND } from '../schema.js';
import { ObjectStatus } from '../status/object-status.js';
import { UNRECORDED, type Case, type Wait } from './outcome.js';

type Templates = ReadonlyMap<ObjectKey, TemplatePart>;

/** The phase of each template of a Revision, lowest first. It is empty if they are all in one. */
const known = new WeakMap<Templates, Map<ObjectKey, number>>();

/** What must be in a cluster for each template to work: its dependencies, its Namespace and its definition. */
function needsOf(templates: Templates): MultiMap<ObjectKey, ObjectKey> {
  const needs = new MultiMap<ObjectKey, ObjectKey>();
  const definitions = new Map<string, ObjectKey>();
  for (const [key, { object }] of templates)
    if (parseKey(key).groupKind === KIND.definition)
      definitions.set(`${textAt(object, 'spec.names.kind')}.${textAt(object, 'spec.group')}`, key);
  for (const [key, { via, uses = [] }] of templates) {
    const { groupKind, namespace } = parseKey(key);
    if (via !== undefined) needs.add(via, key);
    for (const needed of [...uses, objectKey('Namespace', '', namespace), definitions.get(groupKind) ?? ''])
      if (templates.has(needed)) needs.add(key, needed);
  }
  return needs;
}

/** A template is in the phase that it names, or in a lower one if something there needs it. */
export function phasesOf(templates: Templates): Map<ObjectKey, number> {
  const phases = new Map<ObjectKey, number>();
  if (![...templates.values()].some(({ object }) => phaseOf(object) !== undefined)) return phases;
  const needs = needsOf(templates);
  const roots = [...templates].flatMap(([key, { object, via, isCheck }]) => {
    const phase = phaseOf(object) ?? (via === undefined ? 0 : undefined);
    return phase === undefined || isCheck ? [] : { key, phase };
  });
  for (const { key, phase } of roots.sort((a, b) => a.phase - b.phase)) {
    const reached = new Set([key]);
    for (const next of reached) {
      if (phases.has(next)) continue;
      phases.set(next, phase);
      for (const needed of needs.get(next)) reached.add(needed);
    }
  }
  return phases;
}

/** Why an object waits for a lower phase of its Subscription. With no `pin`, the cluster follows the head. */
export function phaseWait(context: Case, pin: number | undefined): Wait | undefined {
  const { index, rights, now, source, key, cluster, history } = context;
  if (pin === undefined) {
    if (!index.selections.get(source.id)?.phased.size) return undefined;
    // A file is applied one object at a time, and a lower phase may be yet to come.
    if (index.unrecorded(source).size > 0) return UNRECORDED;
  }
  const revision = pin ?? history.latest;
  const templates = history.templatesAt(revision);
  const phases = known.get(templates) ?? phasesOf(templates);
  known.set(templates, phases);
  const phase = phases.get(key);
  if (phase === undefined) return undefined;
  const state = { index, rights, now, assume: { atPin: true, ungated: true } };
  const unwell = index.memo(`phase ${source.id} ${cluster.uid} ${revision}`, () =>
    [...phases].find(([other]) => new ObjectStatus(state, other, cluster).problemFor(source.id)),
  );
  return unwell && unwell[1] < phase
    ? {
        reason: 'WaitingForPhase',
        message: `it waits for ${describeKey(unwell[0])}, of phase ${unwell[1]}, to be healthy`,
      }
    : undefined;
}
