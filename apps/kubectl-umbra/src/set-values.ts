// Helm's `--set`: NAME=VALUE pairs with commas between, where a name is a path such as `a.b[0].c`, and `{x,y}` is a list.
import { arrayOrEmpty, MAX_DEPTH, objectOrEmpty, ownField, setField, type Json, type JsonObject } from '@umbra/kube';

/** Helm's own limit. */
const MAX_INDEX = 65_536;
const PAIR = /((?:\\.|[^\\=,])+)=(?:\{((?:\\.|[^\\}])*)\}|((?:\\.|[^\\,])*))(?:,|$)/sy;
const STEP = /((?:\\.|[^\\.[])+)((?:\[\d+\])*)(?:\.(?!$)|$)/sy;
const ITEM = /((?:\\.|[^\\,])*),/gs;

const unescaped = (text: string): string => text.replace(/\\(.)/gs, '$1');

/** Every match, provided that they take up the whole text. */
function matchesOf(pattern: RegExp, text: string): RegExpExecArray[] | undefined {
  const matches = [...text.matchAll(new RegExp(pattern, 'gsy'))];
  return matches.map(([whole]) => whole).join('') === text ? matches : undefined;
}

/** Only whole numbers are numbers, and not those that start with a zero. One too large to be exact stays text. */
function typed(text: string): Json {
  const word = text.toLowerCase();
  if (word === 'null') return null;
  if (word === 'true' || word === 'false') return word === 'true';
  return /^(0|[-+]\d+|[1-9]\d*)$/.test(text) && Number.isSafeInteger(Number(text)) ? Number(text) + 0 : text;
}

function pathOf(name: string): (string | number)[] {
  const path = matchesOf(STEP, name)?.flatMap(([, field = '', indexes = '']) => [
    unescaped(field),
    ...(indexes.match(/\d+/g) ?? []).map(Number),
  ]);
  if (!path || path.length > MAX_DEPTH || path.some((step) => typeof step === 'number' && step > MAX_INDEX))
    throw new Error(`${name} is not a path such as image.tag or hosts[0].name`);
  return path;
}

function withValue(within: Json | undefined, [step, ...rest]: (string | number)[], value: Json): Json {
  if (step === undefined) return value;
  if (typeof step === 'number') {
    const list = arrayOrEmpty(within);
    const length = Math.max(list.length, step + 1);
    return Array.from({ length }, (_, at) => (at === step ? withValue(list[at], rest, value) : (list[at] ?? null)));
  }
  const object = { ...objectOrEmpty(within) };
  setField(object, step, withValue(ownField(object, step), rest, value));
  return object;
}

/** The values with those of one flag set in them. With `asText`, it is `--set-string`. */
export function withSet(values: JsonObject, flag: string, asText = false): JsonObject {
  const pairs = matchesOf(PAIR, flag);
  if (!pairs) throw new Error('--set takes NAME=VALUE, with commas between several; write \\, for a comma in a value');
  const read = (text = ''): Json => (asText ? unescaped(text) : typed(unescaped(text)));
  return pairs.reduce((all, [, name = '', list, single]) => {
    const value = list === undefined ? read(single) : Array.from(`${list},`.matchAll(ITEM), ([, item]) => read(item));
    return withValue(all, pathOf(name), value) as JsonObject;
  }, values);
}
