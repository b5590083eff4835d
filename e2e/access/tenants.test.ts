import { KUBERNETES_ROLES } from '@umbra/access';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import {
  applyAll,
  configMap,
  feedOf,
  find,
  grant,
  inClusters,
  logIn,
  manifest,
  namespace,
  reaches,
  startAgent,
  startCluster,
  startFleet,
  subscription,
  until,
} from '../harness/index.js';
import { auditEvents, auditText, send } from './wire.js';

const RBAC = 'rbac.authorization.k8s.io';
const dev = { clusterSelector: { matchLabels: { env: 'dev' } } };
const binding = (path, kind, name) =>
  manifest(`${RBAC}/v1`, 'RoleBinding', path, {
    roleRef: { apiGroup: RBAC, kind, name },
    subjects: [{ apiGroup: RBAC, kind: 'User', name: 'umbra:tenant' }],
  });
const role = (path, resources) =>
  manifest(`${RBAC}/v1`, 'Role', path, { rules: [{ apiGroups: [''], resources, verbs: ['get'] }] });
const override = (path, object, value) =>
  manifest('apps.clusternet.io/v1alpha1', 'Localization', path, {
    spec: {
      feed: feedOf(object),
      overridePolicy: 'ApplyNow',
      overrides: [{ type: 'MergePatch', value: JSON.stringify(value) }],
    },
  });
const delivery = (name) => manifest('umbra.dev/v1alpha1', 'Delivery', `team/${name}`);

let fleet, hub, devCluster, prod, tenant, editor;
const refusal = (access, object) =>
  applyAll(access, object).then(
    () => 'accepted',
    ({ code, message }) => `${code} ${message}`,
  );
const keyIn = async (cluster, object) => (await find(cluster, object))?.data.key;

beforeAll(async () => {
  fleet = await startFleet({
    clusters: { dev: { env: 'dev' }, prod: { env: 'prod' } },
    hubFlags: ['--max-streams-per-user', '3', '--max-requests-per-user', '8'],
  });
  ({
    hub,
    clusters: [devCluster, prod],
  } = fleet);
  await applyAll(
    hub,
    namespace('team'),
    grant('tenant', 'tenant', {
      ...dev,
      role: 'admin',
      namespaces: ['team', 'cluster-dev', 'cluster-prod', 'kube-public'],
      proxy: true,
    }),
    grant('editor', 'editor', { ...dev, role: 'edit', namespaces: ['team'] }),
  );
  [tenant, editor] = [await logIn(hub, 'tenant', ['staff']), await logIn(hub, 'editor')];
});
afterAll(() => fleet?.stop());

