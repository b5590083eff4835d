import { toYaml, type KubeObject } from '@umbra/kube';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { startHub, type Hub } from '../harness/index.js';
import { configMap, definition, deployment, manifest, widget, widgetDefinition } from './manifests.js';
import { get, send } from './wire.js';

let hub: Hub;

beforeAll(async () => {
  hub = await startHub();
  await kubectl('create namespace shop');
});
afterAll(() => hub?.stop());

function attempt(command: string, ...objects: KubeObject[]) {
  const input = objects.map(toYaml).join('---\n');
  const args = ['--namespace', 'shop', ...command.split(' '), ...(input ? ['-f', '-'] : [])];
  return hub.kubectl(args, { input, check: false, env: { KUBE_EDITOR: 'perl -pi -e s/nginx:1/nginx:edited/' } });
}

async function kubectl(command: string, ...objects: KubeObject[]): Promise<string> {
  const { code, stdout, stderr } = await attempt(command, ...objects);
  expect(code, stderr).toBe(0);
  return stdout;
}

const read = async (what: string) => JSON.parse(await kubectl(`get ${what} -o json --show-managed-fields`));

describe('kubectl', () => {
  it('takes a Deployment through its life', async () => {
    await kubectl('create deployment web --image nginx:1 --port 80');
    await kubectl('expose deployment web');
    await kubectl('edit deployment web');
    expect((await read('deploy web')).spec.template.spec.containers[0].image).toBe('nginx:edited');
    await kubectl('set image deployment/web nginx=nginx:2');
    await kubectl('label deployment web tier=front');
    await kubectl('patch deployment web --type json -p [{"op":"add","path":"/spec/minReadySeconds","value":5}]');
    await kubectl('scale deployment web --current-replicas 1 --replicas 3');
    await kubectl('rollout restart deployment web');
    await kubectl('wait deployment/web --for jsonpath={.spec.replicas}=3');

    expect(await read('deploy web')).toMatchObject({
      metadata: { generation: 6, labels: { tier: 'front' } },
      spec: { minReadySeconds: 5, template: { spec: { containers: [{ image: 'nginx:2' }] } } },
    });
    expect(await kubectl('get all -o name')).toMatch(
      /^service\/web\ndeployment.apps\/web\n(replicaset.apps\/web-\w+\n){4}$/,
    );
    await kubectl('delete deployment,service web');
    expect(await kubectl('get all -o name')).toBe('');
  });

  it('replaces an object with its own read, and nothing changes', async () => {
    await kubectl('create', deployment({}, { metadata: { name: 'trip' } }));
    const before = await read('deploy trip');
    await kubectl('replace', before);
    const after = await read('deploy trip');
    expect(after.spec.strategy.type).toBe('RollingUpdate');
    expect(after.metadata).toEqual({ ...before.metadata, resourceVersion: expect.any(String) });
  });

  it.each(['apply', 'apply --server-side'])('removes a label that has left the file, with %s', async (apply) => {
    const name = apply.replace(' -', '');
    await kubectl(apply, configMap({ metadata: { name, labels: { a: '1', b: '2' } } }));
    const without = configMap({ metadata: { name, labels: { a: '1' } } });
    const diff = await attempt(apply.replace('apply', 'diff'), without);
    expect([diff.code, diff.stdout]).toEqual([1, expect.stringContaining('-    b: "2"')]);
    await kubectl(apply, without);
    expect((await read(`cm ${name}`)).metadata.labels).toEqual({ a: '1' });
    expect((await attempt(apply.replace('apply', 'diff'), without)).code).toBe(0);
  });

  it('validates a dry run and stores nothing', async () => {
    await kubectl('apply --dry-run=server', configMap({ metadata: { name: 'dry' } }));
    expect((await attempt('get cm dry')).stderr).toContain('NotFound');
    expect((await attempt('apply --dry-run=server', deployment({}, { spec: { replicas: -1 } }))).stderr).toContain(
      'spec.replicas',
    );
  });

  it('refuses an unknown field, and keeps it when told only to warn', async () => {
    const newer = deployment({ fromTheFuture: true }, { metadata: { name: 'newer' } });
    expect((await attempt('apply', newer)).stderr).toContain('unknown field "spec.template.spec.fromTheFuture"');
    expect((await attempt('apply --validate=warn', newer)).stderr).toContain('Warning: unknown field');
    await kubectl('label deployment newer a=b');
    expect((await read('deploy newer')).spec.template.spec.fromTheFuture).toBe(true);
  });

  it('describes an object with its Events', async () => {
    await kubectl('create', deployment({}, { metadata: { name: 'told' } }));
    const { uid } = (await read('deploy told')).metadata;
    const involvedObject = { kind: 'Deployment', namespace: 'shop', name: 'told', uid };
    await kubectl(
      'create',
      manifest('v1', 'Event', { involvedObject, type: 'Normal', reason: 'Noted', message: 'it happened' }),
    );
    expect(await kubectl('describe deployment told')).toMatch(/Normal +Noted .*it happened/);
    expect(await kubectl('get events')).toMatch(/Normal +Noted +deployment\/told +it happened/);
  });

  it('follows changes with get -w', async () => {
    await kubectl('create configmap followed');
    let ended = false;
    const watching = kubectl('get cm followed -w --output-watch-events --request-timeout 3s').finally(
      () => (ended = true),
    );
    for (let count = 0; !ended; count++) await kubectl(`label cm followed --overwrite n=${count}`);
    expect(await watching).toMatch(/^EVENT +NAME .*\nADDED +followed .*\nMODIFIED +followed/);
  });

  it('names a field that cannot be selected by', async () => {
    expect((await attempt('get deploy --field-selector spec.paused=true')).stderr).toMatch(/BadRequest.*spec\.paused/);
  });
});

describe('a CustomResourceDefinition', () => {
  it('is served at once, with its columns, short name and descriptions', async () => {
    await kubectl('apply', widgetDefinition);
    await kubectl('apply', widget({ size: 3, parts: [{ name: 'lid', value: 'tin' }] }));
    await kubectl('wait crd/widgets.example.com --for condition=Established');
    expect(await kubectl('get wg')).toMatch(/^NAME +SIZE +LID +AGE\na +3 +tin +\d+s\n$/);
    for (const output of ['plaintext', 'plaintext-openapiv2']) {
      expect(await kubectl(`explain widgets.spec.size --output ${output}`)).toContain('How large the widget is.');
    }
  });

  it("may define another group's Service, beside a core one of the same name", async () => {
    const schema = { openAPIV3Schema: { type: 'object' } };
    const services = definition('mesh.example.com', { schema }, { names: { plural: 'services', kind: 'Service' } });
    await kubectl('apply', { ...services, metadata: { name: 'services.mesh.example.com' } });
    await kubectl(
      'apply',
      manifest('v1', 'Service', { spec: { clusterIP: 'None' } }),
      manifest('mesh.example.com/v1', 'Service'),
    );
    expect(await kubectl('get services,services.mesh.example.com -o name')).toBe(
      'service/a\nservice.mesh.example.com/a\n',
    );
    const { body } = await send(hub.client, get('/apis/shadow/v1alpha1/namespaces/shop/services/a'));
    expect(body).toMatchObject({ apiVersion: 'v1', spec: { clusterIP: 'None' } });
  });

  it('takes its objects with it when it is deleted', async () => {
    await kubectl('delete crd widgets.example.com');
    expect((await send(hub.client, get('/apis/example.com/v1/widgets'))).code).toBe(404);
    await kubectl('apply', widgetDefinition);
    expect(await kubectl('get widgets -o name')).toBe('');
  });
});
