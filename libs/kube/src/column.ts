import type { Json, JsonObject, KubeObject } from './object.js';

/** One column of what `kubectl get` prints. A priority above 0 is shown only by `-o wide`. */
export type Column = {
  name: string;
  type: 'string' | 'integer' | 'number' | 'boolean' | 'date';
  description: string;
  priority?: number;
  /** A `date` cell may be an RFC 3339 time, which is printed as an age. */
  cell(object: KubeObject, summary: JsonObject | undefined): Json | undefined;
};

/** A duration as kubectl prints it: two or three significant figures, such as `90s`, `5m30s` or `3d2h`. */
export function formatAge(ms: number): string {
  const seconds = Math.trunc(ms / 1000);
  if (!(seconds >= -1)) return '<invalid>';
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  const days = Math.floor(hours / 24);
  const years = Math.floor(days / 365);
  const rest = (amount: number, unit: string): string => (amount === 0 ? '' : `${amount}${unit}`);
  if (seconds < 120) return `${Math.max(0, seconds)}s`;
  if (minutes < 180) return `${minutes}m${minutes < 10 ? rest(seconds % 60, 's') : ''}`;
  if (hours < 48) return `${hours}h${hours < 8 ? rest(minutes % 60, 'm') : ''}`;
  if (years < 2) return `${days}d${days < 8 ? rest(hours % 24, 'h') : ''}`;
  return `${years}y${years < 8 ? rest(days % 365, 'd') : ''}`;
}

export function ageOf(time: Json | undefined): string {
  return typeof time === 'string' ? formatAge(Date.now() - Date.parse(time)) : '<unknown>';
}

export const ageColumn: Column = {
  name: 'Age',
  type: 'string',
  description: 'The time since the object was created.',
  cell: (object) => ageOf(object.metadata.creationTimestamp),
};
