// Sets of field paths, kept in the FieldsV1 form in which they are stored, so that nothing is converted on a write.

/** A tree of path steps. A node is itself in the set if it has no children, or has the child `.`. */
export type FieldTree = { [step: string]: FieldTree };

/** `undefined` is the empty set. */
export type FieldSet = FieldTree | undefined;

const SELF = '.';

/** A node with no children. Trees are never changed in place, so all can share it. */
export const LEAF: FieldTree = Object.freeze({});

/** The children of a node that is being made. */
export type Children = [step: string, child: FieldTree][];

export function isMember(set: FieldSet): boolean {
  return set !== undefined && (SELF in set || Object.keys(set).length === 0);
}

export function fieldNode(member: boolean, children: Children): FieldSet {
  if (children.length === 0) return member ? LEAF : undefined;
  const node: FieldTree = member ? { [SELF]: LEAF } : {};
  for (const [step, child] of children) node[step] = child;
  return node;
}

type Operation = (a: FieldSet, b: FieldSet) => FieldSet;

/** Gives `a` itself if the result is equal to it. Listing a wide node's steps is dear, so each is listed at most once. */
function combine(a: FieldTree, b: FieldTree, operate: Operation, keeps: (a: boolean, b: boolean) => boolean): FieldSet {
  const steps = Object.keys(a);
  const added = operate === union ? Object.keys(b) : undefined;
  const wasMember = steps.length === 0 || SELF in a;
  // Where `b` makes no difference to the answer, it is not asked.
  const member =
    keeps(wasMember, true) === keeps(wasMember, false)
      ? keeps(wasMember, true)
      : keeps(wasMember, added ? added.length === 0 || SELF in b : isMember(b));
  const children: Children = [];
  let isSame = member === wasMember;
  for (const step of steps) {
    if (step === SELF) continue;
    const before = a[step];
    const child = operate(before, b[step]);
    if (child) children.push([step, child]);
    isSame &&= child === before;
  }
  for (const step of added ?? []) {
    const child = step === SELF || step in a ? undefined : b[step];
    if (child) children.push([step, child]);
    isSame &&= !child;
  }
  return isSame ? a : fieldNode(member, children);
}

const inEither = (a: boolean, b: boolean): boolean => a || b;
const inFirstOnly = (a: boolean, b: boolean): boolean => a && !b;
const inBoth = (a: boolean, b: boolean): boolean => a && b;

export function union(a: FieldSet, b: FieldSet): FieldSet {
  return a && b && a !== b ? combine(a, b, union, inEither) : (a ?? b);
}

export function difference(a: FieldSet, b: FieldSet): FieldSet {
  if (a === b) return undefined;
  return a && b ? combine(a, b, difference, inFirstOnly) : a;
}

export function intersection(a: FieldSet, b: FieldSet): FieldSet {
  return a === b ? a : a && b && combine(a, b, intersection, inBoth);
}

/** Whether a caller's `fieldsV1` is a tree of well-formed steps. */
export function isFieldTree(value: unknown): value is FieldTree {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return false;
  const node = value as Record<string, unknown>;
  return Object.keys(node).every((step) => /^(\.$|[fi]:|k:\{.*\}$|v:.)/s.test(step) && isFieldTree(node[step]));
}

function formatStep(step: string): string {
  const text = step.slice(2);
  if (step.startsWith('f:')) return `.${text}`;
  if (step.startsWith('k:')) return `[${text.slice(1, -1).replace(/(^|,)"([^"]*)":/g, '$1$2=')}]`;
  return step.startsWith('v:') ? `[=${text}]` : `[${text}]`;
}

/** Each path as a conflict names it, such as `.spec.containers[name="web"].image`, in order. */
export function* formatPaths(set: FieldSet, prefix = ''): Generator<string> {
  if (isMember(set)) yield prefix;
  for (const step of Object.keys(set ?? {}).sort())
    if (step !== SELF) yield* formatPaths(set?.[step], prefix + formatStep(step));
}

export function countPaths(set: FieldSet): number {
  if (!set) return 0;
  const steps = Object.keys(set);
  return steps.length === 0 ? 1 : steps.reduce((count, step) => count + countPaths(set[step]), 0);
}
