import type { ObjectKey, PlannedChange } from '@umbra/api';
import { jsonEqual, type Json, type KubeObject, type User } from '@umbra/kube';
import type { IndexedCluster } from '../index/clusters.js';
import { deletes, type Intent, type Wait } from '../orders/outcome.js';

/** The rulings on one object in one cluster, before and after some writes. */
export type Shift = {
  key: ObjectKey;
  cluster: IndexedCluster;
  was: Intent | undefined;
  will: Intent | undefined;
  /** The digest of the version that the cluster has reported, if it has one. */
  running: string | undefined;
  /** What the change would wait for. */
  wait: Wait | undefined;
  /** An override that would be written, and would wait. */
  waitingOverride: string | undefined;
  /** Masks what either version has from Secrets that a user may not read. */
  conceal: <T extends Json | undefined>(value: T, user: User) => T;
};

const contentOf = (intent: Intent | undefined): KubeObject | undefined =>
  intent?.action === 'apply' ? intent.rendered.object : undefined;
function overridesOf(intent: Intent): string[] | undefined {
  const names = intent.action === 'apply' ? intent.variation.overrides.map(({ name }) => name) : [];
  return names.length > 0 ? names : undefined;
}

const compared = new WeakMap<KubeObject, WeakMap<KubeObject, boolean>>();

/** Most clusters ask about the very same two objects. */
function isSame(before: KubeObject | undefined, after: KubeObject): boolean {
  if (!before || before === after) return before === after;
  const known = compared.get(after) ?? new WeakMap<KubeObject, boolean>();
  const same = known.get(before) ?? jsonEqual(before, after);
  compared.set(after, known.set(before, same));
  return same;
}

const isThere = (intent: Intent | undefined): boolean =>
  intent?.action === 'apply' || (intent?.action === 'hold' && intent.say !== 'none');

/** What the cluster would see, with no value masked. */
export function changeOf({
  key,
  was,
  will,
  wait,
  waitingOverride,
  running,
}: Shift): (PlannedChange & { before?: KubeObject; after?: KubeObject }) | undefined {
  const [before, after] = [contentOf(was), contentOf(will)];
  const note = wait?.message;
  if (will?.action !== 'apply' && will?.action !== 'hold') {
    if (!isThere(was)) return undefined;
    return {
      object: key,
      before,
      note,
      action: will?.action === 'remove' && deletes(key, will.onRemove) ? 'Remove' : 'Keep',
    };
  }
  const isRunning = !before && will.action === 'apply' && will.rendered.digest === running;
  if (after && !isRunning && !isSame(before, after))
    return {
      object: key,
      before,
      after,
      note: note ?? waitingOverride,
      overrides: overridesOf(will),
      action: before || running !== undefined ? 'Update' : 'Create',
    };
  const reason = will.wait?.reason ?? 'Pending';
  const isNewlyHeld =
    reason !== 'Pending' &&
    reason !== 'WaitingForWave' &&
    (reason === 'RolledBack' ? !was?.wait : will.wait?.message !== was?.wait?.message);
  if (isNewlyHeld) return { object: key, action: 'Hold', note: will.wait?.message };
  return waitingOverride === undefined ? undefined : { object: key, action: 'Hold', note: waitingOverride };
}
