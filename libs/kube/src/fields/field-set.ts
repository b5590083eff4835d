// Sets of field paths, kept in the FieldsV1 form in which they are stored, so that nothing is converted on a write.

/** A tree of path steps. A node is itself in the set if it has no children, or has the child `.`. */
export type FieldTree = { [step: string]: FieldTree };

/** `undefined` is the empty set. */
export type FieldSet = FieldTree | undefined;

const SELF = '.';

function hasChildren(tree: FieldTree): boolean {
  for (const step in tree) if (step !== SELF) return true;
  return false;
}

export function isMember(set: FieldSet): boolean {
  return set !== undefined && (SELF in set || !hasChildren(set));
}

export function fieldNode(member: boolean, children: FieldTree): FieldSet {
  if (!hasChildren(children)) return member ? {} : undefined;
  return member ? { [SELF]: {}, ...children } : children;
}

function combine(
  a: FieldTree,
  b: FieldTree,
  member: boolean,
  operate: (a: FieldSet, b: FieldSet) => FieldSet,
): FieldSet {
  const children: FieldTree = {};
  for (const step in operate === union ? { ...a, ...b } : a) {
    const child = step === SELF ? undefined : operate(a[step], b[step]);
    if (child) children[step] = child;
  }
  return fieldNode(member, children);
}

export function union(a: FieldSet, b: FieldSet): FieldSet {
  return a && b ? combine(a, b, isMember(a) || isMember(b), union) : (a ?? b);
}

export function difference(a: FieldSet, b: FieldSet): FieldSet {
  return a && b ? combine(a, b, isMember(a) && !isMember(b), difference) : a;
}

export function intersection(a: FieldSet, b: FieldSet): FieldSet {
  return a && b && combine(a, b, isMember(a) && isMember(b), intersection);
}

/** Whether a caller's `fieldsV1` is a tree of well-formed steps. */
export function isFieldTree(value: unknown): value is FieldTree {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return false;
  return Object.entries(value).every(([step, child]) => /^(\.$|[fi]:|k:\{.*\}$|v:.)/s.test(step) && isFieldTree(child));
}

function formatStep(step: string): string {
  const text = step.slice(2);
  if (step.startsWith('f:')) return `.${text}`;
  if (step.startsWith('k:')) return `[${text.slice(1, -1).replace(/(^|,)"([^"]*)":/g, '$1$2=')}]`;
  return step.startsWith('v:') ? `[=${text}]` : `[${text}]`;
}

/** Each path as a conflict names it, such as `.spec.containers[name="web"].image`. */
export function formatPaths(set: FieldSet, prefix = ''): string[] {
  const below = Object.entries(set ?? {})
    .filter(([step]) => step !== SELF)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .flatMap(([step, child]) => formatPaths(child, prefix + formatStep(step)));
  return isMember(set) ? [prefix, ...below] : below;
}
