import { expect, it } from 'vitest';
import { configMap, globalization, grant, secret, subscription } from '../testing/manifests.js';
import { startScenario } from '../testing/scenario.js';

const settings = configMap('settings', 'one');
const IN_PROD = { clusterAffinity: { matchLabels: { env: 'prod' } } };

it('shows what each cluster is sent, with the overrides that went into it', async () => {
  const { admin } = await startScenario();
  await admin.apply(
    settings,
    globalization('loud', settings, { data: { extra: 'yes' } }, IN_PROD),
    subscription('app', [settings]),
  );
  const [dev, prod] = [
    await admin.view(settings, 'sent', 'cluster=dev'),
    await admin.view(settings, 'sent', 'cluster=prod'),
  ];
  expect(dev).toMatchObject({ object: dev.template, overrides: [] });
  expect(prod).toMatchObject({
    template: dev.template,
    object: { data: { ...settings.data, extra: 'yes' } },
    overrides: [expect.stringContaining('loud')],
  });
});

it('shows the earlier version, and why, for a cluster that waits', async () => {
  const { admin } = await startScenario();
  const app = subscription('app', [settings]);
  await admin.apply(settings, app);
  const waves = [
    { clusterSelector: { matchLabels: { env: 'dev' } } },
    { clusterSelector: IN_PROD.clusterAffinity, approval: 'Manual' },
  ];
  await admin.patch(app, { spec: { rollout: { waves } } });
  await admin.apply(configMap('settings', 'two'));
  expect(await admin.view(settings, 'sent', 'cluster=prod')).toMatchObject({
    object: { data: settings.data },
    note: expect.stringMatching(/wave/),
  });
});

it("masks a Secret's values, and tells a tenant nothing of other clusters", async () => {
  const { admin, tenant } = await startScenario();
  const db = secret('db');
  await admin.apply(
    db,
    globalization('db', db, { stringData: { password: 'hunter2' } }),
    subscription('app', [db]),
    grant('tenant', { env: 'dev' }),
  );
  const shown = JSON.stringify(await tenant.view(db, 'sent', 'cluster=dev'));
  expect(shown).toContain('password');
  expect(shown).not.toMatch(new RegExp(`hunter2|${btoa('hunter2')}`));
  for (const name of ['prod', 'absent'])
    await expect(tenant.view(db, 'sent', `cluster=${name}`)).rejects.toMatchObject({ code: 403 });
});
