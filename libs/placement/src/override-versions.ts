import type { ObjectKey, OverrideSpec } from '@umbra/api';
import type { User } from '@umbra/kube';

/** One state of an override, and when it was written. */
export type OverrideVersion = {
  at: number;
  spec: OverrideSpec;
  writer: User;
  /** Once its `valueFrom`s have been given their values: the Secrets that those came from, and a name for each value. */
  secrets?: { key: ObjectKey; writer: User; digest: string }[];
};

const MAX_VERSIONS = 10;

/** The version in effect for a delivery that last changed at `changedAt`. `versions` are oldest first. */
export function versionInEffect(versions: readonly OverrideVersion[], changedAt: number): OverrideVersion | undefined {
  return versions.findLast(({ at, spec }) => spec.overridePolicy === 'ApplyNow' || at <= changedAt);
}

/** Drops the versions that no cluster can still be on. Past the limit, the oldest of the pending ones go first. */
export function pruneVersions(versions: readonly OverrideVersion[], templateChangedAt: number): OverrideVersion[] {
  const inEffect = versionInEffect(versions, templateChangedAt);
  const [oldest, ...later] = versions.slice(inEffect ? versions.indexOf(inEffect) : 0);
  return oldest ? [oldest, ...later.slice(1 - MAX_VERSIONS)] : [];
}
