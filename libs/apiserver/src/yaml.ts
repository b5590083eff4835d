// The YAML library takes microseconds for each byte, so all but short documents are read and written on another thread.
import {
  countValues,
  hasCode,
  MAX_CAUSES,
  MAX_VALUES,
  parseJson,
  parseYaml,
  toYaml,
  tooManyValues,
  type Json,
} from '@umbra/kube';
import { inSlice } from '@umbra/runtime';

/** The densest text of this length takes some tens of milliseconds. */
const LONG_CHARS = 8 * 1024;

/** What the other thread does. Text is what is cheap to pass between threads. */
export const YAML_TASKS = {
  parseYamlText: (text: string): { json: string; duplicates: string[] } => {
    const duplicates: string[] = [];
    const value = parseYaml(text, (field) => void (duplicates.length < MAX_CAUSES && duplicates.push(field)));
    if (countValues(value) > MAX_VALUES) throw tooManyValues();
    return { json: JSON.stringify(value), duplicates };
  },
  formatYamlText: (json: string): string => toYaml(JSON.parse(json)),
};

type Tasks = typeof YAML_TASKS;

/** Runs one of `YAML_TASKS` on another thread. Where there is none, they run on this one. */
export type YamlThread = <Name extends keyof Tasks>(task: Name, text: string) => Promise<ReturnType<Tasks[Name]>>;

/** As `parseYaml`. */
export async function readYaml(
  text: string,
  thread: YamlThread | undefined,
  onDuplicate?: (field: string) => void,
): Promise<Json> {
  if (!thread || text.length < LONG_CHARS) return inSlice(() => parseYaml(text, onDuplicate));
  if (/^\s*\{\s*"/.test(text)) {
    try {
      return await inSlice(() => parseJson(text, onDuplicate, MAX_VALUES));
    } catch (error) {
      // It may be YAML in flow style. If not, the same fault is found below.
      if (!hasCode(error, 400)) throw error;
    }
  }
  const { json, duplicates } = await thread('parseYamlText', text);
  for (const field of duplicates) onDuplicate?.(field);
  return inSlice(() => JSON.parse(json) as Json);
}

/** JSON text as YAML. */
export function writeYaml(json: string, thread: YamlThread | undefined): Promise<string> {
  return thread && json.length >= LONG_CHARS
    ? thread('formatYamlText', json)
    : inSlice(() => YAML_TASKS.formatYamlText(json));
}
