// A hub and two real clusters on this machine, and a walk from a claim to its volumes.
import { once } from 'node:events';
import { existsSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { messageOf } from '@umbra/kube';
import { builtProgram, provisionVolumes, startAgent, startCluster, startHub, type Cluster } from '../harness/index.js';
import { whyNoPods } from '../harness/abilities.js';
import { busyboxImage } from '../harness/image.js';
import { allFinished, Teardown } from '../harness/teardown.js';
import { offerConsole } from './console.js';
import { Shell } from './shell.js';
import { copyFile, tellStory } from './story.js';

const ENVIRONMENTS = { c1: 'dev', c2: 'prod' };
/** The clusters have no network, so this machine's BusyBox stands in for the image of a volume's helper pod. */
const HELPER_IMAGE = 'docker.io/library/busybox:1.37';

async function demo(teardown: Teardown, staysUp: boolean): Promise<void> {
  const kept = <T extends { stop(): Promise<void> }>(started: T): T => {
    teardown.add(() => started.stop());
    return started;
  };
  if (!existsSync(builtProgram('umbra-hub'))) throw new Error('the programs are not built: run `npm run build`');
  const shell = kept(await Shell.open());
  const nodes = whyNoPods() === undefined;
  shell.say('Starting a hub and two Kubernetes clusters. The first run installs etcd and Kubernetes.');
  const startMember = async ([name, env]: [string, string]): Promise<{
    name: string;
    env: string;
    cluster: Cluster;
  }> => {
    const cluster = kept(await startCluster({ nodes }));
    if (nodes) await cluster.loadImage({ ...(await busyboxImage(join(cluster.folder, 'helper'))), name: HELPER_IMAGE });
    await provisionVolumes(cluster);
    console.log(`${name} is up at ${cluster.server}`);
    return { name, env, cluster };
  };
  const [hub, members] = await allFinished([
    startHub().then(kept),
    allFinished(Object.entries(ENVIRONMENTS).map(startMember)),
  ]);
  console.log(`The hub is up at ${hub.url}`);
  shell.useHub(hub.kubeconfig);

  shell.say('Each cluster runs an agent, which joins with a token. The token decides its labels.');
  for (const { name, env, cluster } of members) {
    const token = (await shell.run(`kubectl umbra token create --join --labels env=${env} -o token`)).trim();
    shell.show(`umbra-agent --hub ${hub.url} --ca-file ca.crt --token ${token} --name ${name} &`);
    kept(await startAgent({ hub, cluster, name, token }));
  }
  await tellStory(shell, hub.client);
  if (nodes) await copyFile(shell);
  else shell.say('As root, and with containerd, the clusters run pods, and the tour ends with a file in both volumes.');
  if (!staysUp)
    return shell.say('Without --once the fleet stays up, and `kubectl umbra console` shows it in a browser.');

  const limit = nodes ? 'It has a network of its own.' : 'Its clusters have no nodes, so pods stay Pending.';
  shell.say(`The fleet stays up until Ctrl-C. ${limit} In another terminal:`);
  if (nodes) {
    const network = readlinkSync('/proc/self/ns/net').replace(/\D/g, '');
    console.log(`nsenter --net --target "$(lsns --type net -no NS,PID | awk '$1 == ${network} { print $2 }')"`);
  }
  console.log(`source ${shell.settingsFile}\nkubectl umbra --help\n`);
  for (const { name, cluster } of members) console.log(`${name}'s own kubeconfig is ${cluster.kubeconfig}`);
  shell.say('Or see it all in a browser.');
  shell.show('kubectl umbra console --no-open');
  await offerConsole(hub.kubeconfig, teardown);
  await Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')]);
}

const teardown = new Teardown();
try {
  const { values } = parseArgs({ options: { once: { type: 'boolean' } } });
  await demo(teardown, !values.once);
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
} finally {
  await teardown.run();
}
