import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import {
  applyAll,
  canRunRelease,
  conditionOf,
  configMap,
  deployment,
  find,
  manifest,
  namespace,
  reaches,
  RELEASES,
  startAgent,
  startFleet,
  startWebhook,
  subscription,
  until,
  writeKubeconfig,
} from '../harness/index.js';
import { definition, Sender } from './sender.js';

const CLUSTER = manifest('umbra.dev/v1alpha1', 'Cluster', 'c1');
const CHART = fileURLToPath(new URL('../../deploy/charts/umbra-agent', import.meta.url));

let fleet, hub, c1, sender;
const value = async (object) => (await find(c1, object))?.data.key;
const several = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const missingAbilities = async () => (await hub.client.get(CLUSTER)).status.missingAbilities ?? [];

beforeAll(async () => {
  fleet = await startFleet({ clusters: 1, controllers: false });
  ({
    hub,
    clusters: [c1],
  } = fleet);
  sender = new Sender(hub);
});
afterAll(() => fleet?.stop());

describe('a part of a cluster that does not answer', () => {
  it('holds up only its own Subscription, if it is an admission webhook, and is reported', async () => {
    const webhook = await startWebhook(c1);
    const asked = new Set();
    let answer;
    const answered = new Promise((resolve) => (answer = resolve));
    const objectSelector = { matchLabels: { hangs: 'yes' } };
    const hanging = several(150, (index) => configMap(`stuck/c${index}`, undefined, { labels: { hangs: 'yes' } }));
    await applyAll(c1, namespace('stuck'), webhook.validating('hangs', 'configmaps', { objectSelector }));
    webhook.beforeAnswer = ({ name }) => asked.add(name);
    await until('the webhook', () => c1.client.create(hanging[0], { dryRun: true }).then(() => asked.delete('c0')));
    webhook.beforeAnswer = ({ name }) => (asked.add(name), answered);

    await applyAll(hub, namespace('stuck'));
    await sender.send('stuck', [...hanging, deployment('stuck/web')]);
    await until('a write to hang', () => asked.size > 0);
    await sender.deliver('elsewhere', [configMap('default/elsewhere'), deployment('default/elsewhere')]);
    await sender.deliver('beside', [configMap('stuck/beside'), deployment('stuck/beside')]);
    // No write has timed out yet, so the others did not wait for that.
    expect(await sender.problems('stuck')).not.toMatch(/ApplyFailed/);
    expect(await find(c1, deployment('stuck/web'))).toBeUndefined();
    await sender.says('stuck', /ConfigMap\/stuck\/c\d+ Waiting: .*has not answered/);
    answer();
    await sender.reaches('stuck', 'Applied');
  });

  it('holds up only its own kind, if it is a conversion webhook, and is reported', async () => {
    const webhook = await startWebhook(c1);
    const conversion = {
      strategy: 'Webhook',
      webhook: { clientConfig: webhook.clientConfig, conversionReviewVersions: ['v1'] },
    };
    await applyAll(hub, definition('Gadget', ['v1', 'v2'], { conversion }));
    await sender.deliver(
      'gadgets',
      several(100, (index) => manifest('example.com/v2', 'Gadget', `default/g${index}`)),
    );
    await c1.agent.kill();
    webhook.beforeAnswer = () => Promise.reject(new Error('down'));
    // The API server's cache would otherwise go on serving what it has converted.
    await c1.apiServer.restart();
    await c1.agent.restart();
    await sender.catchUp();
    await sender.says('gadgets', /Gadget.example.com\/default\/g\d+ Waiting: .*cannot list/);
    webhook.beforeAnswer = () => undefined;
    await sender.reaches('gadgets', 'Ready');
  });

  it('is sent a few large objects at a time, and none twice, if it is slow', async () => {
    const webhook = await startWebhook(c1);
    const asked = [];
    let [line, waiting, mostWaiting] = [Promise.resolve(), 0, 0];
    // One at a time, as a server does that has no processor to spare.
    webhook.beforeAnswer = ({ name, dryRun }) => {
      asked.push(name);
      mostWaiting = Math.max(mostWaiting, ++waiting);
      return (line = line.then(() => sleep(dryRun ? 0 : 600))).then(() => waiting--);
    };
    const large = several(26, (index) => {
      const crd = definition(`Large${index}`);
      crd.spec.versions[0].schema.openAPIV3Schema.description = 'x'.repeat(400_000);
      return crd;
    });
    await applyAll(c1, webhook.validating('slow', 'customresourcedefinitions'));
    await until('the webhook', () => c1.client.create(definition('Probe'), { dryRun: true }).then(() => asked.pop()));
    await c1.agent.kill();
    await sender.send('large', large);
    await c1.agent.restart();
    await sender.reaches('large', 'Ready');
    expect(asked.sort()).toEqual(large.map(({ metadata }) => metadata.name).sort());
    expect(mostWaiting).toBeLessThanOrEqual(13);
    await c1.client.delete(webhook.validating('slow', ''));
  });

  it('makes the Cluster not Ready, if it is etcd', async () => {
    c1.etcd.pause();
    await reaches(hub, CLUSTER, 'Ready', 'APIServerUnreachable').finally(() => c1.etcd.resume());
    await reaches(hub, CLUSTER, 'Ready');
    await sender.catchUp();
  });
});

