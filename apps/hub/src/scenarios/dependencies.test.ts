import { keyOf, UMBRA_API } from '@umbra/api';
import { expect, it } from 'vitest';
import {
  clusterScoped,
  configMap,
  deployment,
  globalization,
  labelled,
  manifest,
  secret,
  subscription,
} from '../testing/manifests.js';
import { startScenario } from '../testing/scenario.js';

const [settings, password] = [configMap('settings'), secret('password')];
const definition = clusterScoped('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'widgets.example.com', {
  spec: {
    group: 'example.com',
    scope: 'Namespaced',
    names: { plural: 'widgets', kind: 'Widget' },
    versions: [
      {
        name: 'v1',
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    ],
  },
});
const interpreter = (dependencies) =>
  clusterScoped(UMBRA_API, 'Interpreter', 'rules', {
    spec: { target: { apiVersion: 'apps/v1', kind: 'Deployment' }, dependencies },
  });
const byOwner = {
  apiVersion: 'v1',
  kind: 'ConfigMap',
  where: 'candidate.metadata.labels.owner == object.metadata.name',
};

it('brings what a pod template names, but not what every cluster has of its own', async () => {
  const { admin, agents } = await startScenario();
  const rootCa = configMap('kube-root-ca.crt');
  const web = deployment('web', { uses: [settings, password, rootCa] });
  await admin.apply(settings, password, rootCa, configMap('unused'), web, subscription('app', [web]));
  expect([settings, password, rootCa, configMap('unused')].map((object) => agents.dev.has(object))).toEqual([
    true,
    true,
    false,
    false,
  ]);
});

it("brings an Ingress's TLS Secret, and a custom object's definition ahead of it", async () => {
  const { admin, agents } = await startScenario();
  const ingress = manifest('networking.k8s.io/v1', 'Ingress', 'web', {
    spec: { tls: [{ secretName: 'password' }], defaultBackend: { service: { name: 'web', port: { number: 80 } } } },
  });
  const widget = manifest('example.com/v1', 'Widget', 'first');
  await admin.apply(definition, widget, password, ingress, subscription('app', [widget, ingress]));
  expect(agents.dev.has(password)).toBe(true);
  expect(agents.dev.writes.filter((write) => write.includes('example.com'))).toEqual([
    `create ${keyOf(definition)}`,
    `create ${keyOf(widget)}`,
  ]);
});

it('notes a dependency that is not on the hub, and sends it when it appears', async () => {
  const { admin, where } = await startScenario();
  const web = deployment('web', { uses: [settings] });
  const app = subscription('app', [web]);
  await admin.apply(web, app);
  expect((await admin.status(app)).notes).toEqual([
    'Deployment shop/web names ConfigMap shop/settings, which is not on the hub',
  ]);
  await admin.apply(settings);
  expect([where(settings), (await admin.status(app)).notes]).toEqual([['dev', 'prod'], undefined]);
});

it('brings nothing that only an override names, or under Ignore', async () => {
  const { admin, where } = await startScenario();
  const [web, api] = [deployment('web'), deployment('api', { uses: [password] })];
  const naming = globalization('naming', web, { spec: deployment('web', { uses: [settings] }).spec });
  await admin.apply(settings, password, web, api, naming);
  await admin.apply(subscription('web', [web]), subscription('api', [api], { dependencies: 'Ignore' }));
  expect([where(web), where(settings), where(api), where(password)]).toEqual([
    ['dev', 'prod'],
    [],
    ['dev', 'prod'],
    [],
  ]);
});

it.each([
  ['Add', true],
  ['Replace', false],
])("follows an Interpreter's rule under %s, and notes a candidate that the rule fails on", async (policy, builtIn) => {
  const { admin, agents } = await startScenario();
  const [owned, web] = [labelled(configMap('owned'), { owner: 'web' }), deployment('web', { uses: [password] })];
  const app = subscription('app', [web]);
  const rules = { rules: [byOwner], ...(policy === 'Replace' && { policy }) };
  await admin.apply(interpreter(rules), owned, settings, password, web, app);
  expect([owned, settings, password].map((object) => agents.dev.has(object))).toEqual([true, false, builtIn]);
  expect((await admin.status(app)).notes).toEqual([expect.stringContaining('ConfigMap shop/settings was skipped')]);
});
