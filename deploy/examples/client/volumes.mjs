// From a claim on the hub to its volume in each cluster.
import { Client } from 'umbra-fleet/client';

const hub = Client.fromKubeconfig();
const claim = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace: 'shop', name: 'data' };

const { items: volumes } = await hub.bound(claim);
for (const { metadata, spec, status } of volumes) {
  console.log(metadata.labels['umbra.dev/cluster'], metadata.name, spec.capacity.storage, status.phase);
}
hub.close();
