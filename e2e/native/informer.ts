import { KubeConfig, makeInformer, type KubernetesObject, type ObjectCache } from '@kubernetes/client-node';
import { Client } from '@umbra/client';

export type Cache<T extends KubernetesObject> = ObjectCache<T> & { stop(): Promise<void> };

/** The informer of Kubernetes' own JavaScript client. Like controller-runtime's, it reads only from its list and watch. */
export async function startInformer<T extends KubernetesObject>(
  kubeconfig: string,
  context: string,
  path: string,
): Promise<Cache<T>> {
  const config = new KubeConfig();
  config.loadFromFile(kubeconfig);
  config.setCurrentContext(context);
  const client = Client.fromKubeconfig({ path: kubeconfig, context });
  const informer = makeInformer<T>(config, path, () => client.request({ path }));
  await informer.start();
  return {
    get: (name, namespace) => informer.get(name, namespace),
    list: (namespace) => informer.list(namespace),
    stop: () => informer.stop().finally(() => client.close()),
  };
}
