import { isJsonObject, valueAt, type Json } from './object.js';

type Step = (value: Json) => (Json | undefined)[];

const NAME = /^\.((?:\\.|[^.[\\])+)|^\.?\[(?:'([^']*)'|"([^"]*)")\]/;
const INDEX = /^\.?\[(-?\d+|\*)\]/;
const FILTER = /^\.?\[\?\(\s*@((?:\.[\w-]+)+)\s*(?:(==|!=)\s*(?:'([^']*)'|"([^"]*)"|([\w.-]+))\s*)?\)\]/;

const children = (value: Json): (Json | undefined)[] =>
  Array.isArray(value) ? value : isJsonObject(value) ? Object.values(value) : [];

function readStep(text: string): { step: Step; length: number } | undefined {
  let match = NAME.exec(text);
  if (match) {
    const name = match[1]?.replace(/\\(.)/g, '$1') ?? match[2] ?? match[3] ?? '';
    return { step: name === '*' ? children : (value) => [valueAt(value, [name])], length: match[0].length };
  }
  if ((match = INDEX.exec(text))) {
    const index = Number(match[1]);
    const step: Step = (value) => (Array.isArray(value) ? [value.at(index)] : []);
    return { step: match[1] === '*' ? children : step, length: match[0].length };
  }
  if (!(match = FILTER.exec(text))) return undefined;
  const [whole, path = '', operator, ...literals] = match;
  const expected = literals.find((literal) => literal !== undefined);
  const passes = (item: Json | undefined): boolean => {
    const found = valueAt(item, path.slice(1).split('.'));
    if (found === undefined || operator === undefined) return found !== undefined;
    return (typeof found !== 'object' && String(found) === expected) === (operator === '==');
  };
  return { step: (value) => children(value).filter(passes), length: whole.length };
}

/**
 * The JSONPath of printer columns: fields, indices, `*`, and filters such as `[?(@.type=="Ready")]`. The result finds
 * a path's first match. A path in any other form finds nothing.
 */
export function compileJsonPath(path: string): (root: Json) => Json | undefined {
  const steps: Step[] = [];
  for (let rest = path; rest !== '';) {
    const read = readStep(rest);
    if (!read) return () => undefined;
    steps.push(read.step);
    rest = rest.slice(read.length);
  }
  return (root) => steps.reduce((found, step) => found.flatMap(step).filter((value) => value !== undefined), [root])[0];
}
