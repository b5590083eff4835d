import type { HubState } from '@umbra/access';
import { ANNOTATION, describeKey, type ObjectKey, type Override } from '@umbra/api';
import { feedKeyOf, maskSpec, targets, type IndexedCluster } from '@umbra/delivery';
import { forbidden, jsonEqual, valueAt, withValueAt, type KubeObject, type User } from '@umbra/kube';
import { isHiddenSecret } from '../secret-values.js';

const LAST_APPLIED = ['metadata', 'annotations', ANNOTATION.lastApplied];

/** All who see the mask share one object, so that it is encoded once for them. */
const maskedOverrides = new WeakMap<KubeObject, KubeObject>();

/** The Secret that an override with this spec patches, if the user may not read it wherever that applies. */
function hiddenFeed(state: HubState, user: User, override: Override, spec = override.spec): ObjectKey | undefined {
  const key = feedKeyOf(override, spec);
  const where = (): IndexedCluster[] =>
    [...state.index.clusters.all()].filter((cluster) => targets(override, spec, cluster));
  return isHiddenSecret(state, user, key, where) ? key : undefined;
}

/** The override as kubectl last applied it, with no values, and whether they are hidden. Nothing, if it is unreadable. */
function lastApplied(state: HubState, user: User, override: Override): { isHidden: boolean; text: string } | undefined {
  const text = override.metadata.annotations?.[ANNOTATION.lastApplied];
  if (text === undefined) return undefined;
  try {
    const applied = withValueAt(JSON.parse(text) as Override, LAST_APPLIED, undefined);
    return {
      isHidden: hiddenFeed(state, user, override, { ...applied.spec }) !== undefined,
      text: `${JSON.stringify({ ...applied, spec: maskSpec(applied.spec) })}\n`,
    };
  } catch {
    return undefined;
  }
}

/** An override without the values that it gives to a Secret which the user may not read. */
export function maskOverride(state: HubState, user: User, object: KubeObject): KubeObject {
  const override = object as Override;
  if (hiddenFeed(state, user, override) === undefined) {
    // Only `kubectl apply` rewrites the annotation, so it can outlast a change of feed or of clusters.
    const applied = lastApplied(state, user, override);
    return applied?.isHidden ? withValueAt(object, LAST_APPLIED, applied.text) : object;
  }
  const masked =
    maskedOverrides.get(object) ??
    withValueAt({ ...object, spec: maskSpec(override.spec) }, LAST_APPLIED, lastApplied(state, user, override)?.text);
  maskedOverrides.set(object, masked);
  return masked;
}

/**
 * Refuses an override of a Secret that the user may not read. Whether a patch fails, as a `test` can, and whether it
 * changes anything both show in a Delivery, so its author could try guesses at the Secret's values.
 */
export function refuseIfHidden(state: HubState, user: User, override: KubeObject): undefined {
  const key = hiddenFeed(state, user, override as Override);
  if (key !== undefined)
    throw forbidden(
      `no Grant lets ${user.name} read ${describeKey(key)} wherever this override applies, which writing its spec needs`,
    );
}

/**
 * Puts the values back into what a user has made of a masked override. Its spec is compared with the masked one, never
 * with the stored one, so that a right guess at a value is refused just as a wrong one is.
 */
export function unmaskOverride(state: HubState, user: User, proposed: KubeObject, stored: KubeObject): KubeObject {
  const masked = maskOverride(state, user, stored);
  const isUntouched = (path: string[]): boolean => jsonEqual(valueAt(proposed, path), valueAt(masked, path));
  if (!isUntouched(['spec'])) refuseIfHidden(state, user, stored);
  return [['spec'], LAST_APPLIED]
    .filter(isUntouched)
    .reduce((override, path) => withValueAt(override, path, valueAt(stored, path)), proposed);
}
