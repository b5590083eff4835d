// Lists, logs and exec in one cluster, through the hub and with one client.
import { Client } from 'umbra-fleet/client';

const hub = Client.fromKubeconfig();
const c1 = hub.cluster('c1');

const { items: pods } = await c1.list(
  { apiVersion: 'v1', kind: 'Pod', namespace: 'shop' },
  { labelSelector: 'app=web' },
);
for (const pod of pods) {
  for await (const line of c1.logLines(pod, { tailLines: 10 })) console.log(`${pod.metadata.name}: ${line}`);
  const { exitCode, stdout } = await c1.exec(pod, ['wc', '-c'], { stdin: 'four' });
  console.log(`wc counted ${stdout.trim()} and ended with ${exitCode}`);
}
hub.close();
