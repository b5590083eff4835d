// Stores a template, sends it to every cluster, and waits until all of them have it.
import { Client } from 'umbra-fleet/client';

const hub = Client.fromKubeconfig();
const metadata = { namespace: 'shop', name: 'settings' };
const options = { fieldManager: 'example', signal: AbortSignal.timeout(60_000) };

await hub.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { currency: 'EUR' } }, options);
const type = { apiVersion: 'apps.clusternet.io/v1alpha1', kind: 'Subscription' };
const feeds = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'settings' }];
await hub.apply({ ...type, metadata, spec: { subscribers: [{ clusterAffinity: {} }], feeds } }, options);

const only = { fieldSelector: 'metadata.name=settings', signal: options.signal };
for await (const { object } of hub.watch({ ...type, namespace: 'shop' }, only)) {
  if (object?.status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True')) {
    console.log(`ready in ${object.status.readyClusters} clusters`);
    break;
  }
}
hub.close();
