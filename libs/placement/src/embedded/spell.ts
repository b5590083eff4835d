// The text of a value that is new, or in a new place.
import { toYaml } from '@umbra/kube';
import type { ScalarValue, Value } from './value.js';

export interface Member {
  key?: ScalarValue;
  value: Value;
}

export const membersOf = (value: Value): Member[] => (value.kind === 'scalar' ? [] : [...value.members.values()]);

/** Whether it is written on lines of its own, outside brackets. */
export const takesLines = (value: Value): boolean => value.tag === undefined && membersOf(value).length > 0;

/** Valid in both JSON and YAML, which forbids some characters that JSON leaves bare. */
function quoted(json: ScalarValue['json']): string {
  return JSON.stringify(json).replace(
    /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

function scalarText({ json, spelling }: ScalarValue, quotes: boolean): string {
  // Plain text can mean something else in its new place, as `a, b` does in brackets.
  if (spelling !== undefined && /^(["']|(?!---|\.\.\.|<<$|-$)[^,[\]{}]*$)/.test(spelling)) return spelling;
  return !quotes && typeof json === 'string' && toYaml(json) === `${json}\n` ? json : quoted(json);
}

/** On one line. With `quotes`, what is new in it is JSON. */
export function inline(value: Value, quotes: boolean, space = ' '): string {
  const tag = value.tag === undefined ? '' : `${value.tag} `;
  if (value.kind === 'scalar') return tag + scalarText(value, quotes);
  const members = membersOf(value).map((member) => flowMember(member, space));
  return tag + (value.kind === 'map' ? `{${members.join(`,${space}`)}}` : `[${members.join(`,${space}`)}]`);
}

export function flowMember({ key, value }: Member, space: string): string {
  const name = key && inline(key, true);
  const label = name === undefined ? '' : `${name}:${name.endsWith('"') ? space : ' '}`;
  return label + inline(value, true, space);
}

export const blockLines = (value: Value): string[] => membersOf(value).flatMap(blockMember);

export function blockMember({ key, value }: Member): string[] {
  const label = key ? `${inline(key, false)}:` : '-';
  if (!takesLines(value)) return [`${label} ${inline(value, false)}`];
  const lines = blockLines(value).map((line) => `  ${line}`);
  return key ? [label, ...lines] : [`-${lines[0]?.slice(1)}`, ...lines.slice(1)];
}
