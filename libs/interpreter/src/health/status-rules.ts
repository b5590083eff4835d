import { isJsonObject, type Json, type JsonObject, type KubeObject } from '@umbra/kube';
import { textAt, textsAt, valuesAt } from '../read.js';
import { atRest, explanationOf, failed, HEALTHY, NOT_OBSERVED, progressing, type Health } from './health.js';

/** Matches a condition of this type and status, unless it is about an older generation. */
type ConditionTest = {
  condition: string;
  is: 'True' | 'False';
  /** Only with one of these reasons. */
  reasons?: string[];
  /** Not with any of these reasons. */
  except?: string[];
  /** The path of what holds the conditions, if they are not the object's own. */
  under?: string;
};

/** Matches a field or an annotation that has one of these values, or any value if none is listed. */
type ValueTest = ({ field: string } | { annotation: string }) & {
  is?: Json[];
  /** The reason of the failure, in a test for one. */
  reason?: string;
};

export type Test = ConditionTest | ValueTest;

/** A condition that must be True, or a field that must have a value. `otherwise` stands in for an absent condition. */
type Need = { condition: string; otherwise?: string } | { field: string; is: Json };

/** How to read the status of one kind, as data. The parts are tried in this order, and the first match decides. */
export type StatusRules = {
  /** Its controller has been told not to look at it, so it is at rest whatever its status says. */
  suspended?: Test[];
  failed?: Test[];
  atRest?: Test[];
  progressing?: Test[];
  /** It is healthy once all of these are met, and progressing until then. */
  needs: Need[];
  /** The fields that explain a verdict which a field gave. A condition explains itself. */
  messages?: string[];
  /** What holds its conditions, if not its status. Each must meet the needs. */
  holders?(live: KubeObject): (Json | undefined)[];
};

export type RulesByKind = Record<string, StatusRules>;

/** The same rules for several kinds of one API group. */
export function forKinds(group: string, kinds: string[], rules: StatusRules): RulesByKind {
  return Object.fromEntries(kinds.map((kind) => [`${kind}.${group}`, rules]));
}

type Match = { reason: string | undefined; cause: string | undefined };

export function isStale(condition: JsonObject | undefined, live: KubeObject): boolean {
  const observed = condition?.observedGeneration;
  // Some controllers write a zero for a generation that they do not track.
  return typeof observed === 'number' && observed > 0 && observed < (live.metadata.generation ?? 0);
}

function conditionIn(holder: Json | undefined, type: string | undefined): JsonObject | undefined {
  return valuesAt(holder, 'conditions.*')
    .filter(isJsonObject)
    .find((condition) => type !== undefined && condition.type === type);
}

const holdersOf = (rules: StatusRules, live: KubeObject): (Json | undefined)[] =>
  rules.holders?.(live) ?? [live.status];

function messageOf({ messages = [] }: StatusRules, live: KubeObject): string | undefined {
  return messages.flatMap((path) => textsAt(live, path)).join(': ') || undefined;
}

function matchCondition(test: ConditionTest, rules: StatusRules, live: KubeObject): Match | undefined {
  for (const holder of test.under ? valuesAt(live, test.under) : holdersOf(rules, live)) {
    const condition = conditionIn(holder, test.condition);
    if (condition?.status !== test.is || isStale(condition, live)) continue;
    const reason = textAt(condition, 'reason');
    if (test.reasons?.includes(reason ?? '') === false || test.except?.includes(reason ?? '')) continue;
    return { reason, cause: explanationOf(condition) };
  }
  return undefined;
}

function match(test: Test, rules: StatusRules, live: KubeObject): Match | undefined {
  if ('condition' in test) return matchCondition(test, rules, live);
  const values =
    'annotation' in test ? [live.metadata.annotations?.[test.annotation] ?? []].flat() : valuesAt(live, test.field);
  const matches = values.some((value) => test.is?.includes(value) ?? true);
  return matches ? { reason: test.reason, cause: messageOf(rules, live) } : undefined;
}

function firstMatch(tests: Test[] | undefined, rules: StatusRules, live: KubeObject): Match | undefined {
  return tests?.map((test) => match(test, rules, live)).find(Boolean);
}

function unmet(need: Need, rules: StatusRules, live: KubeObject): Health | undefined {
  if ('field' in need)
    return valuesAt(live, need.field).includes(need.is) ? undefined : progressing('NotReady', messageOf(rules, live));
  for (const holder of holdersOf(rules, live)) {
    const condition = conditionIn(holder, need.condition) ?? conditionIn(holder, need.otherwise);
    const reason = `Not${need.condition}`;
    if (!condition) return progressing(reason, `no controller has set its ${need.condition} condition`);
    if (isStale(condition, live)) return NOT_OBSERVED;
    if (condition.status !== 'True') return progressing(reason, explanationOf(condition));
  }
  return undefined;
}

export function isSuspended(rules: StatusRules | undefined, live: KubeObject): boolean {
  return rules !== undefined && firstMatch(rules.suspended, rules, live) !== undefined;
}

/** The health of an object that is not suspended. */
export function healthByRules(rules: StatusRules, live: KubeObject): Health {
  const failure = firstMatch(rules.failed, rules, live);
  if (failure) return failed(failure.reason, failure.cause);
  if (firstMatch(rules.atRest, rules, live)) return atRest('Idle');
  const work = firstMatch(rules.progressing, rules, live);
  if (work) return progressing('NotReady', work.cause);
  return rules.needs.map((need) => unmet(need, rules, live)).find(Boolean) ?? HEALTHY;
}
