// The parsing that can take seconds, and so is kept from the thread that serves requests.
import { FAILSAFE_SCHEMA, load } from 'js-yaml';
import { textAt, textsAt } from '@umbra/interpreter';
import { arrayOrEmpty, isJsonObject, ownField, valueAt, type Json } from '@umbra/kube';
import { inspect } from './archive.js';
import { readManifests } from './manifests.js';

/** Each version of one chart in a repository's index, with its link. An index can be too large for `parseYaml`. */
function versionsIn(index: Uint8Array, chart: string): [version: string, link: string][] {
  let entries: Json | undefined;
  try {
    entries = valueAt(load(new TextDecoder().decode(index), { schema: FAILSAFE_SCHEMA, json: true }) as Json, [
      'entries',
    ]);
  } catch {
    // The parser's message would quote whatever the URL leads to.
    entries = undefined;
  }
  if (!isJsonObject(entries)) throw new Error('index.yaml is not the index of a chart repository');
  return arrayOrEmpty(ownField(entries, chart)).flatMap((entry) => {
    const [version, link] = [textAt(entry, 'version'), textsAt(entry, 'urls.*')[0]];
    return version && link ? [[version, link]] : [];
  });
}

export const TASKS = { versionsIn, inspect, readManifests };

type Tasks = typeof TASKS;

/** Runs a task. It rejects with a `ChartError`. */
export type Parse = <Name extends keyof Tasks>(
  name: Name,
  ...args: Parameters<Tasks[Name]>
) => Promise<Awaited<ReturnType<Tasks[Name]>>>;
