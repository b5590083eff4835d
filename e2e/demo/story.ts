import type { Client } from '@umbra/client';
import { valueAt } from '@umbra/kube';
import { until } from '../harness/index.js';
import type { Shell } from './shell.js';

const CLAIM = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace: 'shop', name: 'data' };
const SUBSCRIPTION = { ...CLAIM, apiVersion: 'apps.clusternet.io/v1alpha1', kind: 'Subscription' };

/** From a claim on the hub to its volumes, in clusters c1 (env=dev) and c2 (env=prod). */
export async function tellStory(shell: Shell, hub: Client): Promise<void> {
  const boundIn = (clusters: number): Promise<unknown> =>
    until(`the claim to be bound in ${clusters} clusters`, async () => {
      const [claim, subscription, volumes] = await Promise.all([
        hub.get(CLAIM),
        hub.get(SUBSCRIPTION),
        hub.bound(CLAIM),
      ]);
      return (
        valueAt(claim, ['status', 'phase']) === 'Bound' &&
        valueAt(subscription, ['status', 'readyClusters']) === clusters &&
        volumes.items.filter((volume) => valueAt(volume, ['status', 'phase']) === 'Bound').length === clusters
      );
    });
  await shell.run('kubectl get clusters -L env');

  shell.say('Store a claim on the hub, with a Subscription that sends it to the clusters labelled env=dev.');
  await shell.run('kubectl umbra apply -f deploy/examples/claim-to-volume.yaml');
  await boundIn(1);

  shell.say('c1 has bound it. The hub shows that on the claim, and finds the volume by its real name.');
  await shell.run('kubectl umbra get pvc data -n shop');
  const volume = valueAt(await hub.get(CLAIM), ['spec', 'volumeName']) as string;
  await shell.run(`kubectl umbra get pv ${volume}`);

  shell.say('Placement follows labels. Relabelled, c2 gets the claim and binds a volume of its own.');
  await shell.run('kubectl umbra label cluster c2 env=dev --overwrite');
  await boundIn(2);
  await shell.run('kubectl umbra get pv');
  await shell.run('kubectl umbra tree sub/data -n shop');

  shell.say('Those are reports, which the hub keeps. Any kubectl verb can also go to the clusters live.');
  await shell.run('kubectl umbra get pvc -n shop --all-clusters');

  shell.say("A user with a Grant for c1 sees only c1's volume, and is refused in c2.");
  await shell.run('kubectl umbra apply -f deploy/examples/grant.yaml');
  await shell.run('kubectl umbra token create --user alice --group shop-team -o kubeconfig > alice.kubeconfig');
  await shell.run('kubectl umbra get pv --kubeconfig alice.kubeconfig');
  await shell.run('kubectl get --raw /clusters/c2/proxy/api/v1/namespaces/shop/pods --kubeconfig alice.kubeconfig', 1);

  shell.say('The whole fleet, on one screen.');
  await shell.run('kubectl umbra status');
}

/** The end of the story, which needs clusters that run pods. */
export async function copyFile(shell: Shell): Promise<void> {
  shell.say('Put a file in both volumes. No pod mounts the claim, so each cluster runs a helper for a moment.');
  await shell.run('echo "Hello from the hub" > hello.txt');
  await shell.run('kubectl umbra volume cp hello.txt data:/ -n shop --all-clusters');
  await shell.run('kubectl umbra volume shell data -n shop --all-clusters -- cat hello.txt');
}
