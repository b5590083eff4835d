import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { VERSION } from '@umbra/api';
import { parseYaml, parseYamlDocuments } from '@umbra/kube';
import { expect, it } from 'vitest';
import { builtProgram, run, tool } from '../harness/index.js';

const AGENT = { hub: { url: 'https://hub', caHash: `sha256:${'a'.repeat(64)}` }, name: 'c1' };
const chart = (name: string) => fileURLToPath(new URL(`../../deploy/charts/umbra-${name}`, import.meta.url));

async function render(name: string, values: object, namespace = 'umbra-system', ...more: string[]): Promise<any[]> {
  const args = ['template', `umbra-${name}`, chart(name), '-n', namespace, '-f', '-', ...more];
  return parseYamlDocuments((await run(await tool('helm'), args, { input: JSON.stringify(values) })).stdout);
}

const podOf = (objects: any[]) => objects.find(({ kind }) => kind === 'Deployment').spec.template.spec;

it.each([
  [
    'hub',
    {
      store: { type: 'postgres', postgres: { existingSecret: 'db' } },
      encryptionKey: { existingSecret: 'key' },
      tls: { existingSecret: 'tls' },
      oidc: {
        issuerUrl: 'https://id',
        clientId: 'umbra',
        caSecret: 'id',
        usernamePrefix: 'id:',
        groupsPrefix: 'id:',
        existingClientSecret: 'client',
      },
      console: { enabled: true },
    },
    ['db', 'key', 'tls', 'id', 'client'],
  ],
  [
    'agent',
    { ...AGENT, hub: { url: 'https://hub', caSecret: 'ca' }, existingSecret: 'join', namespaces: ['a'] },
    ['ca', 'join'],
  ],
] as const)(
  "the %s's chart uses existing Secrets, and sets only what the program reads",
  async (name, values, secrets) => {
    const objects = await render(name, values);
    const { containers, volumes } = podOf(objects);
    expect(objects.map(({ kind }) => kind)).not.toContain('Secret');
    const used = [
      ...volumes.map((each: any) => each.secret?.secretName),
      ...containers[0].env.map((each: any) => each.valueFrom?.secretKeyRef?.name),
    ];
    expect(used.filter(Boolean).sort()).toEqual([...secrets].sort());

    const { stdout: help } = await run(process.execPath, [builtProgram(`umbra-${name}`), '--help']);
    const settings = containers[0].env
      .map((each: any) => each.name)
      .filter((each: string) => each.startsWith('UMBRA_'));
    expect(help.match(/UMBRA_\w+/g)).toEqual(expect.arrayContaining(settings));
    expect(parseYaml(readFileSync(`${chart(name)}/Chart.yaml`, 'utf8'))).toMatchObject({
      version: VERSION,
      appVersion: VERSION,
    });
  },
);

it('keeps a database password out of the pod, and passes awkward text through', async () => {
  const url = 'postgres://u:p"$(x)@db/umbra';
  const objects = await render('hub', {
    store: { type: 'postgres', postgres: { url } },
    oidc: { issuerUrl: 'https://id', clientId: 'a: "b" $(POD_IP)' },
  });
  expect(objects.find(({ metadata }) => metadata.name === 'umbra-hub-postgres').data.url).toBe(btoa(url));
  expect(JSON.stringify(podOf(objects))).not.toContain('db/umbra');
  expect(podOf(objects).containers[0].env).toContainEqual({ name: 'UMBRA_OIDC_CLIENT_ID', value: 'a: "b" $$(POD_IP)' });
});

it.each([
  ['hub', { replicas: 2 }, 'SQLite serves one replica'],
  ['hub', { store: { type: 'postgres' } }, 'store.postgres.url'],
  ['hub', { replicaCount: 2 }, 'replicaCount'],
  ['hub', { publicUrl: 'http://hub' }, 'publicUrl'],
  ['agent', { ...AGENT, name: '' }, 'set name'],
  ['agent', { ...AGENT, name: 'NAME' }, '/name'],
  ['agent', { ...AGENT, hub: { url: 'https://hub' } }, 'hub.caHash'],
])("the %s's chart refuses %j", async (name, values, message) => {
  await expect(render(name, values)).rejects.toThrow(message);
});

it("names the agent's namespace when it is installed in another", async () => {
  await expect(render('agent', AGENT, 'default')).rejects.toThrow('--namespace umbra-system');
});

it.each([
  ['hub', {}],
  ['agent', { ...AGENT, token: 't' }],
])("the %s's chart leaves user IDs to OpenShift, unless they were chosen", async (name, values) => {
  const contextOf = async (more: object, ...flags: string[]) =>
    podOf(await render(name, { ...values, ...more }, 'umbra-system', ...flags)).securityContext;
  const openShift = '--api-versions=security.openshift.io/v1';
  const { runAsUser, runAsGroup, fsGroup, ...rest } = await contextOf({});
  expect([runAsUser, runAsGroup, fsGroup]).toEqual([65532, 65532, 65532]);
  expect(await contextOf({}, openShift)).toEqual(rest);
  expect(await contextOf({ podSecurityContext: { runAsUser: 7 } }, openShift)).toEqual({ ...rest, runAsUser: 7 });
});

it('keeps the only pod of a hub on SQLite in the Service when its disk is full', async () => {
  expect(podOf(await render('hub', {})).containers[0].readinessProbe.httpGet.path).toBe('/readyz?exclude=store');
});
