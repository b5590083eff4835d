import { checkPath, personMay, type Checked, type HubState } from '@umbra/access';
import { digestOf, type ProxyRequest } from '@umbra/api';
import type { ApiResource, IndexedCluster } from '@umbra/delivery';
import { textAt, valuesAt } from '@umbra/interpreter';
import { messageOf, type Json, type JsonObject, type User } from '@umbra/kube';
import { LRUCache } from 'lru-cache';
import { ChartError } from '../chart-error.js';

export type Answer = { status: number; body: Buffer };

/** Sends one request through the proxy. */
export type Reach = (
  cluster: IndexedCluster,
  request: Omit<ProxyRequest, 'hasBody'>,
  options: { signal: AbortSignal },
) => Promise<Answer>;

/** A cluster's version and APIs, with a name for them. `apiVersions` has each group's preferred version first. */
export type Capabilities = { digest: string; version: JsonObject; apiVersions: string[]; resources: ApiResource[] };

const REQUEST_MS = 20_000;
const DISCOVERY = ['v2', 'v2beta1']
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .join();

/** Most clusters of a fleet give the same answers. */
const known = new LRUCache<string, Capabilities>({ max: 50 });

function capabilitiesIn([version = null, ...lists]: Json[]): Capabilities {
  const versions = lists.flatMap((list) =>
    valuesAt(list, 'items.*').flatMap((group) =>
      valuesAt(group, 'versions.*').map((found) => ({
        apiVersion: [textAt(group, 'metadata.name'), textAt(found, 'version')].filter(Boolean).join('/'),
        resources: valuesAt(found, 'resources.*'),
      })),
    ),
  );
  if (versions.length === 0) throw new Error('it has no aggregated discovery, which Kubernetes 1.27 brought');
  const resources = versions.flatMap(({ apiVersion, resources }) =>
    resources.flatMap((resource) => {
      const [kind, plural] = [textAt(resource, 'responseKind.kind'), textAt(resource, 'resource')];
      return kind && plural ? { apiVersion, kind, plural, namespaced: textAt(resource, 'scope') === 'Namespaced' } : [];
    }),
  );
  const told = Object.fromEntries(['major', 'minor', 'gitVersion'].map((field) => [field, textAt(version, field)]));
  const apiVersions = versions.map(({ apiVersion }) => apiVersion);
  const names = [...apiVersions, ...resources.map((resource) => Object.values(resource).join())].sort();
  return { digest: digestOf(JSON.stringify([told, names])), version: told, apiVersions, resources };
}

/** Reads one cluster for a render, with no more rights than each of some users has there. The first is the Subscription's owner. */
export class ClusterReader {
  constructor(
    readonly options: { state: () => HubState; reach: Reach },
    readonly cluster: IndexedCluster,
    readonly users: readonly User[],
  ) {}

  async capabilities(): Promise<Capabilities> {
    const paths = [
      ['/version', 'application/json'],
      ['/api', DISCOVERY],
      ['/apis', DISCOVERY],
    ] as const;
    const answers = await Promise.all(
      paths.map(([path, accept]) => this.#send(this.users[0] as User, 'GET', path, accept)),
    );
    const texts = answers.map(({ body }) => body.toString());
    const content = digestOf(texts.join());
    try {
      const capabilities = known.get(content) ?? capabilitiesIn(texts.map((text) => JSON.parse(text) as Json));
      known.set(content, capabilities);
      return capabilities;
    } catch (error) {
      throw this.#failure(`cannot read the APIs of ${this.cluster.name}: ${messageOf(error)}`);
    }
  }

  /** What every one of the users is told, which is a success or a 404. */
  async get(path: string): Promise<Answer> {
    const users = new Map(this.users.map((user) => [user.name, user]));
    const [answer] = await Promise.all([...users.values()].map((user) => this.#send(user, 'GET', path)));
    return answer as Answer;
  }

  async delete(path: string): Promise<void> {
    await this.#send(this.users[0] as User, 'DELETE', `${path}?propagationPolicy=Background`);
  }

  async #send(user: User, method: string, path: string, accept = 'application/json'): Promise<Answer> {
    const { cluster, options } = this;
    const { info } = this.#checked(method, path);
    if (info.isResource && (info.subresource || !personMay(options.state(), user, info, { family: 'proxy', cluster })))
      throw new ChartError(
        'Forbidden',
        `no Grant lets ${user.name} ${info.verb} ${info.resource}${info.namespace && ` of the namespace ${info.namespace}`} through the proxy to ${cluster.name}, which the chart needs`,
      );
    const request = { method, path, headers: { accept }, user: user.name, groups: user.groups };
    const answer = await options
      .reach(cluster, request, { signal: AbortSignal.timeout(REQUEST_MS) })
      .catch((error: unknown) => {
        throw this.#failure(`cannot read ${path}: ${messageOf(error)}`);
      });
    if (answer.status === 200 || answer.status === 404) return answer;
    const said = /"message":\s*"((?:[^"\\]|\\.){1,500})/.exec(answer.body.toString('utf8', 0, 2000))?.[1] ?? '';
    throw this.#failure(
      `${cluster.name} answered ${method} ${path} with HTTP ${answer.status}: ${said.replaceAll('\\"', '"')}`,
    );
  }

  #checked(method: string, path: string): Checked {
    try {
      return checkPath(method, path);
    } catch (error) {
      throw this.#failure(messageOf(error));
    }
  }

  #failure(message: string): ChartError {
    return Object.assign(new ChartError('LookupFailed', message), { isFromCluster: true });
  }
}
