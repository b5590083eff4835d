export { aggregateStatus, fleetTotals, isReflected, reflect, sampleOf, withTransitionTimes } from './aggregate.js';
export { stageOf, traitsOf } from './families/index.js';
export { column, textColumn, wide } from './fleet-terms.js';
export { Interpreters, isObserved, leadsTo } from './interpreters.js';
export { amountOf, CONTAINER_LISTS, podRequests } from './pod-spec.js';
export { conditionOf, holds, numberAt, textAt, textsAt, valuesAt } from './read.js';
export { validateInterpreter } from './rules.js';
export type { Health, Link, Target } from './traits.js';
