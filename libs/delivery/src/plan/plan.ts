import { digestOf, type ObjectKey, type PlannedChange, type PlanStatus } from '@umbra/api';
import type { Json, Steps, User } from '@umbra/kube';
import { reportOf } from '../orders/outcome.js';
import { rulingOn } from '../orders/ruling.js';
import type { DeliveryState } from '../state.js';
import { changeOf, type Shift } from './change.js';
import { maskedPair } from './masking.js';
import { project, type PlannedWrite } from './project.js';
import { describeWaiting, waitingOverrides } from './waiting-overrides.js';
import { concealerOf, secretsBehind } from './concealing.js';

const AT_REST = { resumed: true, rolledOut: true };

export type ShiftOptions = {
  /** Starts from the Revision that each cluster is at, rather than from where the waves would take it. */
  fromPins?: boolean;
  /** Ends with one wave at this Revision, rather than with every wave at the latest. */
  promoted?: NonNullable<DeliveryState['assume']>['promoted'];
};

/** How the rulings would change if the writes were made, once every wave and pause had ended. */
export function* shiftsOf(
  live: DeliveryState,
  writes: readonly PlannedWrite[],
  options: ShiftOptions = {},
): Steps<Shift[]> {
  const { state, touched } = yield* project(live, writes);
  const before = { ...live, assume: { resumed: true, rolledOut: !options.fromPins } };
  const { promoted } = options;
  const after = { ...state, assume: promoted ? { resumed: true, promoted } : AT_REST };
  // The run of a check is no change, and what a chart would render is not known here.
  const isRun = (key: ObjectKey): boolean =>
    [live, state].some(({ index }) =>
      [...index.ledgers.holding(key)].some((id) => {
        const { run, isRendered } = index.ledgers.entries(id).get(key) ?? {};
        return run ?? isRendered;
      }),
    );
  const written = new Set(writes.map(({ record }) => record.object.metadata.uid));
  const shifts: Shift[] = [];
  for (const uid of touched.keys()) {
    for (const key of [...touched.get(uid)].sort()) {
      yield;
      const [cluster, later] = [live.index.clusters.get(uid), state.index.clusters.get(uid)];
      if (!cluster || !later || isRun(key)) continue;
      // They are taken with the rulings, since a Secret can change before the reply is made.
      const secrets = [...secretsBehind(live, key), ...secretsBehind(state, key)];
      const will = rulingOn(after, key, later).ruling;
      const wait = rulingOn(state, key, later).ruling?.wait;
      const waiting = will?.action === 'apply' && !will.wait ? waitingOverrides(state.index, key, will.variation) : [];
      const override = waiting.find(({ object }) => written.has(object.metadata.uid));
      const report = reportOf(live.index, key, cluster)?.value;
      shifts.push({
        key,
        cluster,
        was: rulingOn(before, key, cluster).ruling,
        will,
        running: report?.uid !== undefined && report.state !== 'Conflict' ? report.digest : undefined,
        wait:
          wait?.reason === 'Pending' || wait?.reason === 'RolledBack' || (promoted && wait?.reason === 'WaitingForWave')
            ? undefined
            : wait,
        waitingOverride: override && describeWaiting(override),
        conceal: (object, user) => concealerOf([live.rights, state.rights], secrets, user)(object),
      });
    }
  }
  return shifts;
}

/** What each cluster would see, as far as `user` may know. Alike clusters are grouped. */
export function* planOf(
  { rights }: DeliveryState,
  shifts: readonly Shift[],
  user: User,
  rendered?: ReadonlyMap<Shift, PlannedChange[]>,
): Steps<PlanStatus> {
  const byCluster = new Map<string, PlannedChange[]>();
  for (const shift of shifts) {
    yield;
    const { key, cluster } = shift;
    const change = changeOf(shift);
    if (!change || !(rights.mayRead(user, key) || rights.mayRead(user, key, cluster))) continue;
    const [before, after] = maskedPair(shift.conceal(change.before, user), shift.conceal(change.after, user));
    const changes = byCluster.get(cluster.name) ?? [];
    byCluster.set(cluster.name, changes);
    if (rights.mayRead(user, key, cluster)) changes.push({ ...change, before, after }, ...(rendered?.get(shift) ?? []));
    else changes.push({ object: key, action: change.action, note: 'the detail needs a Grant for the cluster' });
  }
  // Most clusters get the very same objects, so each is spelt out once.
  const names = new Map<Json | undefined, string>();
  const nameOf = (object: Json | undefined): string => {
    const name = names.get(object) ?? digestOf(JSON.stringify(object ?? null));
    names.set(object, name);
    return name;
  };
  const groups = new Map<string, PlanStatus['groups'][number]>();
  for (const [name, changes] of [...byCluster].sort(([a], [b]) => (a < b ? -1 : 1))) {
    const parts = [];
    for (const { before, after, ...rest } of changes) {
      yield;
      parts.push([rest, nameOf(before), nameOf(after)]);
    }
    const digest = digestOf(JSON.stringify(parts));
    const group = groups.get(digest) ?? { changes, clusters: [] };
    group.clusters.push(name);
    groups.set(digest, group);
  }
  return { groups: [...groups.values()] };
}

/** Why a user could not make every one of these changes themselves. */
export function* shiftDenial(
  { rights }: DeliveryState,
  shifts: readonly Shift[],
  user: User,
): Steps<string | undefined> {
  for (const shift of shifts) {
    yield;
    const { action, after } = changeOf(shift) ?? {};
    const denial = after
      ? rights.clearance([user], after, shift.cluster).denial
      : action && shift.will?.action === 'remove' && rights.denial(user, 'delete', shift.key, shift.cluster);
    if (denial) return denial;
  }
  return undefined;
}
