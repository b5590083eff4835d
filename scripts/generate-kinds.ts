// Writes the table of built-in kinds: names and types from a running server's discovery and OpenAPI documents, joined
// with the protobuf field numbers that are compiled into its binary.
//
//   KUBECONFIG=<a plain cluster> npx tsx scripts/generate-kinds.ts <its kube-apiserver binary>
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { inflateRawSync } from 'node:zlib';
import protobuf from 'protobufjs';
import type { Json } from '../libs/kube/src/object.js';
import type { KindRow, TypeRow } from '../libs/kube/src/builtin/table.js';

const OUTPUT = new URL('../libs/kube/src/builtin/table.generated.ts', import.meta.url);
const GZIP_HEADER = Buffer.from('1f8b08000000000002ff', 'hex');
const META = 'io.k8s.apimachinery.pkg.apis.meta.v1';
const EXTRA_TYPES = [`${META}.DeleteOptions`, `${META}.ListMeta`, 'io.k8s.api.autoscaling.v1.Scale'];
/** Required by OpenAPI, though a real server takes an object without them. */
const NOT_ENFORCED = [
  'CSINodeSpec.drivers',
  'EndpointSlice.endpoints',
  'HTTPHeader.value',
  'LimitRangeSpec.limits',
  'ParentReference.group',
  'PodFailurePolicy.rules',
  'Sysctl.value',
  'TokenRequest.audience',
];
/** OpenAPI gives these a zero default, though Go's JSON leaves out their zero value. */
const OMITTED_AT_ZERO =
  /\.((LocalObjectReference|(ConfigMap|Secret)\w+)\.name|ReplicationControllerSpec\.minReadySeconds)$/;
/** Their JSON form is a union, so OpenAPI does not lead to the messages inside them. */
const SCHEMA_UNION = /JSONSchemaPropsOr/;

type Field = { name: string; number: number; typeName: string; options?: { nullable?: boolean } };
type Descriptor = { package?: string; messages?: { name: string; fields?: Field[] }[] };
type Api = { [key: string]: Json | Api | Api[] | Record<string, Api> | undefined } & {
  $ref?: string;
  allOf?: Api[];
  properties?: Record<string, Api>;
  additionalProperties?: Api;
  items?: Api;
  required?: string[];
};
type Resource = Omit<KindRow, 'type'> & { name: string; singularName: string; verbs: string[] };

const descriptorType = protobuf
  .parse(
    `message File { optional string package = 2; repeated Message messages = 4; }
     message Message { optional string name = 1; repeated Field fields = 2; }
     message Field { optional string name = 1; optional int32 number = 3; optional string typeName = 6; optional Options options = 8; }
     message Options { optional bool nullable = 65001; }`,
  )
  .root.lookupType('File');

function fetchJson<T>(path: string): T {
  return JSON.parse(execFileSync('kubectl', ['get', '--raw', path], { encoding: 'utf8', maxBuffer: 1 << 26 })) as T;
}

function openApiName(protoName: string): string {
  return protoName
    .replace(/^\.?k8s\.io\./, 'io.k8s.')
    .replaceAll('_apiserver', '-apiserver')
    .replace('_agg', '-agg');
}

function readMessages(binary: Buffer): Map<string, Field[]> {
  const messages = new Map<string, Field[]>();
  for (let at = binary.indexOf(GZIP_HEADER); at >= 0; at = binary.indexOf(GZIP_HEADER, at + 1)) {
    const bytes = inflateRawSync(binary.subarray(at + GZIP_HEADER.length));
    if (!bytes.subarray(0, 200).includes('generated.proto')) continue;
    const file = descriptorType.toObject(descriptorType.decode(bytes)) as Descriptor;
    for (const { name, fields = [] } of file.messages ?? [])
      messages.set(openApiName(`${file.package}.${name}`), fields);
  }
  return messages;
}

const binaryPath = process.argv[2];
if (binaryPath === undefined) throw new Error('usage: generate-kinds.ts <kube-apiserver binary>');
const messages = readMessages(readFileSync(binaryPath));
const definitions: Record<string, Api> = {};
const types = new Map<string, TypeRow>();

function describe(api: Api): TypeRow {
  const ref = (api.$ref ?? api.allOf?.[0]?.$ref)?.split('/').pop();
  if (ref !== undefined) include(ref);
  const listType = api['x-kubernetes-list-type'];
  const element = (inner: Api | undefined): TypeRow | undefined => inner && describe({ ...inner, default: undefined });
  return {
    ref,
    type: api.type,
    format: api.format,
    default: api.default,
    enum: api.enum,
    items: element(api.items),
    values: element(api.additionalProperties),
    listType: listType === 'atomic' ? undefined : listType,
    listKeys: api['x-kubernetes-list-map-keys'],
    atomic: api['x-kubernetes-map-type'] === 'atomic' || undefined,
    patchStrategy: api['x-kubernetes-patch-strategy'],
    patchMergeKey: api['x-kubernetes-patch-merge-key'],
  } as TypeRow;
}

