import { createHash } from 'node:crypto';
import type { JsonObject, Kind } from '@umbra/kube';
import { LRUCache } from 'lru-cache';
import {
  aggregatedDiscovery,
  apiGroup,
  apiResourceList,
  catalogueOf,
  type Catalogue,
  type Resource,
} from './discovery.js';
import { SHADOW_GROUP } from './kinds.js';
import { groupVersionPath, openApiDocument } from './openapi/document.js';
import { encodeOpenApiV2 } from './openapi/gnostic.js';
import { parseAccept } from './rest/accept.js';
import type { ApiOptions } from './rest/exchange.js';

const KUBERNETES = { major: '1', minor: '34' };
const AGGREGATED = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList';
const OPENAPI_PROTOBUF = 'application/com.github.proto-openapi.spec.v2.v1.0+protobuf';

export const SHADOW_VERSION = 'v1alpha1';

export type Document = { type: string; bytes: Buffer; etag: string };

const digest = (data: string | Buffer): string => createHash('sha256').update(data).digest('hex').slice(0, 32);

function documentOf(body: JsonObject | Buffer, type = 'application/json'): Document {
  const bytes = Buffer.isBuffer(body) ? body : Buffer.from(`${JSON.stringify(body)}\n`);
  return { type, bytes, etag: `"${digest(bytes)}"` };
}

/** Charts and clients compare this with the Kubernetes they need. The hub's own version is the build metadata. */
export function versionInfo(hubVersion: string): JsonObject {
  const gitVersion = `v${KUBERNETES.major}.${KUBERNETES.minor}.0+umbra.${hubVersion.replace(/[^\w.-]/g, '-')}`;
  const unknown = { gitCommit: '', gitTreeState: '', buildDate: '', goVersion: '' };
  return { ...KUBERNETES, gitVersion, ...unknown, compiler: 'node', platform: `${process.platform}/${process.arch}` };
}

const everyVersion = (catalogue: Catalogue): Resource[][] =>
  [...catalogue.values()].flatMap((versions) => [...versions.values()]);

function openApiIndex(catalogue: Catalogue, hubVersion: string): JsonObject {
  const paths: JsonObject = {};
  for (const resources of everyVersion(catalogue)) {
    const path = resources[0] ? groupVersionPath(resources[0]) : '';
    const inputs = resources.map(({ kind, verbs }) => [
      kind.kind,
      kind.plural,
      kind.namespaced,
      kind.openApiSchema,
      verbs,
    ]);
    paths[path] = { serverRelativeURL: `/openapi/v3/${path}?hash=${digest(JSON.stringify([hubVersion, inputs]))}` };
  }
  return { paths };
}

/** Under Clusternet's group a plural names one kind. Built-in kinds are listed first, so they win. */
function shadowResources(catalogue: Catalogue): Resource[] {
  const all = everyVersion(catalogue).flat();
  return all.filter((resource) => resource === all.find(({ kind }) => kind.plural === resource.kind.plural));
}

function discoveryAt(catalogue: Catalogue, [root, ...rest]: string[], aggregated: boolean): Document | undefined {
  const [group, version, ...extra] = root === 'api' ? ['', ...rest] : rest;
  if (rest.length === 0) {
    const groups = [...catalogue].filter(([name]) => (name === '') === (root === 'api'));
    if (aggregated) return documentOf(aggregatedDiscovery(groups), AGGREGATED);
    if (root === 'api') return documentOf({ kind: 'APIVersions', versions: ['v1'], serverAddressByClientCIDRs: [] });
    return documentOf({
      kind: 'APIGroupList',
      apiVersion: 'v1',
      groups: groups.map(([name, versions]) => apiGroup(name, versions.keys())),
    });
  }
  const versions =
    group === SHADOW_GROUP ? new Map([[SHADOW_VERSION, shadowResources(catalogue)]]) : catalogue.get(group ?? '');
  if (!versions || group === undefined || extra.length > 0) return undefined;
  if (version === undefined)
    return documentOf({ kind: 'APIGroup', apiVersion: 'v1', ...apiGroup(group, versions.keys()) });
  const resources = versions.get(version);
  return resources && documentOf(apiResourceList(group === '' ? version : `${group}/${version}`, resources));
}

function openApiAt(
  catalogue: Catalogue,
  [dialect, ...rest]: string[],
  protobuf: boolean,
  hubVersion: string,
): Document | undefined {
  if (dialect === 'v2' && rest.length === 0) {
    const document = openApiDocument(everyVersion(catalogue).flat(), 'v2', hubVersion);
    return protobuf ? documentOf(encodeOpenApiV2(document), OPENAPI_PROTOBUF) : documentOf(document);
  }
  if (dialect !== 'v3') return undefined;
  if (rest.length === 0) return documentOf(openApiIndex(catalogue, hubVersion));
  const resources = everyVersion(catalogue).find(([first]) => first && groupVersionPath(first) === rest.join('/'));
  return resources && documentOf(openApiDocument(resources, 'v3', hubVersion));
}

/** The discovery and OpenAPI documents. Each is made when first asked for, and kept until a kind changes. */
export class Documents {
  readonly #api: ApiOptions;
  readonly #made = new LRUCache<string, Document>({
    maxSize: 16 * 1024 * 1024,
    sizeCalculation: ({ bytes }) => bytes.length,
  });
  #madeFor: readonly Kind[] | undefined;

  constructor(api: ApiOptions) {
    this.#api = api;
  }

  find(path: string, accept: string | undefined, inCluster: boolean): Document | undefined {
    const { kinds, strategy, version } = this.#api;
    if (this.#madeFor !== kinds.all()) this.#made.clear();
    this.#madeFor = kinds.all();

    const ranges = parseAccept(accept);
    const aggregated = ranges.some(
      ({ parameters }) => parameters.get('as') === 'APIGroupDiscoveryList' && parameters.get('v') === 'v2',
    );
    const protobuf = ranges[0]?.type.startsWith('application/com.github.proto-openapi') ?? false;
    const steps = path.split('/').filter(Boolean);
    if (steps[0] === 'version') return documentOf(versionInfo(version));

    const key = [inCluster, aggregated, protobuf, ...steps].join('/');
    let document = this.#made.get(key);
    if (!document) {
      const catalogue = catalogueOf(this.#madeFor, strategy, inCluster);
      if (steps[0] === 'openapi') document = openApiAt(catalogue, steps.slice(1), protobuf, version);
      else if (steps[0] === 'api' || steps[0] === 'apis') document = discoveryAt(catalogue, steps, aggregated);
      if (document) this.#made.set(key, document);
    }
    return document;
  }
}
