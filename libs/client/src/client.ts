import type { ClientRequest } from 'node:http';
import type { Duplex, Readable } from 'node:stream';
import { UMBRA_API } from '@umbra/api';
import { eachAtOnce } from '@umbra/runtime';
import { refOf, segment } from './discovery.js';
import { serverEndpoint, type ServerOptions } from './endpoint.js';
import { execInPod } from './exec.js';
import { KubeconfigEndpoint, type KubeconfigOptions } from './kubeconfig.js';
import { linesOf } from './lines.js';
import { deleteOptions, ObjectClient } from './object-client.js';
import { connectToPod } from './port-forward.js';
import { Transport } from './transport.js';
import type * as T from './types.js';
import type { ClaimTarget, VolumeOptions } from './volume/types.js';
import { Volume } from './volume/volume.js';

const CLUSTERS_AT_ONCE = 8;

/**
 * A client for any kind, on the hub or on any Kubernetes API server. A call that the server refuses throws
 * `StatusError`, one that does not get through throws `ConnectionError`, and one that is aborted throws the signal's
 * reason. Throttled calls are retried.
 */
export class Client extends ObjectClient {
  readonly #transport: Transport;
  readonly #ownsConnections: boolean;

  private constructor(transport: Transport, ownsConnections = true) {
    super(transport);
    this.#transport = transport;
    this.#ownsConnections = ownsConnections;
  }

  static fromKubeconfig(options: KubeconfigOptions = {}): Client {
    return new Client(new Transport(new KubeconfigEndpoint(options)));
  }

  static fromServer(options: ServerOptions): Client {
    return new Client(new Transport(serverEndpoint(options)));
  }

  /** The server's URL, with any path prefix. */
  get server(): string {
    return this.#transport.server;
  }

  /** Gets the credentials now, and not at the first request. A kubeconfig's credential plugin may prompt for them. */
  async loadCredentials(): Promise<void> {
    await this.#transport.endpoint.credentials();
  }

  /** The live API of one of the hub's clusters, by name or ID. It shares this client's connections. */
  cluster(name: string): Client {
    return new Client(this.#transport.under(`/clusters/${segment(name, 'cluster')}/proxy`), false);
  }

  /**
   * On the hub: does the work in each of the named or selected clusters, eight at a time. A failure does not stop the
   * rest, and is among the outcomes.
   */
  async eachCluster<R>(
    choice: string[] | T.EachClusterOptions,
    work: (cluster: Client, name: string) => Promise<R>,
  ): Promise<T.ClusterOutcome<R>[]> {
    const names = Array.isArray(choice)
      ? choice
      : (await this.list({ apiVersion: UMBRA_API, kind: 'Cluster' }, choice)).items.map(
          ({ metadata }) => metadata.name,
        );
    const outcomes: T.ClusterOutcome<R>[] = [];
    await eachAtOnce(names.entries(), CLUSTERS_AT_ONCE, async ([index, cluster]) => {
      try {
        outcomes[index] = { cluster, status: 'fulfilled', value: await work(this.cluster(cluster), cluster) };
      } catch (reason) {
        outcomes[index] = { cluster, status: 'rejected', reason };
      }
    });
    return outcomes;
  }

  /** Ends requests and watches, those made through `cluster()` too. On a client from `cluster()` it does nothing. */
  close(): void {
    if (this.#ownsConnections) this.#transport.close();
  }

  async logs(pod: T.PodTarget, options: T.LogOptions = {}): Promise<Readable> {
    const { signal, headers, timeoutMs, sinceTime, ...rest } = options;
    const query = { ...rest, sinceTime: sinceTime?.toISOString() };
    return this.#transport.stream({ path: this.#podPath(pod, 'log'), query, signal, headers, timeoutMs });
  }

  async *logLines(pod: T.PodTarget, options: T.LogOptions = {}): AsyncGenerator<string> {
    const logs = await this.logs(pod, options);
    try {
      yield* linesOf(logs);
    } catch (error) {
      throw error instanceof RangeError ? error : this.#transport.failure(error, options.signal);
    }
  }

  /** Runs a command to its end. An exit code other than 0 is a result, not an error. */
  async exec(pod: T.PodTarget, command: string[], options: T.ExecOptions = {}): Promise<T.ExecResult> {
    return execInPod(this.#transport, { path: this.#podPath(pod, 'exec'), command }, options);
  }

  /** One TCP connection to a pod's port. The protocol has no half-close, so `destroy()` it to hang up. */
  async portForward(pod: T.PodTarget, port: number, options: T.CallOptions = {}): Promise<Duplex> {
    return connectToPod(this.#transport, { path: this.#podPath(pod, 'portforward'), port }, options);
  }

  /** Deletes a pod, or throws a 429 if a disruption budget forbids that. */
  async evict(pod: T.PodTarget, options: T.DeleteOptions = {}): Promise<void> {
    const { name, namespace } = this.#podRef(pod);
    const metadata = { name, namespace };
    const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata, deleteOptions: deleteOptions(options) };
    await this.request({ ...options, method: 'POST', path: this.#podPath(pod, 'eviction'), body });
  }

  /** In a cluster, and not on the hub: the files of a PersistentVolumeClaim. */
  volume(claim: ClaimTarget, options: VolumeOptions = {}): Volume {
    const ref = refOf({ ...claim, apiVersion: 'v1', kind: 'PersistentVolumeClaim' }, this.namespace);
    return new Volume(this, ref, options);
  }

  /** A raw request that carries this client's credentials. The caller ends it, and handles its errors and upgrades. */
  open(options: T.OpenOptions): Promise<ClientRequest> {
    return this.#transport.open(options);
  }

  #podRef(pod: T.PodTarget): T.Ref {
    return refOf({ ...pod, apiVersion: 'v1', kind: 'Pod' }, this.namespace);
  }

  #podPath(pod: T.PodTarget, subresource: string): string {
    const { name, namespace = '' } = this.#podRef(pod);
    return `/api/v1/namespaces/${segment(namespace, 'namespace')}/pods/${segment(name, 'name')}/${subresource}`;
  }
}
