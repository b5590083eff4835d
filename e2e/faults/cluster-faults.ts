import { setTimeout as sleep } from 'node:timers/promises';
import { applyAll, startAgent, startWebhook, until } from '../harness/index.js';
import type { Bundle } from './bundle.js';
import type { Random } from './random.js';
import type { Rig, Site } from './rig.js';

/** `outlast` resolves when the hub has stopped saying Ready, or has said it for longer than it may of a wrong cluster. */
export type Scene = { rig: Rig; site: Site; bundle: Bundle; random: Random; outlast: () => Promise<void> };

const MAX_LINGER_MS = 2000;

async function restore({ site, bundle }: Scene): Promise<void> {
  const putBack = site.snapshotEtcd();
  await bundle.write('plain');
  await until('the edit', async () => (await bundle.isReady()) && !(await bundle.differenceIn(site)));
  await putBack();
}

async function secondAgent({ rig: { hub }, site, bundle, random }: Scene): Promise<void> {
  const second = await startAgent({ hub, cluster: site, name: site.name });
  try {
    await bundle.write('plain');
    await bundle.delete('optional');
    await sleep(random.below(MAX_LINGER_MS));
    await site.agent.kill(random.pick(['SIGKILL', 'SIGTERM']));
    await until('the second agent to act', async () => (await bundle.isReady()) && !(await bundle.differenceIn(site)));
    await site.agent.restart();
  } finally {
    await second.stop();
  }
}

async function hangingWebhook({ site, bundle, outlast }: Scene): Promise<void> {
  const webhook = await startWebhook(site);
  const configuration = webhook.validating('hangs', 'configmaps', { objectSelector: { matchLabels: bundle.labels } });
  let calls = 0;
  webhook.beforeAnswer = () => calls++;
  await applyAll(site, configuration);
  const plain = bundle.objectOf('plain');
  await until('the webhook', () => site.client.patch(plain, {}, { dryRun: true }).then(() => calls));
  webhook.beforeAnswer = () => new Promise(() => undefined);
  // A deletion passes the webhook, and putting the object back does not.
  await site.client.delete(plain);
  await outlast();
  await site.client.delete(configuration);
  webhook.stop();
}

async function fight({ site: { client }, bundle, outlast }: Scene): Promise<void> {
  const plain = bundle.objectOf('plain');
  const peace = new AbortController();
  const only = { fieldSelector: `metadata.name=${plain.metadata.name}`, signal: peace.signal };
  const strike = async (): Promise<void> => {
    for await (const event of client.watch({ apiVersion: 'v1', kind: 'ConfigMap' }, only))
      if ('object' in event) await client.patch(plain, { data: { version: 'rival' } }, { fieldManager: 'rival' });
  };
  await Promise.all([strike(), outlast().finally(() => peace.abort())]);
}

async function remadeTemplate({ site: { agent }, bundle }: Scene): Promise<void> {
  await agent.kill();
  await bundle.delete('frozen');
  await bundle.write('frozen');
  await agent.restart();
}

/** What goes wrong inside a cluster. Each resolves when it is over. */
export const CLUSTER_FAULTS: Record<string, (scene: Scene) => Promise<void>> = {
  'a restore from a snapshot': restore,
  'a second agent': secondAgent,
  'a hanging webhook': hangingWebhook,
  'a fight over a field': fight,
  'a template made again': remadeTemplate,
};