/** A message that OpenAPI knows only through the struct that inlines it is described from that struct's properties. */
function wireOf(name: string, properties: Record<string, Api>): TypeRow['wire'] {
  const fields = messages.get(name);
  if (!fields) throw new Error(`the binary has no protobuf message for ${name}`);
  const letters = (text: string): string => text.toLowerCase().replace(/[^a-z0-9]/g, '');
  const wire: TypeRow['wire'] = {};
  for (const field of fields) {
    const property = Object.keys(properties).find((key) => letters(key) === letters(field.name));
    if (property !== undefined) {
      // OpenAPI gives a zero default to exactly the fields that Go's JSON keeps at zero.
      const keptAtZero = [0, '', false].includes(properties[property]?.default as string);
      wire[field.number] = field.options?.nullable === false && !keptAtZero ? `${property}?` : property;
    } else if (field.typeName && field.options?.nullable === false) {
      wire[field.number] = wireOf(openApiName(field.typeName), properties) ?? {};
    } else {
      throw new Error(`${name}: no JSON field matches the protobuf field ${field.name}`);
    }
  }
  return wire;
}

function include(name: string): void {
  const api = definitions[name];
  if (!api) throw new Error(`OpenAPI has no type ${name}`);
  if (types.has(name)) return;
  const row: TypeRow = {};
  types.set(name, row);
  Object.assign(row, describe(api));
  if (name.endsWith('.Quantity')) row.format = 'quantity';
  if (!api.properties || SCHEMA_UNION.test(name)) return;
  for (const [key, inner] of Object.entries(api.properties))
    if (OMITTED_AT_ZERO.test(`${name}.${key}`)) delete inner.default;
  row.properties = Object.fromEntries(Object.entries(api.properties).map(([key, inner]) => [key, describe(inner)]));
  row.required = api.required?.filter((key) => !NOT_ENFORCED.includes(`${name.split('.').pop()}.${key}`));
  row.wire = wireOf(name, api.properties);
}

function kindsAt(path: string): KindRow[] {
  const { groupVersion, resources } = fetchJson<{ groupVersion: string; resources: Resource[] }>(`/${path}`);
  const { schemas } = fetchJson<{ components: { schemas: Record<string, Api> } }>(`/openapi/v3/${path}`).components;
  Object.assign(definitions, schemas);
  const [version = '', group = ''] = groupVersion.split('/').reverse();
  return resources
    .filter(({ name, verbs }) => !name.includes('/') && (verbs.includes('watch') || name.endsWith('reviews')))
    .map(({ name, singularName, kind, namespaced, shortNames = [], categories = [] }) => {
      const type = Object.keys(schemas).find((key) => key.endsWith(`.${version}.${kind}`)) ?? kind;
      const hasStatus = resources.some((other) => other.name === `${name}/status`);
      return {
        group,
        version,
        kind,
        plural: name,
        singular: singularName,
        namespaced,
        shortNames,
        categories,
        hasStatus,
        type,
      };
    });
}

const { groups } = fetchJson<{ groups: { name: string; versions: { groupVersion: string }[] }[] }>('/apis');
const paths = groups
  .flatMap(({ versions }) => versions.map(({ groupVersion }) => `apis/${groupVersion}`))
  .filter((path) => /\/v\d+$/.test(path));
const kinds = ['api/v1', ...paths].flatMap(kindsAt);
for (const name of [...kinds.map(({ type }) => type), ...EXTRA_TYPES]) include(name);

const typeLines = [...types.keys()].sort().map((name) => `"${name}":${JSON.stringify(types.get(name))}`);
const table = `{"kinds":[\n${kinds.map((kind) => JSON.stringify(kind)).join(',\n')}\n],"types":{\n${typeLines.join(',\n')}\n}}`;
writeFileSync(
  OUTPUT,
  `// Generated by scripts/generate-kinds.ts from Kubernetes ${fetchJson<{ gitVersion: string }>('/version').gitVersion}. Do not edit.\n` +
    `export const TABLE_JSON: string = \`${table.replace(/[\\`]|\$\{/g, '\\$&')}\`;\n`,
);
console.log(`${kinds.length} kinds, ${types.size} types`);
