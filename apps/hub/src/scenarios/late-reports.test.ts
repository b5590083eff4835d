import { keyOf } from '@umbra/api';
import { describe, expect, it } from 'vitest';
import { configMap, grant, labelled, subscription } from '../testing/manifests.js';
import { startScenario } from '../testing/scenario.js';
import { FACTS } from '../testing/scripted-agent.js';

const web = (value) => labelled(configMap('web', value), { release: 'yes' });
const app = subscription('app', [
  { apiVersion: 'v1', kind: 'ConfigMap', labelSelector: { matchLabels: { release: 'yes' } } },
]);
const ONE_UPDATE = [`update ${keyOf(web())}`];

/** `prod` has been sent v2, and the hub has yet to hear that it runs anything but v1. */
async function withLateReport(facts = FACTS) {
  const scenario = await startScenario();
  const { admin, agents, wait } = scenario;
  agents.prod.facts = facts;
  agents.prod.disconnect();
  await admin.apply(grant('tenant', { env: 'dev' }), web('v1'), app);
  agents.prod.writes.length = 0;
  agents.prod.reportDelayMs = 6000;
  await admin.quickly.apply(web('v2'));
  await wait(0.3);
  return scenario;
}

describe.each([
  ['this release', FACTS],
  ['release 0.1.0', { ...FACTS, abilities: undefined }],
])('a cluster whose report is late, with an agent of %s,', (_release, facts) => {
  it('is not sent back when someone with no rights there deletes the template', async () => {
    const { tenant, agents, contents, wait } = await withLateReport(facts);
    await tenant.quickly.patch(web(), { metadata: { labels: { release: null } } });
    await tenant.quickly.delete(web());
    await wait(3);
    await tenant.quickly.apply(web('v3'));
    await wait(30);
    expect([contents(web()), agents.prod.writes]).toEqual([['v3', 'v2'], ONE_UPDATE]);
  });

  it('is not sent back when it is frozen during a pause', async () => {
    const { admin, agents, contents, wait } = await withLateReport(facts);
    await admin.quickly.patch(app, { spec: { paused: true } });
    await wait(0.3);
    agents.prod.freeze(true);
    await wait(0.3);
    await admin.quickly.patch(app, { spec: { paused: false } });
    await wait(30);
    expect([contents(web()), agents.prod.writes]).toEqual([['v2', 'v2'], ONE_UPDATE]);
    expect(agents.prod.orderFor(web())).toMatchObject({ action: 'apply', object: { data: web('v2').data } });
  });
});

describe('a cluster whose report is late', () => {
  it('is not sent back after its agent has connected again', async () => {
    const { admin, agents, wait } = await withLateReport();
    await admin.quickly.patch(app, { spec: { paused: true } });
    await wait(0.3);
    agents.prod.freeze(true);
    await wait(0.3);
    agents.prod.disconnect();
    await admin.quickly.patch(app, { spec: { paused: false } });
    await wait(30);
    expect(agents.prod.writes).toEqual(ONE_UPDATE);
  });

  it('does not change while it is frozen, although the template is again what it last reported', async () => {
    const { admin, agents, contents, wait } = await withLateReport();
    agents.prod.freeze(true);
    await wait(0.3);
    await admin.quickly.apply(web('v1'));
    await wait(30);
    expect(contents(web())).toEqual(['v1', 'v2']);
    agents.prod.freeze(false);
    await wait(30);
    expect(contents(web())).toEqual(['v1', 'v1']);
  });
});