describe('delivery lends out no power', () => {
  it('refuses a tenant who aims at a forbidden cluster or namespace by selector, feed or override', async () => {
    const own = configMap('team/own');
    expect(await refusal(tenant, subscription('team/aim', [own]))).toMatch(
      /^403 .*no Grant lets tenant write ConfigMap team\/own in prod/,
    );
    expect(await refusal(tenant, subscription('team/aim', [{ kind: '*' }], inClusters('prod')))).toMatch(
      /^403 .* in prod/,
    );
    expect(await refusal(tenant, subscription('team/aim', [configMap('default/theirs')], inClusters('dev')))).toMatch(
      /^403 .*namespace default/,
    );
    expect(await refusal(tenant, subscription('team/aim', [configMap('kube-public/x')], inClusters('dev')))).toMatch(
      /^403 .*only administrators deliver/,
    );
    expect(await refusal(tenant, override('cluster-prod/aim', own, {}))).toMatch(/^403 .* in prod/);
    expect(await refusal(tenant, override('cluster-dev/aim', configMap('default/theirs'), {}))).toMatch(/^403 /);
    expect(
      await refusal(editor, subscription('team/aim', [own], { ...inClusters('dev'), conflictResolution: 'Adopt' })),
    ).toMatch(/^403 .*needs the role admin/);
    await applyAll(tenant, own, subscription('team/aim', [own], inClusters('dev')));
    await reaches(tenant, subscription('team/aim', []), 'Ready');
  });

  it('refuses a binding to cluster-admin or a role beyond the Grant, also when an override makes one', async () => {
    expect(await refusal(tenant, binding('team/root', 'ClusterRole', 'cluster-admin'))).toMatch(
      /^403 .*may not bind it/,
    );
    expect(await refusal(tenant, role('team/wide', ['*']))).toMatch(/^403 .*does not hold: get \*/);
    const viewer = binding('team/viewer', 'ClusterRole', 'view');
    await applyAll(
      tenant,
      viewer,
      override('cluster-dev/swap', viewer, { roleRef: { name: 'cluster-admin' } }),
      subscription('team/rbac', [viewer], inClusters('dev')),
    );
    await reaches(tenant, delivery('rbac.dev'), 'Applied', 'Forbidden');
    expect(await find(devCluster, viewer)).toBeUndefined();
    await tenant.client.delete(override('cluster-dev/swap', viewer, {}));
    await reaches(tenant, delivery('rbac.dev'), 'Applied');
  });

  it("does not bind a cluster's own role through a harmless template of the same name", async () => {
    await devCluster.client.create(role('team/powerful', ['*']));
    const objects = [role('team/powerful', ['pods']), binding('team/powerful', 'Role', 'powerful')];
    await applyAll(tenant, ...objects, subscription('team/decoy', objects, inClusters('dev')));
    await expect
      .poll(async () => (await find(tenant, delivery('decoy.dev')))?.status.problems.map(({ reason }) => reason).sort())
      .toEqual(['ApplyFailed', 'Conflict']);
    expect(await find(devCluster, objects[1])).toBeUndefined();
  });

  it("holds a tenant's edit of what an administrator sends to production, unless that is delegated", async () => {
    const shared = configMap('team/shared', { key: 'approved' }, { labels: { release: 'yes' } });
    const feeds = [{ apiVersion: 'v1', kind: 'ConfigMap', labelSelector: { matchLabels: { release: 'yes' } } }];
    await applyAll(hub, shared, subscription('team/release', feeds));
    await reaches(hub, subscription('team/release', []), 'Ready');
    await applyAll(tenant, { ...shared, data: { key: 'edited' } });
    const { status } = await reaches(tenant, delivery('release.prod'), 'Applied', 'Forbidden');
    await expect.poll(() => keyIn(devCluster, shared)).toBe('edited');
    expect(await keyIn(prod, shared)).toBe('approved');
    expect(status.problems).toEqual([{ object: 'ConfigMap/team/shared', reason: 'Forbidden' }]);
    expect(
      (await tenant.client.reports(shared)).items.map(({ metadata }) => metadata.labels['umbra.dev/cluster']),
    ).toEqual(['dev']);
    await expect
      .poll(async () => (await tenant.kubectl(['-n', 'team', 'describe', 'cm', 'shared'])).stdout)
      .toMatch(/Forbidden .*The detail needs a Grant/);

    await expect(tenant.client.delete(shared)).rejects.toMatchObject({ code: 403 });
    await expect(
      tenant.client.patch(shared, {
        metadata: { ownerReferences: [{ apiVersion: 'v1', kind: 'Pod', name: 'gone', uid: 'gone' }] },
      }),
    ).rejects.toMatchObject({ code: 403 });
    await expect(tenant.client.delete(subscription('team/release', []))).rejects.toMatchObject({ code: 403 });
    for (const spec of [{ delegate: true }, inClusters('dev')])
      expect(await refusal(tenant, subscription('team/release', feeds, spec))).toMatch(/^403 /);
    await tenant.client.patch(shared, { metadata: { labels: null } });
    await until('it to leave dev', async () => !(await find(devCluster, shared)));
    expect(await keyIn(prod, shared)).toBe('approved');

    await applyAll(tenant, { ...shared, data: { key: 'edited' } });
    await applyAll(hub, subscription('team/release', feeds, { delegate: true }));
    await expect.poll(() => keyIn(prod, shared)).toBe('edited');
  });

  it("lets no pause of a tenant's hold up an object that they may not write", async () => {
    const quota = (pods) =>
      manifest('v1', 'ResourceQuota', 'team/quota', { metadata: { labels: { pin: 'yes' } }, spec: { hard: { pods } } });
    await applyAll(hub, quota('1'), subscription('team/quota', [quota('1')]));
    await applyAll(
      tenant,
      subscription('team/pin', [{ kind: '*', labelSelector: { matchLabels: { pin: 'yes' } } }], inClusters('dev')),
    );
    await reaches(hub, delivery('pin.dev'), 'Applied');
    await applyAll(tenant, subscription('team/pin', [configMap('team/own')], { ...inClusters('dev'), paused: true }));
    await applyAll(hub, quota('2'));
    await expect.poll(async () => (await devCluster.client.get(quota('2'))).spec.hard.pods).toBe('2');
  });

  it("holds, and removes nothing, when an owner's rights lapse", async () => {
    const object = configMap('team/lapsing');
    const access = grant('leaver', 'leaver', { ...dev, role: 'edit', namespaces: ['team'] });
    await applyAll(hub, access);
    await applyAll(await logIn(hub, 'leaver'), object, subscription('team/lapsing', [object], inClusters('dev')));
    await reaches(hub, delivery('lapsing.dev'), 'Ready');
    await hub.client.delete(access);
    await applyAll(hub, configMap('team/lapsing', { key: 'new' }));
    await reaches(hub, delivery('lapsing.dev'), 'Applied', 'Forbidden');
    expect(await keyIn(devCluster, object)).toBe('value');
    await hub.kubectl(['-n', 'team', 'delete', 'subscription', 'lapsing', '--timeout=60s']);
    expect(await find(devCluster, object)).toBeUndefined();
  });
});

