import type { JsonObject } from '@umbra/kube';
import type { Resource } from '../discovery.js';
import { patchMediaTypes } from '../rest/write.js';
import { Definitions, type Dialect } from './schemas.js';

const WRITE_OPTIONS = ['dryRun', 'fieldManager', 'fieldValidation'];
const LIST_OPTIONS = ['labelSelector', 'fieldSelector', 'limit', 'continue', 'resourceVersion', 'watch'];

/** For each verb: whether its path names an object, its method, its action, and its query parameters. */
const OPERATIONS: Record<string, [named: boolean, method: string, action: string, query: string[]] | undefined> = {
  list: [false, 'get', 'list', LIST_OPTIONS],
  create: [false, 'post', 'post', WRITE_OPTIONS],
  deletecollection: [false, 'delete', 'deletecollection', ['dryRun', 'labelSelector', 'fieldSelector']],
  get: [true, 'get', 'get', []],
  update: [true, 'put', 'put', WRITE_OPTIONS],
  patch: [true, 'patch', 'patch', [...WRITE_OPTIONS, 'force']],
  delete: [true, 'delete', 'delete', ['dryRun', 'propagationPolicy']],
};

export function groupVersionPath({ kind }: Resource): string {
  return `${kind.group === '' ? 'api' : 'apis'}/${kind.apiVersion}`;
}

function addPaths(
  paths: Record<string, JsonObject>,
  resource: Resource,
  definitions: Definitions,
  dialect: Dialect,
): void {
  const { kind } = resource;
  const v3 = dialect === 'v3';
  const { object, list } = definitions.addKind(kind);
  const collection = `/${groupVersionPath(resource)}${kind.namespaced ? '/namespaces/{namespace}' : ''}/${kind.plural}`;
  const parameter = (name: string, place: string): JsonObject => {
    return {
      name,
      in: place,
      required: place === 'path' || undefined,
      ...(v3 ? { schema: { type: 'string' } } : { type: 'string' }),
    };
  };
  const content = (types: string[], schema: JsonObject): JsonObject => ({
    content: Object.fromEntries(types.map((type) => [type, { schema }])),
  });

  for (const verb of resource.verbs) {
    const operation = OPERATIONS[verb];
    if (!operation) continue;
    const [named, method, action, query] = operation;
    const path = named ? `${collection}/{name}` : collection;
    const result = verb === 'list' ? list : object;
    const takes =
      verb === 'patch'
        ? patchMediaTypes(kind)
        : verb === 'create' || verb === 'update'
          ? ['application/json', 'application/yaml']
          : undefined;
    const item = (paths[path] ??= {
      parameters: [...path.matchAll(/\{(\w+)\}/g)].map(([, name = '']) => parameter(name, 'path')),
    });
    item[method] = {
      parameters: query.map((name) => parameter(name, 'query')),
      ...(v3
        ? { requestBody: takes && content(takes, verb === 'patch' ? { type: 'object' } : object) }
        : { consumes: takes }),
      responses: {
        200: {
          description: 'OK',
          ...(method === 'delete' ? {} : v3 ? content(['application/json'], result) : { schema: result }),
        },
      },
      'x-kubernetes-action': action,
      'x-kubernetes-group-version-kind': { group: kind.group, version: kind.version, kind: kind.kind },
    };
  }
}

/** Built-in kinds come with their structure and no descriptions. Other kinds come as their definitions give them. */
export function openApiDocument(resources: Resource[], dialect: Dialect, version: string): JsonObject {
  const definitions = new Definitions(dialect);
  const paths: Record<string, JsonObject> = {};
  for (const resource of resources) addPaths(paths, resource, definitions, dialect);
  const info = { title: 'Umbra', version };
  const { schemas } = definitions;
  return dialect === 'v3'
    ? { openapi: '3.0.0', info, paths, components: { schemas } }
    : { swagger: '2.0', info, paths, definitions: schemas };
}
