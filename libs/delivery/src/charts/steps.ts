import { parseKey, type ObjectKey } from '@umbra/api';
import type { Operation, Release, RenderedObject } from './records.js';

/** The steps of an operation, each of which is entered once the one before is done. */
export type Step =
  | { do: 'definitions' | 'objects' | 'prune' | 'wait' | 'remove' }
  | { do: 'hook'; event: string; object: RenderedObject }
  /** Deletes the hooks of an event that ask for it once all have succeeded. */
  | { do: 'clean up'; event: string };

const nameOf = (key: ObjectKey): string => parseKey(key).name;

/** As Helm runs them: by weight, and then by name. */
export function hooksFor(objects: readonly RenderedObject[], event: string): RenderedObject[] {
  return objects
    .filter(({ hook }) => hook?.events.includes(event))
    .sort(
      (a, b) =>
        (a.hook?.weight ?? 0) - (b.hook?.weight ?? 0) ||
        Number(nameOf(a.key) > nameOf(b.key)) - Number(nameOf(a.key) < nameOf(b.key)),
    );
}

export function stepsOf(
  type: Operation['type'],
  objects: readonly RenderedObject[],
  options: Release['options'],
): Step[] {
  const hooks = (event: string): Step[] => {
    const found = options.hooks ? hooksFor(objects, event) : [];
    return found.length > 0
      ? [...found.map((object): Step => ({ do: 'hook', event, object })), { do: 'clean up', event }]
      : [];
  };
  const [before, after] = [hooks(`pre-${type}`), hooks(`post-${type}`)];
  if (type === 'delete') return [...before, { do: 'remove' }, ...after];
  const waits: Step[] = options.wait && after.length > 0 ? [{ do: 'wait' }] : [];
  return [{ do: 'definitions' }, ...before, { do: 'objects' }, { do: 'prune' }, ...waits, ...after];
}
