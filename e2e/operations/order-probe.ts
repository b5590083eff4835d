import { ANNOTATION } from '@umbra/api';
import { applyAll, configMap, find, inClusters, reaches, subscription, until, type Hub } from '../harness/index.js';
import type { Site } from './released-fleet.js';

/**
 * Prepares a way to learn, once and with no write to any cluster, that agents have all their orders and have carried
 * them out. It delivers an object that is annotated to be kept. The function that it gives deletes that object's
 * Subscription, which goes only when every agent has confirmed the removal. An agent confirms none until the hub that
 * it is connected to has told it that its orders are complete.
 */
export async function plantOrderProbe(hub: Hub, name: string, sites: Site[]): Promise<(hub: Hub) => Promise<void>> {
  const kept = configMap(`default/${name}`, undefined, { annotations: { [ANNOTATION.onRemove]: 'Keep' } });
  const probe = subscription(`default/${name}`, [kept], inClusters(...sites.map((site) => site.name)));
  await applyAll(hub, kept, probe);
  await reaches(hub, probe, 'Ready');
  return async (laterHub) => {
    await laterHub.client.delete(probe);
    await until('the agents to have all their orders', async () => !(await find(laterHub, probe)));
    // An agent works on many orders at once, so earlier ones may still be under way.
    for (const site of sites) await until(`the agent of ${site.name} to be idle`, () => isIdle(site));
  };
}

async function isIdle({ agentAddress }: Site): Promise<boolean> {
  const metrics = await (await fetch(`http://${agentAddress}/metrics`)).text();
  return ['apply', 'report'].every((queue) => metrics.includes(`\numbra_agent_${queue}_queue_depth 0\n`));
}
