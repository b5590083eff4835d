import { badRequest, hasCode, StatusError } from '@umbra/kube';
import type { CallOptions, Collection, ObjectType, Ref, Resource, Target } from './types.js';
import type { Wire } from './wire.js';

type ResourceList = { resources?: { name: string; kind: string; namespaced: boolean }[] };

/** Finds the URL of a kind or an object, asking the server about each API version once. */
export class Discovery {
  readonly #wire: Wire;
  readonly #known = new Map<string, Map<string, Resource>>();
  readonly #loading = new Map<string, Promise<void>>();

  constructor(wire: Wire) {
    this.#wire = wire;
  }

  async resourceOf({ apiVersion, kind }: ObjectType, { signal, timeoutMs }: CallOptions = {}): Promise<Resource> {
    const lookUp = (): Resource | undefined => this.#known.get(apiVersion)?.get(kind);
    if (signal && !lookUp()) this.#wire.share?.(signal);
    // A load that was under way may have begun before the kind was defined, so a miss after it counts for nothing.
    const underWay = this.#loading.get(apiVersion);
    if (!lookUp() && underWay) await unlessAborted(underWay, signal);
    if (!lookUp()) await unlessAborted(this.#load(apiVersion, timeoutMs), signal);
    const resource = lookUp();
    if (resource) return resource;
    throw new StatusError(404, 'UnknownKind', `the server has no kind ${JSON.stringify(kind)} in ${apiVersion}`, {
      kind,
    });
  }

  /** For when a kind may have been removed, or defined anew. */
  forget({ apiVersion }: ObjectType): void {
    this.#known.delete(apiVersion);
  }

  async collectionPath(collection: Collection, options: CallOptions): Promise<string> {
    const { plural, namespaced } = await this.resourceOf(collection, options);
    const scope = namespaced && collection.namespace ? `/namespaces/${segment(collection.namespace, 'namespace')}` : '';
    return `${rootOf(collection.apiVersion)}${scope}/${plural}`;
  }

  async objectPath(ref: Ref, options: CallOptions & { subresource?: string }): Promise<string> {
    const path = `${await this.collectionPath(ref, options)}/${segment(ref.name, 'name')}`;
    return options.subresource ? `${path}/${segment(options.subresource, 'subresource')}` : path;
  }

  #load(apiVersion: string, timeoutMs: number | undefined): Promise<void> {
    let loading = this.#loading.get(apiVersion);
    if (!loading) {
      loading = this.#fetch(apiVersion, timeoutMs).finally(() => this.#loading.delete(apiVersion));
      this.#loading.set(apiVersion, loading);
    }
    return loading;
  }

  async #fetch(apiVersion: string, timeoutMs: number | undefined): Promise<void> {
    try {
      const { resources = [] } = await this.#wire.json<ResourceList>({ path: rootOf(apiVersion), timeoutMs });
      const kinds = resources.filter(({ name }) => !name.includes('/'));
      this.#known.set(
        apiVersion,
        new Map(kinds.map(({ kind, name, namespaced }) => [kind, { plural: name, namespaced }])),
      );
    } catch (error) {
      // A 404 that names something, such as a cluster in the path's prefix, is not about the API version.
      if (!hasCode(error, 404) || error.details?.name) throw error;
      this.#known.delete(apiVersion);
    }
  }
}

export function refOf(target: Target, defaultNamespace: string): Ref {
  const { name = '', namespace } = 'metadata' in target ? target.metadata : target;
  return { apiVersion: target.apiVersion, kind: target.kind, name, namespace: namespace || defaultNamespace };
}

/** An empty name would turn a call on one object into a call on all of them, and dots would climb the path. */
export function segment(value: string, what: string): string {
  if (!value || value === '.' || value === '..' || value.includes('/')) {
    throw badRequest(`${JSON.stringify(value)} is not a valid ${what}`);
  }
  return encodeURIComponent(value).replaceAll('%3A', ':');
}

function rootOf(apiVersion: string): string {
  if (!/^([a-z0-9][a-z0-9.-]*\/)?[a-z0-9][a-z0-9-]*$/.test(apiVersion)) {
    throw badRequest(`${JSON.stringify(apiVersion)} is not a valid apiVersion`);
  }
  return `${apiVersion.includes('/') ? '/apis' : '/api'}/${apiVersion}`;
}

/** Several callers share one load, so one of them can stop waiting for it but must not cancel it. */
function unlessAborted(work: Promise<void>, signal: AbortSignal | undefined): Promise<void> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason as Error);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}
