// What a template's annotations say about how it is delivered.
import { ANNOTATION, type ObjectKey } from '@umbra/api';
import type { KubeObject } from '@umbra/kube';

/** Nothing, unless the annotation is a whole number. */
export function phaseOf({ metadata }: KubeObject): number | undefined {
  const text = metadata.annotations?.[ANNOTATION.phase];
  return text !== undefined && /^-?\d{1,6}$/.test(text) ? Number(text) : undefined;
}

export const restartsOnChange = ({ metadata }: KubeObject): boolean =>
  metadata.annotations?.[ANNOTATION.restartOnChange] === 'true';

/** Whether a change to it can restart a workload. */
export const isConfiguration = (key: ObjectKey): boolean => key.startsWith('ConfigMap/') || key.startsWith('Secret/');