it.each(['running', 'away'])('puts back what a restored cluster has lost, with the agent %s', async (agent) => {
  const [edited, added] = [configMap(`default/edited-${agent}`, { key: 'old' }), configMap(`default/added-${agent}`)];
  await sender.deliver(agent, [edited]);
  const restore = c1.snapshotEtcd();
  await sender.deliver(agent, [{ ...edited, data: { key: 'new' } }, added]);
  await expect.poll(() => value(edited)).toBe('new');
  await sender.catchUp();
  if (agent === 'away') await c1.agent.kill();
  await restore();
  if (agent === 'away') await c1.agent.restart();
  await expect.poll(() => value(edited)).toBe('new');
  await expect.poll(() => value(added)).toBe('value');
});

describe('a second agent', () => {
  it('waits for the first, and brings back nothing that was deleted meanwhile', async ({ onTestFinished }) => {
    const doomed = configMap('default/doomed');
    await sender.deliver('doomed', [doomed]);
    const second = await startAgent({ hub, cluster: c1, name: 'c1' });
    onTestFinished(() => second.stop().then(() => c1.agent.restart()));
    await expect.poll(() => second.logs()).toMatch(/another agent acts for this cluster/);
    await sender.unsubscribe('doomed');
    await until('the removal', async () => !(await find(hub, subscription('default/doomed', []))));
    expect(second.logs()).not.toMatch(/"connected"/);
    await c1.agent.kill('SIGTERM');
    await sender.catchUp();
    expect(await find(c1, doomed)).toBeUndefined();
  });

  it('takes over from one that is frozen, which then wakes and does nothing', async ({ onTestFinished }) => {
    const doomed = configMap('default/frozen');
    await sender.deliver('frozen', [doomed]);
    const second = await startAgent({ hub, cluster: c1, name: 'c1' });
    onTestFinished(() => second.stop());
    const { length } = c1.agent.logs();
    c1.agent.pause();
    await sender.unsubscribe('frozen');
    await until('the removal', async () => !(await find(hub, subscription('default/frozen', [])))).finally(() =>
      c1.agent.resume(),
    );
    await expect.poll(() => c1.agent.logs().slice(length)).toMatch(/another agent acts for this cluster/);
    await second.kill('SIGTERM');
    await sender.catchUp();
    expect(await find(c1, doomed)).toBeUndefined();
  });
});

describe('abilities', () => {
  beforeAll(() => c1.agent.kill('SIGTERM'));

  /** Starts an agent with just the rights that the chart gives one that is narrowed to `default`. */
  async function startNarrowed(withhold = (rule) => rule) {
    const values = 'hub.url=https://hub,hub.caSecret=ca,name=c1,namespaces={default}';
    const only = ['--show-only', 'templates/rbac.yaml'];
    const { stdout } = await c1.helm([
      'template',
      'umbra-agent',
      CHART,
      '-n',
      'umbra-system',
      '--set',
      values,
      ...only,
    ]);
    const applied = await c1.kubectl(['apply', '-f', '-', '-o', 'json'], { input: stdout });
    for (const role of JSON.parse(applied.stdout).items.filter(({ rules }) => rules))
      await c1.client.patch(role, { rules: role.rules.flatMap(withhold) });
    const token = (await c1.kubectl(['create', 'token', 'umbra-agent', '-n', 'umbra-system'])).stdout.trim();
    const kubeconfig = writeKubeconfig(join(c1.folder, 'narrowed'), { ...c1, user: { token } });
    return startAgent({ hub, cluster: { ...c1, kubeconfig }, name: 'c1', flags: ['--namespaces', 'default'] });
  }

  it('that a released agent lacks are named by the hub', async ({ onTestFinished, skip }) => {
    if (!(await canRunRelease(RELEASES[0]))) skip();
    const released = await startAgent({ hub, cluster: c1, name: 'c1', release: RELEASES[0] });
    onTestFinished(() => released.stop());
    await sender.catchUp();
    await expect.poll(missingAbilities).toContainEqual({ name: 'Lease', reason: expect.stringMatching(/upgrade/) });
    expect(conditionOf(await hub.client.get(CLUSTER), 'Ready').status).toBe('True');
  });

  it("are all there with the chart's narrowed rights, and the count of nodes follows", async ({ onTestFinished }) => {
    const agent = await startNarrowed();
    onTestFinished(() => agent.kill('SIGTERM'));
    await sender.catchUp();
    await c1.client.create(manifest('v1', 'Node', 'first'));
    await expect.poll(async () => (await hub.client.get(CLUSTER)).status.nodes).toBe(1);
    expect(await missingAbilities()).toEqual([]);
  });

  it('are lost one by one with the rights that they need, and the agent says so', async ({ onTestFinished }) => {
    const agent = await startNarrowed((rule) =>
      rule.resources.includes('leases') ? [] : rule.resources.includes('nodes') ? { ...rule, verbs: ['list'] } : rule,
    );
    onTestFinished(() => agent.stop());
    await sender.catchUp();
    await expect.poll(missingAbilities).toEqual([
      { name: 'Lease', reason: expect.stringMatching(/leases.*forbidden/) },
      { name: 'NodeWatch', reason: expect.stringMatching(/cannot watch resource "nodes"/) },
    ]);
    const doctor = await hub.umbra(['doctor'], { check: false });
    expect(doctor.stdout).toContain('c1 may not get leases/umbra-agent, update leases/umbra-agent, watch nodes.');
    expect(doctor.code).toBe(1);
  });
});
