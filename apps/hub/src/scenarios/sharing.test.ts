import { describe, expect, it } from 'vitest';
import { configMap, grant, subscription } from '../testing/manifests.js';
import { startScenario } from '../testing/scenario.js';

const large = (name, letter) => configMap(name, letter.repeat(300_000));

describe("a namespace's quota", () => {
  it('bounds its objects for a tenant and not for an administrator, and frees what is deleted', async () => {
    const { world, admin, tenant } = await startScenario();
    world.quota.objects = 2;
    await admin.apply(grant('tenant', {}));
    await tenant.apply(configMap('a'), configMap('b'), configMap('a', 'edited'));
    await expect(tenant.apply(configMap('c'))).rejects.toThrow('the namespace shop may have 2 objects');
    await admin.apply(configMap('d'));
    await tenant.delete(configMap('a'), configMap('d'));
    await tenant.apply(configMap('c'));
  });

  it('counts Revisions, and still lets a tenant undo, shrink and delete', async () => {
    const { world, admin, tenant, contents } = await startScenario();
    const app = subscription('app', [large('a', 'x')]);
    world.quota.mebibytes = 1;
    await admin.apply(grant('tenant', {}));
    await tenant.apply(large('a', 'x'), app);
    for (const letter of 'yz') await tenant.apply(large('a', letter));
    await expect(tenant.apply(configMap('b'))).rejects.toThrow('may have 1 MiB with its Revisions');
    await tenant.act(app, 'undo');
    expect(contents(configMap('a')).map((value) => value[0])).toEqual(['y', 'y']);
    await tenant.apply(configMap('a', 'small'));
    await tenant.delete(app);
    await tenant.apply(large('b', 'x'));
  });
});

describe('a Plan', () => {
  it('is refused with over 1,000 objects', async () => {
    const { admin } = await startScenario();
    const objects = Array.from({ length: 1001 }, (_, at) => configMap(`c${at}`));
    await expect(admin.plan(...objects)).rejects.toThrow('at most 1000 objects');
  });

  it('takes the last of several manifests for one object', async () => {
    const { admin } = await startScenario();
    await admin.apply(configMap('a'), subscription('app', [configMap('a')]));
    const { groups } = await admin.plan(configMap('a', 'first'), configMap('a', 'last'));
    expect(groups[0].changes.map(({ after }) => after.data.value)).toEqual(['last']);
  });
});
