import { ANNOTATION, ignoredFields, isRecreated, keyOf } from '@umbra/api';
import type { Write } from '@umbra/apiserver';
import { reportKey, targetClusters, type DeliveryIndex, type StoredReport } from '@umbra/delivery';
import { valuesAt } from '@umbra/interpreter';
import { immutableFieldsOf, isJsonObject, jsonEqual, withDefaults, type Json, type KubeObject } from '@umbra/kube';
import { refuseIfAny } from '../admission.js';
import { holdsData } from './delivery-annotations.js';

function detailFor(object: KubeObject): string {
  const detail = 'field is immutable, and a cluster has this object; delete it and create it again';
  return holdsData(object) ? detail : `${detail}, or annotate it ${ANNOTATION.onChange}: Recreate`;
}

/** Whether a live value has all of an ordered one. A cluster adds defaults and labels of its own. */
function includes(live: Json | undefined, ordered: Json | undefined): boolean {
  if (Array.isArray(ordered))
    return (
      Array.isArray(live) && live.length === ordered.length && ordered.every((item, at) => includes(live[at], item))
    );
  if (!isJsonObject(ordered)) return live === ordered || (live === undefined && ordered === false);
  return (
    isJsonObject(live) &&
    Object.entries(ordered).every(([key, member]) => member === undefined || includes(live[key], member))
  );
}

/** The copies of this very template in the clusters that have applied what they were last sent. */
function* liveCopies(index: DeliveryIndex, template: KubeObject): Generator<KubeObject> {
  const key = keyOf(template);
  for (const { uid } of targetClusters(index, key)) {
    const { state, templateUid, object } = index.stored.get<StoredReport>(reportKey(key, uid))?.value ?? {};
    if (state === 'Applied' && templateUid === template.metadata.uid && object)
      yield JSON.parse(object.toString()) as KubeObject;
  }
}

function isLeftToClusters(object: KubeObject, path: string): boolean {
  const steps = path.split('.');
  const overlaps = (pointer: string[]): boolean =>
    pointer.slice(0, steps.length).every((step, at) => step === steps[at] || step === '*' || steps[at] === '*');
  try {
    return ignoredFields(object).some(overlaps);
  } catch {
    // An earlier release stored any value, and agents disregard a malformed one.
    return false;
  }
}

/**
 * Refuses a change that a cluster is sure to refuse: one to an immutable field, which that cluster has as the template
 * had it. Where an override sets the field, or an earlier change is being taken back, the cluster is left to judge.
 */
export function checkImmutableFields(index: DeliveryIndex, write: Write): undefined {
  const { kind, object } = write;
  const stored = write.previous?.object;
  if (!stored || isRecreated(object)) return;
  const differs = (a: KubeObject, b: KubeObject, path: string): boolean =>
    !jsonEqual(valuesAt(a, path), valuesAt(b, path));
  const touched = immutableFieldsOf(kind.groupKind).filter(({ path }) => differs(stored, object, path));
  if (touched.length === 0) return;

  const [before, after] = [withDefaults(stored, kind.schema), withDefaults(object, kind.schema)];
  const changed = touched.filter(
    ({ path, unless }) => differs(before, after, path) && !unless?.(before, after) && !isLeftToClusters(object, path),
  );
  if (changed.length === 0) return;
  for (const live of liveCopies(index, object)) {
    const refused = changed.filter(({ path }) => {
      const authored = valuesAt(stored, path);
      const had = authored.length > 0 ? authored : valuesAt(before, path);
      return includes(valuesAt(live, path), had) && differs(live, after, path);
    });
    const causes = refused.map((field) => field.cause(valuesAt(after, field.path)[0], detailFor(object)));
    refuseIfAny(write, causes);
  }
}
