import { withValueAt } from '@umbra/kube';
import { describe, expect, it } from 'vitest';
import { clusterScoped, configMap, manifest, onRemove, subscription } from '../testing/manifests.js';
import { startScenario } from '../testing/scenario.js';

const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
const definition = (hubOnly?: string, served = true) =>
  clusterScoped('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'tenants.example.com', {
    metadata: { annotations: { 'umbra.dev/hub-only': hubOnly, 'umbra.dev/on-remove': 'Delete' } },
    spec: {
      group: 'example.com',
      scope: 'Namespaced',
      names: { plural: 'tenants', kind: 'Tenant' },
      versions: [{ name: 'v1', served, storage: true, schema }],
    },
  });
const acme = onRemove(manifest('example.com/v1', 'Tenant', 'acme', { spec: { size: 1 } }), 'Delete');
const settings = configMap('settings');
const all = subscription('all', [{ kind: '*' }]);

describe('a hub-only definition', () => {
  it('stays on the hub with its objects, whichever replica starts when', async () => {
    const { admin, where, world, wait } = await startScenario();
    await admin.apply(definition('true'), acme, settings, all);
    world.crash(0);
    await world.startReplica(0);
    await wait(10);
    expect([settings, acme, definition()].map(where)).toEqual([['dev', 'prod'], [], []]);
    expect(await admin.condition(all)).toBe('True');
    expect(await admin.view(acme, 'reports')).toMatchObject({ items: [] });
    expect(await admin.why(acme, 'dev')).toMatch(/^HubOnly/);
    expect(await admin.why(definition(), 'dev')).toMatch(/^HubOnly/);
  });

  it('keeps its objects on the hub when no version is served', async () => {
    const { admin, where } = await startScenario();
    await admin.apply(definition('true'), acme, all, definition('true', false));
    expect(where(acme)).toEqual([]);
  });

  it('is not sent by a feed that names it or its object, and the Subscription says why', async () => {
    const { admin, where } = await startScenario();
    const named = subscription('named', [acme, definition()]);
    await admin.apply(definition('true'), acme, named);
    expect([acme, definition()].map(where)).toEqual([[], []]);
    expect(admin.caller.warnings).toContainEqual(expect.stringContaining('Tenant, which is hub-only'));
    expect((await admin.status(named)).conditions).toContainEqual(
      expect.objectContaining({ type: 'Ready', message: expect.stringMatching(/hub-only.*acme.*tenants/) }),
    );
  });

  it('is refused while an object is in a cluster, even a deleted one that an offline cluster still has', async () => {
    const { admin, agents, wait } = await startScenario();
    await admin.apply(definition(), acme, all);
    await expect(admin.apply(definition('true'))).rejects.toThrow(/hub-only.*has sent.*acme/);
    agents.prod.stop();
    await admin.delete(acme);
    await expect(admin.apply(definition('true'))).rejects.toThrow(/has sent.*acme/);
    agents.prod.start();
    await wait(60);
    await admin.apply(definition('true'));
  });

  it('is refused for an object that is wanted and not yet sent', async () => {
    const { admin } = await startScenario();
    await admin.apply(definition(), all);
    await admin.quickly.apply(acme);
    await expect(admin.apply(definition('true'))).rejects.toThrow(/has sent.*acme/);
  });

  it('takes only true and false', async () => {
    const { admin } = await startScenario();
    await expect(admin.apply(definition('yes'))).rejects.toThrow(/Unsupported value: "yes"/);
  });

  it('cannot be stood in for by the annotation on an object, which draws a warning', async () => {
    const { admin } = await startScenario();
    await admin.apply(withValueAt(settings, ['metadata', 'annotations', 'umbra.dev/hub-only'], 'true'));
    expect(admin.caller.warnings).toEqual([expect.stringContaining('has no effect')]);
  });

  it('takes back objects that were templates, and no undo sends them', async () => {
    const { admin, where, wait } = await startScenario();
    await admin.apply(definition(), acme, settings, all);
    await admin.apply(subscription('all', [settings]));
    await wait(60);
    await admin.apply(definition('true'));
    await admin.act(all, 'undo', { toRevision: 1 });
    expect([acme, definition()].map(where)).toEqual([[], []]);
    await admin.apply(all);
    expect([acme, definition()].map(where)).toEqual([[], []]);
  });

  it("sends its objects, without their operator's status, once the annotation is removed", async () => {
    const { admin, agents, where } = await startScenario();
    await admin.apply(definition('true'), withValueAt(acme, ['status', 'phase'], 'Active'), all);
    expect(await admin.status(acme)).toEqual({ phase: 'Active' });
    await admin.apply(definition());
    expect(admin.caller.warnings).toContainEqual(expect.stringContaining('is now a template'));
    expect([acme, definition()].map(where)).toEqual([
      ['dev', 'prod'],
      ['dev', 'prod'],
    ]);
    expect(agents.dev.get(acme).status).toBeUndefined();
  });
});
