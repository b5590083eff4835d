import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import {
  applyAll,
  canRunPods,
  claim,
  configMap,
  deployment,
  find,
  inClusters,
  manifest,
  podTemplate,
  provisionVolumes,
  reaches,
  startFleet,
  subscription,
  temporaryFolder,
  until,
  writeCertificates,
} from '../harness/index.js';

describe.runIf(canRunPods())('who owns a field', () => {
  let fleet, hub, c1, c2;
  const send = (name, objects, spec?) => applyAll(hub, ...objects, subscription(`default/${name}`, objects, spec));
  const applied = (name) => reaches(hub, subscription(`default/${name}`, []), 'Applied');
  const delivery = (name) => hub.client.get(manifest('umbra.dev/v1alpha1', 'Delivery', `default/${name}`));
  const imageIn = async (cluster, object) => (await find(cluster, object))?.spec.template.spec.containers[0].image;

  /** Resolves once the agent has carried out an order that came after all earlier ones. */
  let markers = 0;
  async function agentCatchesUp(cluster) {
    const marker = deployment(`default/marker-${++markers}`, { replicas: 0 });
    await send(marker.metadata.name, [marker], inClusters(cluster.name));
    await reaches(hub, subscription(`default/${marker.metadata.name}`, []), 'Ready');
  }

  beforeAll(async () => {
    fleet = await startFleet({ clusters: 2, nodes: true, auditLog: true });
    ({
      hub,
      clusters: [c1, c2],
    } = fleet);
    await Promise.all(fleet.clusters.map(provisionVolumes));
  });
  afterAll(() => fleet?.stop());

  it("keeps an autoscaler's replicas when the image changes", async () => {
    const scaled = deployment('default/scaled', { replicas: 2, pod: { nodeSelector: { nowhere: 'true' } } });
    const scaleTargetRef = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'scaled' };
    const autoscaler = manifest('autoscaling/v2', 'HorizontalPodAutoscaler', 'default/scaled', {
      spec: { scaleTargetRef, minReplicas: 7, maxReplicas: 9 },
    });
    await send('scaled', [scaled, autoscaler], inClusters('c1'));
    await until('7 replicas', async () => (await c1.client.get(scaled)).spec.replicas === 7);
    await hub.kubectl(['set', 'image', 'deploy/scaled', 'main=other:2']);
    await expect.poll(() => imageIn(c1, scaled)).toBe('other:2');
    expect((await c1.client.get(scaled)).spec.replicas).toBe(7);
    expect((await c1.client.get(scaled)).metadata.generation).toBe(3);
    await expect.poll(async () => (await hub.client.get(autoscaler)).status.desiredReplicas).toBe(7);
  });

  it('lets each cluster allocate what a Service leaves open, and sends what it fixes', async () => {
    const service = (name, spec) =>
      manifest('v1', 'Service', `default/${name}`, { spec: { ports: [{ port: 80 }], ...spec } });
    const [open, fixed, headless] = [
      service('open', { type: 'NodePort' }),
      service('fixed', { type: 'NodePort', ports: [{ port: 80, nodePort: 30080 }] }),
      service('headless', { clusterIP: 'None' }),
    ];
    await send('services', [open, fixed, headless]);
    await applied('services');
    const allocated = () => Promise.all([c1, c2].map(async ({ client }) => (await client.get(open)).spec));
    const before = await allocated();
    await hub.kubectl(['label', 'service', 'open', 'touched=yes']);
    for (const cluster of [c1, c2]) {
      await expect.poll(async () => (await cluster.client.get(open)).metadata.labels.touched).toBe('yes');
      expect((await cluster.client.get(fixed)).spec.ports[0].nodePort).toBe(30080);
      expect((await cluster.client.get(headless)).spec.clusterIP).toBe('None');
    }
    expect(await allocated()).toEqual(before);
    expect((await hub.client.get(open)).spec.ports[0].nodePort).toBeUndefined();
  });

  it("adds a label to a bound claim, and leaves its volume's binding alone", async () => {
    const disk = claim('default/disk');
    await send('disk', [disk], inClusters('c1'));
    await reaches(hub, subscription('default/disk', []), 'Ready');
    const { spec, metadata } = await c1.client.get(disk);
    await hub.kubectl(['label', 'pvc', 'disk', 'tier=gold']);
    await expect.poll(async () => (await c1.client.get(disk)).metadata.labels.tier).toBe('gold');
    expect((await c1.client.get(disk)).spec).toEqual(spec);
    expect((await c1.client.get(manifest('v1', 'PersistentVolume', spec.volumeName))).spec.claimRef.uid).toBe(
      metadata.uid,
    );
  });

  it('does not run a Job again after its TTL has removed it, even after an agent restart', async () => {
    const job = manifest('batch/v1', 'Job', 'default/once', {
      spec: {
        ttlSecondsAfterFinished: 0,
        template: podTemplate('once', { script: 'true', pod: { restartPolicy: 'Never' } }),
      },
    });
    await send('once', [job], inClusters('c1'));
    await hub.kubectl(['wait', 'job/once', '--for=condition=Complete', '--timeout=90s']);
    await until('the TTL', async () => !(await find(c1, job)));
    await c1.agent.restart();
    await hub.kubectl(['label', 'job', 'once', 'touched=yes']);
    await agentCatchesUp(c1);
    await reaches(hub, job, 'Complete');
    expect(
      c1
        .auditEvents()
        .filter(
          ({ verb, objectRef, responseStatus }) =>
            verb === 'patch' && objectRef.resource === 'jobs' && responseStatus?.code === 201,
        ),
    ).toHaveLength(1);
  });

  it('keeps an injected sidecar, with no write loop', async ({ onTestFinished }) => {
    const { path, remove } = temporaryFolder('webhook');
    await writeCertificates(path, { server: 'CN=webhook' });
    const read = (name) => readFileSync(join(path, name));
    const server = createServer({ cert: read('server.crt'), key: read('server.key') }, async (request, response) => {
      const {
        request: { uid, object },
      } = await json(request);
      const patch =
        object.spec.template.spec.containers.length > 1
          ? []
          : [{ op: 'add', path: '/spec/template/spec/containers/-', value: { name: 'sidecar', image: 'sidecar' } }];
      response.end(
        JSON.stringify({
          apiVersion: 'admission.k8s.io/v1',
          kind: 'AdmissionReview',
          response: { uid, allowed: true, patchType: 'JSONPatch', patch: btoa(JSON.stringify(patch)) },
        }),
      );
    }).listen(0, '127.0.0.1');
    onTestFinished(() => (server.close(), remove()));
    await until('the webhook', () => server.address());
    const webhook = {
      name: 'sidecar.example.com',
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      objectSelector: { matchLabels: { mesh: 'on' } },
      clientConfig: { url: `https://127.0.0.1:${server.address().port}`, caBundle: read('ca.crt').toString('base64') },
      rules: [
        { apiGroups: ['apps'], apiVersions: ['v1'], resources: ['deployments'], operations: ['CREATE', 'UPDATE'] },
      ],
    };
    await c2.client.create(
      manifest('admissionregistration.k8s.io/v1', 'MutatingWebhookConfiguration', 'sidecar', { webhooks: [webhook] }),
    );
    const meshed = deployment('default/meshed', { replicas: 0 });
    meshed.metadata.labels = { mesh: 'on' };
    await until(
      'the webhook to be called',
      async () => (await c2.client.create(meshed, { dryRun: true })).spec.template.spec.containers.length === 2,
    );

    await send('meshed', [meshed], inClusters('c2'));
    await reaches(hub, subscription('default/meshed', []), 'Ready');
    await c2.agent.restart();
    await agentCatchesUp(c2);
    expect((await c2.client.get(meshed)).spec.template.spec.containers.map(({ name }) => name)).toEqual([
      'main',
      'sidecar',
    ]);
    expect(
      c2
        .auditEvents()
        .filter(
          ({ verb, objectRef }) =>
            verb === 'patch' && objectRef.resource === 'deployments' && objectRef.name === 'meshed',
        ),
    ).toHaveLength(1);
  });

  it('puts back an edited image, a removed label and a deleted object, with an Event', async () => {
    const guarded = deployment('default/guarded', { replicas: 0 });
    await send('guarded', [guarded], inClusters('c1'));
    await applied('guarded');
    const image = await imageIn(c1, guarded);
    await c1.kubectl(['set', 'image', 'deploy/guarded', 'main=rogue']);
    await expect.poll(() => imageIn(c1, guarded)).toBe(image);
    await expect
      .poll(async () => (await hub.kubectl(['describe', 'deploy', 'guarded'])).stdout)
      .toMatch(/DriftCorrected .*was changed in c1, and was put back/);
    await c1.kubectl(['label', 'deploy', 'guarded', 'umbra.dev/managed-']);
    await expect.poll(async () => (await c1.client.get(guarded)).metadata.labels?.['umbra.dev/managed']).toBe('true');
    await c1.client.delete(guarded);
    await expect.poll(() => imageIn(c1, guarded)).toBe(image);
  });

  it('takes a label away in the clusters when it leaves the file, client-side and server-side', async () => {
    for (const [name, flags] of [
      ['client-side', []],
      ['server-side', ['--server-side']],
    ]) {
      const labelled = (labels) => configMap(`default/${name}`, undefined, { labels });
      await hub.kubectl(['apply', ...flags, '-f', '-'], {
        input: JSON.stringify(labelled({ stays: 'yes', goes: 'yes' })),
      });
      await applyAll(hub, subscription(`default/${name}`, [labelled({})]));
      await applied(name);
      await hub.kubectl(['apply', ...flags, '-f', '-'], { input: JSON.stringify(labelled({ stays: 'yes' })) });
      for (const { client } of [c1, c2])
        await expect
          .poll(async () => (await client.get(labelled({}))).metadata.labels)
          .toEqual({ stays: 'yes', 'umbra.dev/managed': 'true' });
    }
  });

  it("shows a cluster's refusal of an immutable field in the Delivery, and still sends the rest", async () => {
    const [rigid, other] = [deployment('default/rigid', { replicas: 0 }), configMap('default/other')];

    const service = manifest('v1', 'Service', 'default/rigid', {
      spec: {
        type: 'LoadBalancer',
        loadBalancerClass: 'example.com/a',
        selector: { app: 'rigid' },
        ports: [{ port: 80 }],
      },
    });
    await send('rigid', [rigid, other, service], inClusters('c1'));
    await applied('rigid');
    await applyAll(
      hub,
      { ...service, spec: { ...service.spec, loadBalancerClass: 'example.com/b' } },
      configMap('default/other', { key: 'new' }),
    );
    await expect
      .poll(async () => (await delivery('rigid.c1')).status.problems)
      .toEqual([
        {
          object: 'Service/default/rigid',
          reason: 'ApplyFailed',
          message: expect.stringContaining('may not change once set'),
        },
      ]);
    expect((await c1.client.get(other)).data.key).toBe('new');
    // The Service and the Deployment share a name, and nothing else.
    await reaches(hub, rigid, 'Available');
    expect((await hub.client.get(service)).status).toEqual({ loadBalancer: {} });
  });

  it('fails on the hub, naming the cluster, when a Job fails or a rollout passes its deadline in one', async () => {
    const job = manifest('batch/v1', 'Job', 'default/flaky', {
      spec: { backoffLimit: 0, template: podTemplate('flaky', { script: 'true', pod: { restartPolicy: 'Never' } }) },
    });
    const slow = deployment('default/slow', { spec: { progressDeadlineSeconds: 3 } });
    const inC2 = (object, value) =>
      manifest('apps.clusternet.io/v1alpha1', 'Localization', `cluster-c2/${object.metadata.name}`, {
        spec: {
          feed: { apiVersion: object.apiVersion, kind: object.kind, ...object.metadata },
          overrides: [{ type: 'StrategicMergePatch', value: JSON.stringify({ spec: { template: { spec: value } } }) }],
        },
      });
    await applyAll(
      hub,
      inC2(job, { containers: [{ name: 'main', command: ['false'] }] }),
      inC2(slow, { nodeSelector: { nowhere: 'true' } }),
    );
    await send('failing', [job, slow]);
    expect((await reaches(hub, job, 'Failed')).status.conditions).toMatchObject([
      { type: 'Failed', reason: 'BackoffLimitExceeded', message: 'Failed in c2.' },
    ]);
    await expect
      .poll(async () => (await hub.client.get(slow)).status.conditions[1])
      .toMatchObject({ status: 'False', reason: 'ProgressDeadlineExceeded', message: 'Failed in c2.' });
    expect((await hub.kubectl(['rollout', 'status', 'deploy/slow'], { check: false })).stderr).toMatch(
      /exceeded its progress deadline/,
    );
  });
});
