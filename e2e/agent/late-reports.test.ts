import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { applyAll, configMap, manifest, startFleet, startWebhook, subscription, until } from '../harness/index.js';
import { Sender } from './sender.js';

const CLUSTER = manifest('umbra.dev/v1alpha1', 'Cluster', 'c1');

let fleet, hub, c1, sender, webhook;
const version = (name, key) => configMap(`default/${name}`, { key }, { labels: { hooked: 'yes' } });
const valueIn = async (name) => (await c1.client.get(version(name))).data.key;
const reported = (name, value) =>
  until(`${value} to be reported`, async () => (await hub.client.reports(version(name))).items[0].data.key === value);
const ordersSent = async (action) =>
  Number(
    new RegExp(`orders_total\\{action="${action}"\\} (\\d+)`).exec(await hub.client.text({ path: '/metrics' }))?.[1] ??
      0,
  );

async function sending(action, change) {
  const before = await ordersSent(action);
  await change();
  await until(`an order to ${action}`, async () => (await ordersSent(action)) > before);
}

/** Delivers v1, and then v2, whose write the cluster keeps waiting until `answer` is called. */
async function beginEdit(name) {
  await sender.deliver(name, [version(name, 'v1')]);
  await until('its Revision', () => hub.client.get(manifest('umbra.dev/v1alpha1', 'Revision', `default/${name}.1`)));
  const written = [];
  let answer;
  const answered = new Promise((resolve) => (answer = resolve));
  webhook.beforeAnswer = ({ object }) => (written.push(object.data.key), answered);
  await applyAll(hub, version(name, 'v2'));
  await until('the write', () => written.length > 0);
  return { written, answer };
}

beforeAll(async () => {
  fleet = await startFleet({ clusters: 1, controllers: false });
  [hub, [c1]] = [fleet.hub, fleet.clusters];
  sender = new Sender(hub);
  webhook = await startWebhook(c1);
  let isAsked = false;
  webhook.beforeAnswer = () => (isAsked = true);
  await applyAll(c1, webhook.validating('slow', 'configmaps', { objectSelector: { matchLabels: { hooked: 'yes' } } }));
  await until('the webhook', () => c1.client.create(version('probe', ''), { dryRun: true }).then(() => isAsked));
});
afterEach(() => hub.client.patch(CLUSTER, { spec: { frozen: false } }));
afterAll(() => fleet?.stop());

describe('an order to keep the version that was last reported', () => {
  it('does not undo a write that was under way, and drift is put back to that', async () => {
    const { written, answer } = await beginEdit('slow');
    const pause = (paused) => hub.client.patch(subscription('default/slow', []), { spec: { paused } });
    await sending('hold', () => pause(true));
    await hub.client.patch(CLUSTER, { spec: { frozen: true } });
    await sending('apply', () => pause(false));
    answer();
    await reported('slow', 'v2');
    await c1.client.patch(version('slow'), { data: { key: 'by hand' } });
    await until('the repair', async () => (await valueIn('slow')) === 'v2');
    expect(written).toEqual(['v2', 'by hand', 'v2']);
  });

  it('does not undo a write that the agent died before reporting', async () => {
    const { written, answer } = await beginEdit('lost');
    await hub.kill();
    answer();
    await until('the write', async () => (await valueIn('lost')) === 'v2');
    await c1.agent.kill();
    await hub.restart();
    await hub.client.patch(CLUSTER, { spec: { frozen: true } });
    await c1.agent.restart();
    await reported('lost', 'v2');
    await hub.client.patch(CLUSTER, { spec: { frozen: false } });
    await sender.reaches('lost', 'Applied');
    expect(written).not.toContain('v1');
  });
});
