// What the hub must know of a chart before Helm runs on it. Nothing is unpacked to disk.
import { gunzipSync } from 'node:zlib';
import { helmDocuments, objectKey } from '@umbra/api';
import { KIND, type ApiResource, type ChartArchive } from '@umbra/delivery';
import { textAt, valuesAt } from '@umbra/interpreter';
import {
  groupKindOf,
  isJsonObject,
  messageOf,
  objectsIn,
  parseYaml,
  valueAt,
  type Json,
  type KubeObject,
} from '@umbra/kube';
import { extract } from 'tar-stream';

/** Helm's own limit. */
const MAX_UNPACKED_BYTES = 100 * 2 ** 20;
const MAX_NESTING = 10;
/** Text that merely looks like a call costs the sharing of renders, and nothing else. */
const LOOKUP = /\blookup\s*["`$.(]|\|\s*lookup\b/;
const DEFINITION_FILE = /^[^/]+\/(charts\/[^/]+\/)*crds\/.*\.(ya?ml|json)$/i;

type File = { name: string; text: string };

/** Every file, with those of packed subcharts under the names that they would have unpacked. */
async function* filesIn(archive: Uint8Array, budget: { bytes: number }, folder = '', depth = 0): AsyncGenerator<File> {
  if (depth > MAX_NESTING) throw new Error(`its subcharts are nested more than ${MAX_NESTING} deep`);
  const tar = gunzipSync(archive, { maxOutputLength: Math.max(1, budget.bytes) });
  budget.bytes -= tar.length;
  const entries = extract();
  entries.end(tar);
  for await (const entry of entries) {
    const chunks: Buffer[] = [];
    for await (const chunk of entry) chunks.push(chunk as Buffer);
    const name = folder + entry.header.name.replaceAll('\\', '/');
    const content = Buffer.concat(chunks);
    // Helm tidies paths, so one that is untidy could be a schema or a subchart under another name.
    if (/\/\.{0,2}\/|\/\.{0,2}$/.test(name) && content.length > 0)
      throw new Error(`it has a file with the path ${name}`);
    if (/\/charts\/[^/]+\.tgz$/.test(name)) yield* filesIn(content, budget, name.replace(/[^/]+$/, ''), depth + 1);
    else yield { name, text: new TextDecoder().decode(content) };
  }
}

/** Whether checking values against a schema would have Helm read a URL or a file. It knows the drafts' own schemas. */
function refersOutside(schema: Json): boolean {
  if (Array.isArray(schema)) return schema.some(refersOutside);
  return (
    isJsonObject(schema) &&
    Object.entries(schema).some(([keyword, value = null]) => {
      if (typeof value !== 'string') return refersOutside(value);
      if (keyword === '$schema')
        return !/^https?:\/\/json-schema\.org\/(draft-0[467]\/|draft\/20(19-09|20-12)\/)?schema#?$/.test(value);
      return /^\$(ref|dynamicRef|recursiveRef)$/.test(keyword) && !value.startsWith('#');
    })
  );
}

function servedBy(definition: KubeObject): ApiResource[] {
  if (groupKindOf(definition) !== KIND.definition) return [];
  const [group, kind = '', plural = '', scope] = ['group', 'names.kind', 'names.plural', 'scope'].map((field) =>
    textAt(definition, `spec.${field}`),
  );
  return valuesAt(definition, 'spec.versions.*')
    .filter((version) => valueAt(version, ['served']) === true)
    .map((version) => ({
      apiVersion: `${group}/${textAt(version, 'name')}`,
      kind,
      plural,
      namespaced: scope === 'Namespaced',
    }));
}

export async function inspect(archive: Uint8Array): Promise<Omit<ChartArchive, 'data'>> {
  const found: Omit<ChartArchive, 'data'> = { callsLookup: false, definitions: [] };
  let reading = 'the archive';
  try {
    for await (const { name, text } of filesIn(archive, { bytes: MAX_UNPACKED_BYTES })) {
      reading = name;
      if (name.endsWith('/values.schema.json')) {
        if (text.trim() && refersOutside(JSON.parse(text) as Json)) found.fetchingSchema ??= name;
      } else if (DEFINITION_FILE.test(name)) {
        for (const object of helmDocuments(text).flatMap((document) => objectsIn(parseYaml(document))))
          found.definitions.push({
            key: objectKey(groupKindOf(object), '', object.metadata.name),
            serves: servedBy(object),
          });
      } else if (!name.endsWith('.md')) {
        found.callsLookup ||= LOOKUP.test(text);
      }
      reading = 'the archive';
    }
  } catch (error) {
    const isLarge = (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE';
    const why = isLarge ? `it unpacks to over ${MAX_UNPACKED_BYTES / 2 ** 20} MiB` : messageOf(error);
    throw new Error(`cannot read ${reading} of the chart: ${why}`, { cause: error });
  }
  return found;
}

/** Values can hold template code too. */
export const callsLookup = (values: Json): boolean =>
  typeof values === 'string'
    ? LOOKUP.test(values)
    : typeof values === 'object' &&
      values !== null &&
      Object.values(values).some((value) => callsLookup(value ?? null));
