import type { Cluster, Explanation } from '@umbra/api';
import { Client, type Ref } from '@umbra/client';
import { hasCode, type KubeObject } from '@umbra/kube';
import { CLUSTERS, SUBSCRIPTIONS } from '@umbra/overview';
import type { Command } from 'commander';
import { askKubectlForJson } from './relay/kubectl.js';
import { withProgress } from './terminal/progress.js';

export const WRITER = { fieldManager: 'kubectl-umbra' };

interface ConnectionOptions {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
}

/** The hub that the command line names. */
export class Hub {
  readonly client: Client;
  readonly namespace: string;
  /** Whether the namespace came from `--namespace`, and not from the context. */
  readonly isNamespaceGiven: boolean;
  /** Point kubectl at the same hub. */
  readonly flags: string[];

  private constructor({ kubeconfig, context, namespace }: ConnectionOptions) {
    this.client = Client.fromKubeconfig({ path: kubeconfig, context, proxyFromEnvironment: true });
    this.namespace = namespace || this.client.namespace;
    this.isNamespaceGiven = Boolean(namespace);
    const given = Object.entries({ kubeconfig, context, namespace });
    this.flags = given.flatMap(([name, value]) => (value ? [`--${name}=${value}`] : []));
  }

  static async use(command: Command, work: (hub: Hub) => Promise<void>): Promise<void> {
    const hub = new Hub(command.optsWithGlobals<ConnectionOptions>());
    try {
      // A credential plugin may prompt, and the progress line would overwrite that.
      await hub.client.loadCredentials();
      await withProgress(`Connecting to ${hub.client.server}`, () => hub.#check());
      await work(hub);
    } finally {
      hub.client.close();
    }
  }

  /** kubectl resolves the kind, so that every spelling it knows works here too. */
  async find(words: string[]): Promise<KubeObject> {
    if (words.join('/').split('/').length !== 2) throw new Error('name one object as KIND/NAME, such as deploy/web');
    return askKubectlForJson<KubeObject>(['get', ...this.flags, words.join('/')]);
  }

  async explain(template: KubeObject): Promise<Explanation> {
    return this.client.get<Explanation>(template, { subresource: 'why' }).catch((cause: unknown) => {
      if (!hasCode(cause, 404) || cause.details?.name) throw cause;
      throw new Error(`${template.kind} ${template.metadata.name} is not a template`, { cause });
    });
  }

  async clusterName(nameOrId: string): Promise<string> {
    const { items } = await this.client.list<Cluster>(CLUSTERS);
    const cluster = items.find(({ metadata, spec }) => metadata.name === nameOrId || spec.clusterId === nameOrId);
    if (!cluster) throw new Error(`you have no cluster named ${nameOrId}`);
    return cluster.metadata.name;
  }

  subscription(operand: string): Ref {
    const name = operand.replace(/^(subs?|subscriptions?)(\.[a-z.]+)?\//i, '');
    if (name.includes('/')) throw new Error(`${operand} is not a Subscription`);
    return { ...SUBSCRIPTIONS, namespace: this.namespace, name };
  }

  async #check(): Promise<void> {
    await this.client.resourceOf(CLUSTERS).catch((cause: unknown) => {
      if (!hasCode(cause, 404)) throw cause;
      throw new Error(`${this.client.server} is not an Umbra hub: give the hub's --kubeconfig or --context`, { cause });
    });
  }
}

/** A Grant may cover Subscriptions and not their Deliveries. What is shown then goes without them. */
export function unlessUnreadable(error: unknown): undefined {
  if (!hasCode(error, 403)) throw error;
}
