import { keyOf, type Delivery, type Subscription } from '@umbra/api';
import { parseRevisionKey, PARTS } from '@umbra/delivery';
import { holds } from '@umbra/interpreter';
import type { KubeObject } from '@umbra/kube';
import { contentOf, delivery, subscription } from '../testing/manifests.js';
import type { MemoryStore } from '../testing/memory-store.js';
import { ensure } from './ensure.js';
import { selectedBy } from './expectation.js';
import { objectNamed, type Run } from './run.js';
import { SUBSCRIPTIONS, TEMPLATES, type TemplateName } from './steps.js';

/** What a stored Revision has of each template, read from the store without the hub's index. */
function valuesIn(store: MemoryStore, uid: string, number: number): Map<TemplateName, string | undefined> {
  const parts = [...store.entries.values()]
    .filter(({ key }) => key.startsWith(`${PARTS}/${uid}/`))
    .map(({ key, value }) => ({
      ...parseRevisionKey(key),
      object: (JSON.parse(value) as { object?: KubeObject }).object,
    }))
    .filter((part) => part.number <= number)
    .sort((a, b) => a.number - b.number);
  const valueOf = (name: TemplateName): string | undefined =>
    contentOf(parts.findLast(({ id }) => id === keyOf(objectNamed(name)))?.object);
  return new Map(TEMPLATES.map((name) => [name, valueOf(name)]));
}

function read(run: Run, object: KubeObject, replica = 0): Promise<KubeObject | undefined> {
  return run.world.clock.finish(run.world.caller('admin', replica).get(object));
}

/** Whatever says Ready must be about the templates as they were last written. */
export async function checkReady(run: Run, replica: number): Promise<void> {
  const { world, written } = run;
  if (!run.isResponsive(replica)) return;
  for (const name of SUBSCRIPTIONS) {
    const state = written.subscriptions[name];
    const stored = state && ((await read(run, subscription(name, []), replica)) as Subscription | undefined);
    if (!state || !stored) continue;
    for (const [cluster, agent] of world.agents) {
      const isClaimed =
        (holds(stored, 'Ready') &&
          stored.status?.bindingClusters?.some((binding) => binding.endsWith(`/${cluster}`))) ||
        holds(await read(run, delivery(name, cluster), replica), 'Ready');
      for (const { name: template, value } of isClaimed ? selectedBy(written, state) : []) {
        const wasSent = agent.received.some(
          ({ order }) => order.action === 'apply' && contentOf(order.object) === value,
        );
        ensure(
          wasSent,
          'Ready is never said of older content',
          `${name} is, in ${cluster}, which lacks ${template} at ${value}`,
        );
      }
    }
  }
}

/** At rest, the latest Revision is what was written, and a cluster's orders are those of the Revision that it is at. */
export async function checkRevisions(run: Run): Promise<void> {
  const { world, written } = run;
  for (const name of SUBSCRIPTIONS) {
    const state = written.subscriptions[name];
    const stored = state && ((await read(run, subscription(name, []))) as Subscription | undefined);
    if (!state || !stored) continue;
    const { uid = '' } = stored.metadata;
    const selected = new Map(selectedBy(written, state).map((template) => [template.name, template.value]));
    for (const [template, value] of valuesIn(world.store, uid, stored.status?.revision ?? 0))
      ensure(
        value === selected.get(template),
        'the latest Revision is what was written',
        `${name} has ${template} at ${value}`,
      );

    for (const [cluster, agent] of world.agents) {
      const { revision, problems = [] } =
        ((await read(run, delivery(name, cluster))) as Delivery | undefined)?.status ?? {};
      const other = SUBSCRIPTIONS.find((found) => found !== name) ?? '';
      const isShared = (await read(run, delivery(other, cluster))) !== undefined;
      for (const [template, value] of revision === undefined ? [] : valuesIn(world.store, uid, revision)) {
        const order = agent.orderFor(objectNamed(template));
        const ordered = order?.action === 'apply' ? contentOf(order.object) : undefined;
        const reason = problems.find(({ object }) => object === order?.key)?.reason;
        const isNamed = reason !== undefined && (isShared || reason === 'Forbidden' || reason === 'StillNeeded');
        // A dependency that is held where it already is at the right version is no problem.
        const isThere = order?.action === 'hold' && contentOf(agent.get(objectNamed(template))) === value;
        ensure(
          ordered === value || isNamed || isThere || (isShared && value === undefined),
          "at rest, a cluster's orders are one Revision's",
          `${cluster} is at ${name}.${revision}, which has ${template} at ${value}, but its order is ${order?.action} ${ordered}`,
        );
      }
    }
  }
}
