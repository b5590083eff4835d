import { describe, expect, it } from 'vitest';
import { configMap, delivery, deployment, globalization, localization, subscription } from '../testing/manifests.js';
import { startScenario } from '../testing/scenario.js';

const settings = configMap('settings');
const app = subscription('app', [settings]);
const setting = (value) => ({ data: { value } });
const LATER = { overridePolicy: 'ApplyLater' };

it('runs Globalizations before Localizations, each by priority and then by age', async () => {
  const { admin, contents } = await startScenario();
  await admin.apply(settings, app, globalization('older', settings, setting('older')));
  await admin.apply(globalization('newer', settings, setting('newer')));
  expect(contents(settings)).toEqual(['newer', 'newer']);
  await admin.apply(globalization('older', settings, setting('urgent'), { priority: 900 }));
  await admin.apply(localization('prod', 'local', settings, setting('local'), { priority: 1 }));
  expect(contents(settings)).toEqual(['urgent', 'local']);
});

it('sets the share of divided replicas after every override', async () => {
  const { admin, agents } = await startScenario();
  const web = deployment('web', { replicas: 4 });
  await admin.apply(web, globalization('many', web, { spec: { replicas: 50, paused: true } }));
  await admin.apply(subscription('app', [web], { schedulingStrategy: 'Dividing' }));
  expect(agents.dev.get(web).spec).toMatchObject({ replicas: 2, paused: true });
});

it('leaves a cluster at its last good version when a label to substitute is missing, and says why', async () => {
  const { admin, contents } = await startScenario({ dev: { zone: 'north' }, prod: {} });
  await admin.apply(settings, app);
  const overrides = [{ type: 'MergePatch', substitute: true, value: 'data: {value: "${cluster.labels.zone}"}' }];
  await admin.apply(globalization('zone', settings, {}, { overrides }));
  expect(contents(settings)).toEqual(['north', 'one']);
  expect((await admin.status(delivery('app', 'prod'))).problems).toMatchObject([
    { reason: 'OverrideFailed', message: expect.stringContaining('zone') },
  ]);
});

describe('an ApplyLater override', () => {
  async function waiting() {
    const scenario = await startScenario();
    await scenario.admin.apply(settings, app);
    await scenario.admin.apply(globalization('later', settings, setting('later'), LATER));
    expect(scenario.contents(settings)).toEqual(['one', 'one']);
    return scenario;
  }

  it('waits for the next change of its template, and ends at once when deleted', async () => {
    const { admin, contents } = await waiting();
    expect(await admin.why(settings, 'dev')).toContain('OverrideWaits');
    await admin.apply(configMap('settings', 'two'));
    expect(contents(settings)).toEqual(['later', 'later']);
    await admin.delete(globalization('later', settings, {}));
    expect(contents(settings)).toEqual(['two', 'two']);
  });

  it('is set off by a change of the Subscription, but not by a pause', async () => {
    const { admin, contents } = await waiting();
    await admin.patch(app, { spec: { paused: true } });
    await admin.patch(app, { spec: { paused: null } });
    expect(contents(settings)).toEqual(['one', 'one']);
    await admin.patch(app, { spec: { dependencies: 'Ignore' } });
    expect(contents(settings)).toEqual(['later', 'later']);
  });

  it('goes with the object to a cluster that is new', async () => {
    const { world, contents, wait } = await waiting();
    await world.join('edge');
    await wait(10);
    expect(contents(settings)).toEqual(['one', 'one', 'later']);
  });
});
