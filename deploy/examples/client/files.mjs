// Copies this file into a claim in every cluster that is labelled env=dev.
import { fileURLToPath } from 'node:url';
import { Client } from 'umbra-fleet/client';

const hub = Client.fromKubeconfig();
const outcomes = await hub.eachCluster({ labelSelector: 'env=dev' }, (cluster) =>
  cluster.volume({ namespace: 'shop', name: 'data' }).upload(fileURLToPath(import.meta.url), '/scripts/'),
);
for (const { cluster, value, reason } of outcomes) console.log(cluster, reason?.message ?? `got ${value.files} file`);
hub.close();
