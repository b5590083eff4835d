import { digestOf, type ObjectKey, type PlannedChange, type PlanStatus } from '@umbra/api';
import type { User } from '@umbra/kube';
import { reportOf } from '../orders/outcome.js';
import { rulingOn } from '../orders/ruling.js';
import type { ReadRights } from '../rights.js';
import type { DeliveryState } from '../state.js';
import { changeOf, type Shift } from './change.js';
import { maskedPair } from './masking.js';
import { project, type PlannedWrite } from './project.js';
import { describeWaiting, waitingOverrides } from './waiting-overrides.js';
import { concealer } from './concealing.js';

const AT_REST = { resumed: true, rolledOut: true };

export type ShiftOptions = {
  readRights: ReadRights;
  /** Starts from the Revision that each cluster is at, rather than from where the waves would take it. */
  fromPins?: boolean;
  /** Ends with one wave at this Revision, rather than with every wave at the latest. */
  promoted?: NonNullable<DeliveryState['assume']>['promoted'];
};

/** How the rulings would change if the writes were made, once every wave and pause had ended. */
export function shiftsOf(live: DeliveryState, writes: readonly PlannedWrite[], options: ShiftOptions): Shift[] {
  const { state, touched } = project(live, writes, options.readRights);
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
  return [...touched.keys()].flatMap((uid) => {
    const [cluster, later] = [live.index.clusters.get(uid), state.index.clusters.get(uid)];
    if (!cluster || !later) return [];
    return [...touched.get(uid)]
      .filter((key) => !isRun(key))
      .sort()
      .map((key): Shift => {
        const will = rulingOn(after, key, later).ruling;
        const wait = rulingOn(state, key, later).ruling?.wait;
        const waiting =
          will?.action === 'apply' && !will.wait ? waitingOverrides(state.index, key, will.variation) : [];
        const override = waiting.find(({ object }) => written.has(object.metadata.uid));
        const report = reportOf(live.index, key, cluster)?.value;
        return {
          key,
          cluster,
          was: rulingOn(before, key, cluster).ruling,
          will,
          running: report?.uid !== undefined && report.state !== 'Conflict' ? report.digest : undefined,
          wait:
            wait?.reason === 'Pending' ||
            wait?.reason === 'RolledBack' ||
            (promoted && wait?.reason === 'WaitingForWave')
              ? undefined
              : wait,
          waitingOverride: override && describeWaiting(override),
          conceal: (object, user) => concealer(state, key, user)(concealer(live, key, user)(object)),
        };
      });
  });
}

/** What each cluster would see, as far as `user` may know. Alike clusters are grouped. */
export function planOf(
  { rights }: DeliveryState,
  shifts: readonly Shift[],
  user: User,
  rendered?: ReadonlyMap<Shift, PlannedChange[]>,
): PlanStatus {
  const byCluster = new Map<string, PlannedChange[]>();
  for (const shift of shifts) {
    const { key, cluster } = shift;
    const change = changeOf(shift);
    if (!change || !(rights.mayRead(user, key) || rights.mayRead(user, key, cluster))) continue;
    const [before, after] = maskedPair(shift.conceal(change.before, user), shift.conceal(change.after, user));
    const changes = byCluster.get(cluster.name) ?? [];
    byCluster.set(cluster.name, changes);
    if (rights.mayRead(user, key, cluster)) changes.push({ ...change, before, after }, ...(rendered?.get(shift) ?? []));
    else changes.push({ object: key, action: change.action, note: 'the detail needs a Grant for the cluster' });
  }
  const groups = new Map<string, PlanStatus['groups'][number]>();
  for (const [name, changes] of [...byCluster].sort(([a], [b]) => (a < b ? -1 : 1))) {
    const digest = digestOf(JSON.stringify(changes));
    const group = groups.get(digest) ?? { changes, clusters: [] };
    group.clusters.push(name);
    groups.set(digest, group);
  }
  return { groups: [...groups.values()] };
}

/** Why a user could not make every one of these changes themselves. */
export function shiftDenial({ rights }: DeliveryState, shifts: readonly Shift[], user: User): string | undefined {
  for (const shift of shifts) {
    const { action, after } = changeOf(shift) ?? {};
    const denial = after
      ? rights.clearance([user], after, shift.cluster).denial
      : action && shift.will?.action === 'remove' && rights.denial(user, 'delete', shift.key, shift.cluster);
    if (denial) return denial;
  }
  return undefined;
}
