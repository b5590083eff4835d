import { everyCluster } from '@umbra/api';
import { connectionFlags, valueOf, type Invocation } from './arguments.js';
import { askKubectlForJson } from './kubectl.js';

/** A kubeconfig, as `kubectl config view` gives it. */
export interface Kubeconfig {
  'current-context'?: string;
  clusters?: { name: string; cluster: { server?: string; 'tls-server-name'?: string } }[] | null;
  contexts?: { name: string; context: { cluster: string; user: string; namespace?: string } }[] | null;
  users?: object[] | null;
}

/** The hub's URL, even from a context that points into one of its clusters, or at `/native`. */
export function hubUrlOf(server: string): string {
  return server.replace(/\/+$/, '').replace(/\/(clusters\/[^/]+\/proxy|native)$/, '');
}

export function proxyUrl(hubUrl: string, cluster: string): string {
  if (/^\.{0,2}$|\//.test(cluster)) throw new Error(`${JSON.stringify(cluster)} is not a cluster's name or ID`);
  return `${hubUrl}/clusters/${encodeURIComponent(cluster)}/proxy`;
}

/** The flags that point kubectl at the hub or through it. Only the URL changes, so any way of logging in works. */
export class Route {
  readonly #hubUrl: string;
  readonly #tls: string[];

  private constructor(server: string, serverName: string | undefined) {
    this.#hubUrl = hubUrlOf(server);
    // kubectl forgets the kubeconfig's TLS name once it is given a server.
    this.#tls = serverName ? [`--tls-server-name=${serverName}`] : [];
  }

  static async of(invocation: Invocation): Promise<Route> {
    const given = valueOf(invocation, 'server');
    if (given) return new Route(given, undefined);
    const files = connectionFlags(invocation).filter((flag) => flag.startsWith('--kubeconfig='));
    const config = await askKubectlForJson<Kubeconfig>(['config', 'view', ...files]);
    const context = valueOf(invocation, 'context') ?? config['current-context'];
    const name =
      valueOf(invocation, 'cluster') ?? config.contexts?.find((each) => each.name === context)?.context.cluster;
    const cluster = config.clusters?.find((each) => each.name === name)?.cluster;
    if (cluster?.server) return new Route(cluster.server, cluster['tls-server-name']);
    const problem = context ? `no server for context "${context}"` : 'no current context';
    throw new Error(`the kubeconfig has ${problem}: set KUBECONFIG to the hub's`);
  }

  toHub(): string[] {
    return [`--server=${this.#hubUrl}`, ...this.#tls];
  }

  toCluster(cluster: string): string[] {
    return [`--server=${proxyUrl(this.#hubUrl, cluster)}`, ...this.#tls];
  }

  /** For reads, which the hub merges. */
  toEveryCluster(selector = ''): string[] {
    return this.toCluster(everyCluster(selector));
  }
}
