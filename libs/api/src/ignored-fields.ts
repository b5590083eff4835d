import type { KubeObject } from '@umbra/kube';
import { ANNOTATION } from './names.js';

const MAX_POINTERS = 50;
const MAX_STEPS = 30;

/**
 * The steps of each JSON pointer in an object's `umbra.dev/ignore-fields`. Commas or white space separate the pointers,
 * or they are a JSON list. Throws if one is malformed.
 */
export function ignoredFields({ metadata }: KubeObject): string[][] {
  const text = metadata.annotations?.[ANNOTATION.ignoreFields]?.trim() ?? '';
  const pointers = text.startsWith('[') ? parseList(text) : text.split(/[,\n]|\s(?=\/)/).map((each) => each.trim());
  const paths = pointers.filter((pointer) => pointer !== '').map(stepsOf);
  if (paths.length > MAX_POINTERS) throw new Error(`it may list at most ${MAX_POINTERS} JSON pointers`);
  return paths;
}

function parseList(text: string): string[] {
  try {
    const list = JSON.parse(text) as unknown[];
    if (list.every((item) => typeof item === 'string')) return list;
  } catch {
    // The same advice serves for both faults.
  }
  throw new Error('it must be JSON pointers with commas between them, or a JSON list of them');
}

function stepsOf(pointer: string): string[] {
  const [before, ...steps] = pointer.split('/');
  if (before !== '' || steps.includes('') || steps.length > MAX_STEPS || /~(?![01])/.test(pointer))
    throw new Error(
      `${JSON.stringify(pointer.slice(0, 100))} is not a JSON pointer of up to ${MAX_STEPS} steps, such as /spec/replicas`,
    );
  return steps.map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
}