describe('access', () => {
  const ask = async (access, server, ...args) =>
    (await access.kubectl(['--server', hub.url + server, 'auth', ...args], { check: false })).stdout;

  it('answers can-i and whoami truly, on the hub and through the proxy', async () => {
    const live = '/clusters/dev/proxy';
    // The cluster alone would allow this, and the hub would not.
    await devCluster.kubectl([
      'create',
      'rolebinding',
      'generous',
      '--clusterrole=edit',
      '--user=umbra:tenant',
      '-n',
      'default',
    ]);
    for (const server of ['', live]) {
      await expect.poll(() => ask(tenant, server, 'can-i', 'create', 'deployments', '-n', 'team')).toBe('yes\n');
      expect(await ask(tenant, server, 'can-i', 'create', 'deployments', '-n', 'default')).toMatch(/^no/);
      expect(await ask(tenant, server, 'can-i', 'delete', 'nodes')).toMatch(/^no/);
      expect(await ask(tenant, server, 'can-i', '--list', '-n', 'team')).toMatch(/^secrets .*\bdelete\b/m);
      expect(await ask(tenant, server, 'can-i', '--list', '-n', 'default')).not.toMatch(/secrets/);
    }
    expect(await ask(tenant, '', 'whoami')).toMatch(/Username +tenant\nGroups +\[staff system:authenticated\]/);
    expect(await ask(tenant, live, 'whoami')).toMatch(/Username +umbra:tenant\n/);
    expect((await tenant.kubectl(['get', 'clusters', '-o', 'name'])).stdout).toBe('cluster.umbra.dev/dev\n');
  });

  it("gives the roles no right that Kubernetes' own do not have", async () => {
    const flat = (rules) =>
      rules.flatMap(({ apiGroups, resources, verbs }) =>
        apiGroups.flatMap((group) =>
          resources.flatMap((resource) => verbs.map((verb) => `${verb} ${group}/${resource}`)),
        ),
      );
    for (const [name, rules] of Object.entries(KUBERNETES_ROLES)) {
      const real = flat((await devCluster.client.get(manifest(`${RBAC}/v1`, 'ClusterRole', name))).rules);
      expect(
        flat(rules).filter((right) => !real.includes(right)),
        name,
      ).toEqual([]);
    }
  });

  it('delivers the RBAC of a Grant with rules, which a cluster can refuse', async ({ onTestFinished }) => {
    const guarded = await startCluster({ controllers: false });
    const agent = await startAgent({ hub, cluster: guarded, name: 'guarded', flags: ['--hub-rbac', 'refuse'] });
    onTestFinished(() => agent.stop().then(guarded.stop));
    await applyAll(
      hub,
      grant('auditor', 'auditor', {
        rules: [{ apiGroups: [''], resources: ['namespaces'], verbs: ['list'] }],
        namespaces: ['*'],
        clusterSelector: {},
        proxy: true,
      }),
    );
    const auditor = await logIn(hub, 'auditor');
    await expect.poll(async () => (await send(hub, '/clusters/prod/proxy/api/v1/namespaces', auditor)).code).toBe(200);
    await applyAll(
      hub,
      configMap('default/marker'),
      subscription('default/marker', [configMap('default/marker')], inClusters('guarded')),
    );
    await reaches(hub, subscription('default/marker', []), 'Ready');
    expect((await send(hub, '/clusters/guarded/proxy/api/v1/namespaces', auditor)).body).toMatch(
      /User \\"umbra:auditor\\" cannot list/,
    );
    expect((await guarded.kubectl(['get', 'clusterrolebindings', '-o', 'name'])).stdout).not.toMatch(/umbra/);
  });

  it('answers 429 to a user who is over a limit, and goes on serving others', async () => {
    const greedy = await logIn(hub, 'editor');
    const path = '/api/v1/namespaces/team/configmaps';
    const open = async (method, query, headers?) =>
      (await greedy.client.open({ method, path: path + query, headers })).on('error', () => undefined);
    const held = [];
    // A probe could take the place of a request that is on its way, so each limit is found by going one over it.
    const hold = async (count, start) => {
      const requests = await Promise.all(Array.from({ length: count }, start));
      held.push(...requests);
      return new Promise((refused) => {
        for (const request of requests) {
          request.on('response', (response) => response.statusCode !== 200 && refused(response));
          if (request.method === 'GET') request.end();
          else request.write('{');
        }
      });
    };
    const tooMany = { statusCode: 429, headers: { 'retry-after': '1' } };
    const seen = ({ statusCode, headers }) => ({ statusCode, headers });
    expect(seen(await hold(4, () => open('GET', '?watch=1')))).toMatchObject(tooMany);
    const unfinished = { 'content-length': 100, 'content-type': 'application/json' };
    expect(seen(await hold(9, () => open('POST', '', unfinished)))).toMatchObject(tooMany);
    expect((await send(hub, path, greedy)).code).toBe(429);
    expect((await send(hub, path, tenant)).code).toBe(200);
    for (const request of held) request.destroy();
    await expect.poll(async () => (await send(hub, path, greedy)).code).toBe(200);
  });

  it('audits writes, proxied requests and refusals, and never a secret', async () => {
    await tenant.kubectl(['-n', 'team', 'create', 'secret', 'generic', 'vault', '--from-literal=password=hunter2']);
    await send(hub, '/clusters/dev/proxy/api/v1/namespaces/team/pods/x/exec?command=login&command=hunter2', {
      ...tenant,
      method: 'POST',
    });
    await send(hub, '/clusters/prod/proxy/api/v1/namespaces/team/secrets', tenant);
    const event = (verb, resource, decision, cluster?) =>
      expect.objectContaining({
        apiVersion: 'audit.k8s.io/v1',
        verb,
        user: { username: 'tenant', groups: ['staff', 'system:authenticated'] },
        objectRef: expect.objectContaining({ resource, namespace: 'team' }),
        annotations: expect.objectContaining({
          'authorization.k8s.io/decision': decision,
          ...(cluster && { 'umbra.dev/cluster': cluster }),
        }),
      });
    await expect
      .poll(() => auditEvents(hub))
      .toEqual(
        expect.arrayContaining([
          event('create', 'secrets', 'allow'),
          event('create', 'pods', 'allow', 'dev'),
          event('list', 'secrets', 'forbid', 'prod'),
        ]),
      );
    for (const secret of ['hunter2', btoa('hunter2'), tenant.token.slice(-48)])
      expect(auditText(hub) + hub.logs()).not.toContain(secret);
  });
});
