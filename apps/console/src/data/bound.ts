import { ANNOTATION, LABEL, parseBoundName } from '@umbra/api';
import { arrayOrEmpty, valueAt, type Json, type KubeObject } from '@umbra/kube';
import { boundReadiness } from '@umbra/overview';
import { standingOf, type Standing } from './standing.js';

/** The text at a dotted path, if it is text. Clusters may send anything. */
export function textAt(root: Json | undefined, path: string): string | undefined {
  const value = valueAt(root, path.split('.'));
  return typeof value === 'string' ? value : undefined;
}

/** Of a report, a bound resource or a live object. */
export const clusterOf = ({ metadata }: KubeObject): string => metadata.labels?.[LABEL.cluster] ?? '';
export const realNameOf = ({ metadata: { name } }: KubeObject): string => parseBoundName(name)?.name ?? name;

export function boundStanding(object: KubeObject): Standing {
  const { health = 'Present', message } = boundReadiness(object);
  if (object.metadata.annotations?.[ANNOTATION.staleSince])
    return { tone: 'offline', label: `Was ${standingOf(health).label.toLowerCase()}`, cause: message };
  if (object.metadata.deletionTimestamp) return standingOf('Terminating');
  // A pod's phase hides a container that cannot start.
  const containers = ['initContainerStatuses', 'containerStatuses'].flatMap((field) =>
    arrayOrEmpty(valueAt(object, ['status', field])),
  );
  const waiting = containers.map((status) => valueAt(status, ['state', 'waiting'])).find(Boolean);
  return standingOf(textAt(waiting, 'reason') ?? health, textAt(waiting, 'message'));
}
