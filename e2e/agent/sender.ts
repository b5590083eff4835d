import { UMBRA_API, type Delivery } from '@umbra/api';
import type { JsonObject, KubeObject } from '@umbra/kube';
import { applyAll, configMap, manifest, reaches, subscription, until, type Hub } from '../harness/index.js';

export const ADOPT = { conflictResolution: 'Adopt' };

/** Sends objects through a hub, with Subscriptions in the namespace `default`, and reads what became of them. */
export class Sender {
  #markers = 0;

  constructor(readonly hub: Hub) {}

  send(name: string, objects: KubeObject[], spec?: JsonObject): Promise<void> {
    return applyAll(this.hub, ...objects, subscription(`default/${name}`, objects, spec));
  }

  /** Sends, and waits until every cluster has applied it. */
  async deliver(name: string, objects: KubeObject[], spec?: JsonObject): Promise<void> {
    await this.send(name, objects, spec);
    await this.reaches(name, 'Applied');
  }

  reaches(name: string, type: string, reason?: string): Promise<KubeObject> {
    return reaches(this.hub, subscription(`default/${name}`, []), type, reason);
  }

  unsubscribe(name: string): Promise<KubeObject> {
    return this.hub.client.delete(subscription(`default/${name}`, []));
  }

  /** What a Subscription's Delivery in c1 says is wrong, one line for each object. */
  async problems(name: string): Promise<string> {
    const { status } = await this.hub.client.get<Delivery>(manifest(UMBRA_API, 'Delivery', `default/${name}.c1`));
    return (status?.problems ?? []).map(({ object, reason, message }) => `${object} ${reason}: ${message}`).join('\n');
  }

  /** Waits until the Delivery says something that matches, and gives all that it says. */
  says(name: string, pattern: RegExp): Promise<string> {
    return until(`the Delivery of ${name} to say ${pattern}`, async () => {
      const problems = await this.problems(name);
      if (!pattern.test(problems)) throw new Error(`it says: ${problems}`);
      return problems;
    });
  }

  /** Resolves once every agent has carried out an order that came after all earlier ones. */
  catchUp(): Promise<void> {
    const name = `marker-${++this.#markers}`;
    return this.deliver(name, [configMap(`default/${name}`)]);
  }
}

/** A CRD in the group `example.com` whose versions take any content. The first is the one that is stored. */
export function definition(kind: string, versions: string[] = ['v1'], spec: JsonObject = {}): KubeObject {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return manifest('apiextensions.k8s.io/v1', 'CustomResourceDefinition', `${plural}.example.com`, {
    spec: {
      group: 'example.com',
      scope: 'Namespaced',
      names: { kind, plural },
      versions: versions.map((name, at) => ({ name, served: true, storage: at === 0, schema })),
      ...spec,
    },
  });
}
