import { applyAll, configMap, find, inClusters, reaches, subscription, until, type Hub } from '../harness/index.js';

/**
 * Resolves once the hub has worked out every status for itself. Until then, a hub that has just started only repeats
 * what is stored. It works in passes, one after another, and the first takes in everything. So when a Subscription
 * that sends nothing has had its status written twice, the pass that wrote it the first time has ended.
 */
export async function statusIsCurrent(hub: Hub): Promise<void> {
  const probe = subscription('default/status-probe', []);
  for (const feed of ['first', 'second']) {
    await applyAll(hub, subscription('default/status-probe', [configMap(`default/${feed}`)], inClusters('nowhere')));
    await reaches(hub, probe, 'Applied', 'FeedNotFound');
  }
  await hub.client.delete(probe);
  await until('the status probe to go', async () => !(await find(hub, probe)));
}
