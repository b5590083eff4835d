import { ANNOTATION, ignoredFields } from '@umbra/api';
import type { Write } from '@umbra/apiserver';
import { repeatsIn } from '@umbra/interpreter';
import { invalidValue, messageOf } from '@umbra/kube';
import { refuseIfAny } from '../admission.js';

/** An earlier release stored any value, so only one that is new is checked. */
export function checkIgnoredFields(write: Write): undefined {
  const [text, before] = [write.object, write.previous?.object].map(
    (object) => object?.metadata.annotations?.[ANNOTATION.ignoreFields],
  );
  try {
    if (text !== before) ignoredFields(write.object);
  } catch (error) {
    refuseIfAny(write, [invalidValue(`metadata.annotations[${ANNOTATION.ignoreFields}]`, text, messageOf(error))]);
  }
}

/** A cluster warns of these too, but only the agent would hear it. */
export function warnOfRepeats(write: Write): undefined {
  for (const { path, key } of repeatsIn(write.object))
    write.warn(
      `${path.replaceAll('.*', '[*]')} has more than one item for ${key.slice(0, 100)}; clusters get them all`,
    );
}
