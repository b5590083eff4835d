import { parseKey, type ObjectKey } from '@umbra/api';
import { stageOf } from '@umbra/interpreter';

/** How long objects wait for an earlier one while nothing before them moves. */
export const PRECEDENCE_MS = 30_000;

const DEFINITION = 'CustomResourceDefinition.apiextensions.k8s.io';

/** Objects that are yet to be applied, and when one of them last came or went. */
type Backlog = { keys: Set<ObjectKey>; movedAt: number };

/** The backlogs that an object is in: its stage in its group, and whatever it provides to every group. */
function providedBy(key: ObjectKey, group: string): string[] {
  const { groupKind, name } = parseKey(key);
  const own = `stage ${stageOf(key)} ${group}`;
  if (groupKind === 'Namespace') return [own, `namespace ${name}`];
  return groupKind === DEFINITION ? [own, `api ${name.slice(name.indexOf('.') + 1)}`] : [own];
}

function neededBy(key: ObjectKey, group: string): string[] {
  const { namespace, group: apiGroup, groupKind } = parseKey(key);
  const earlier = Array.from({ length: stageOf(key) }, (_, stage) => `stage ${stage} ${group}`);
  return [`namespace ${namespace}`, ...(groupKind === DEFINITION ? [] : [`api ${apiGroup}`]), ...earlier];
}

/** Says what must be applied before an object: its Namespace, its CRD, and the earlier stages of its own group. */
export class Precedence {
  readonly #backlogs = new Map<string, Backlog>();
  readonly #groups = new Map<ObjectKey, string>();

  /** An order has come. */
  expect(key: ObjectKey, group: string, now: number): void {
    this.settle(key, now);
    this.#groups.set(key, group);
    for (const id of providedBy(key, group))
      this.#backlogs.set(id, { keys: (this.#backlogs.get(id)?.keys ?? new Set<ObjectKey>()).add(key), movedAt: now });
  }

  /** It was applied, refused or called off. */
  settle(key: ObjectKey, now: number): void {
    const group = this.#groups.get(key);
    if (group === undefined) return;
    this.#groups.delete(key);
    for (const id of providedBy(key, group)) {
      const backlog = this.#backlogs.get(id);
      if (backlog?.keys.delete(key)) backlog.movedAt = now;
      if (backlog?.keys.size === 0) this.#backlogs.delete(id);
    }
  }

  /** An object that this one waits for, and for how long nothing has moved there. */
  blockerOf(key: ObjectKey, group: string, now: number): { key: ObjectKey; stillMs: number } | undefined {
    for (const id of neededBy(key, group)) {
      const { keys: [first] = [], movedAt = now } = this.#backlogs.get(id) ?? {};
      if (first !== undefined && now - movedAt < PRECEDENCE_MS) return { key: first, stillMs: now - movedAt };
    }
    return undefined;
  }
}
