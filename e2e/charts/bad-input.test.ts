// The hub here renders with Helm 3, and the differential test's with Helm 4.
import { randomBytes } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import {
  applyAll,
  canUse,
  conditionOf,
  configMap,
  feedOf,
  find,
  freePort,
  grant,
  logIn,
  manifest,
  namespace,
  startChartServer,
  startFleet,
  startHub,
  subscription,
  tool,
} from '../harness/index.js';

const chartWith = (name, template, more = {}, version = '1.0.0') => ({
  'Chart.yaml': { apiVersion: 'v2', name, version },
  'templates/all.yaml': template,
  ...more,
});
/** Renders whatever code its values hold into a ConfigMap of the release's name. */
const echo = (version) =>
  chartWith(
    'echo',
    'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: {{ .Release.Name }} }\ndata:\n  version: {{ .Chart.Version }}\n  out: {{ tpl .Values.code . | quote }}',
    { 'values.yaml': { code: 'plain' }, 'values.schema.json': { properties: { code: { type: 'string' } } } },
    version,
  );

describe.runIf(await canUse('helm3'))('charts', () => {
  let fleet, hub, open, locked, other, tenant;
  const helmChart = (name, spec = {}) =>
    manifest('apps.clusternet.io/v1alpha1', 'HelmChart', `shop/${name}`, {
      spec: { repo: open.url, chart: 'echo', version: '1.0.0', targetNamespace: 'shop', ...spec },
    });
  const secret = (name, stringData) => manifest('v1', 'Secret', `shop/${name}`, { stringData });
  const send = (who, name, spec?) =>
    applyAll(who, helmChart(name, spec), subscription(`shop/${name}`, [feedOf(helmChart(name))]));
  const said =
    (object, type = 'Ready') =>
    async () => {
      const { reason, message } = conditionOf(await find(hub, object), type) ?? {};
      return `${reason}: ${message}`;
    };
  const delivery = (name) => manifest('umbra.dev/v1alpha1', 'Delivery', `shop/${name}.c1`);
  const sent =
    (name, field = 'out') =>
    () =>
      Promise.all(fleet.clusters.map(async (cluster) => (await find(cluster, configMap(`shop/${name}`)))?.data[field]));
  const renders = async () =>
    Number(/^umbra_hub_chart_renders_total (\d+)/m.exec((await hub.kubectl(['get', '--raw', '/metrics'])).stdout)[1]);

  beforeAll(async () => {
    [open, locked, other] = await Promise.all([
      startChartServer(),
      startChartServer({ tls: true, login: 'reader:sesame' }),
      startChartServer(),
    ]);
    const hubFlags = ['--helm', await tool('helm3'), '--chart-timeout', '8s', '--chart-repositories', open.url];
    fleet = await startFleet({ clusters: 2, hubFlags });
    ({ hub } = fleet);
    for (const server of [open, locked, other]) await server.publish(echo('1.0.0'));
    // This one is more than the store takes in one record.
    await open.publish({ ...echo('1.1.0'), 'ballast.txt': randomBytes(2.5 * 2 ** 20).toString('base64') });
    await applyAll(
      hub,
      namespace('shop'),
      grant('tenant', 'tenant', { role: 'edit', namespaces: ['shop'], clusterSelector: {}, proxy: true }),
    );
    tenant = await logIn(hub, 'tenant');
  });
  afterAll(async () => {
    for (const server of [open, locked, other]) server?.stop();
    await fleet?.stop();
  });

  const redirect = (server, path, location) =>
    server.routes.set(path, (_, response) => response.writeHead(302, { location }).end());
  const indexOf = (link) => (_, response) =>
    response.end(JSON.stringify({ entries: { echo: [{ version: '1.0.0', urls: [link] }] } }));

  it('say why they cannot be fetched', async () => {
    const archiveAt = (folder, archive) => {
      open.routes.set(`/${folder}/index.yaml`, indexOf('chart.tgz'));
      open.routes.set(`/${folder}/chart.tgz`, (_, response) => response.end(archive));
      return { repo: `${open.url}/${folder}` };
    };
    open.routes.set('/slow/index.yaml', (_, response) => response.write('entries:'));
    open.routes.set('/huge/index.yaml', (_, response) => response.end(Buffer.alloc(65 * 2 ** 20)));
    open.routes.set('/page/index.yaml', (_, response) => response.end('<html>a: b: private</html>'));
    await applyAll(hub, secret('wrong', { username: 'reader', password: 'guess', 'ca.crt': locked.ca }));
    const cases = {
      'no-chart': [{ chart: 'other' }, /^ChartNotFound: .*no chart named other/],
      'no-version': [{ version: '9.9.9' }, /^ChartNotFound: .*no version 9.9.9 of echo; it has 1.1.0/],
      untrusted: [{ repo: locked.url }, /^UntrustedCertificate: .*ca.crt/],
      refused: [{ repo: locked.url, chartPullSecret: { name: 'wrong' } }, /^LoginRefused: .*HTTP 401/],
      down: [{ repo: `http://127.0.0.1:${await freePort()}` }, /^RepositoryUnavailable: .*ECONNREFUSED/],
      slow: [{ repo: `${open.url}/slow` }, /^RepositoryUnavailable: .*over 8 seconds/],
      huge: [{ repo: `${open.url}/huge` }, /^TooLarge: .*index.*64 MiB/],
      page: [{ repo: `${open.url}/page` }, /^InvalidChart: index.yaml is not the index of a chart repository$/],
      large: [archiveAt('large', randomBytes(11 * 2 ** 20)), /^TooLarge: .*archive.*10 MiB/],
      bomb: [archiveAt('bomb', gzipSync(Buffer.alloc(101 * 2 ** 20))), /^InvalidChart: .*unpacks to over 100 MiB/],
    };
    for (const [name, [spec]] of Object.entries(cases)) await applyAll(hub, helmChart(name, spec));
    for (const [name, [, expected]] of Object.entries(cases))
      await expect.poll(said(helmChart(name))).toMatch(expected);

    await applyAll(hub, secret('wrong', { username: 'reader', password: 'sesame\n', 'ca.crt': locked.ca }));
    await expect.poll(async () => (await find(hub, helmChart('refused'))).status.phase).toBe('Found');
    await hub.kubectl(['delete', 'helmcharts', '--all', '-n', 'shop']);
  });

  it('are fetched for a tenant only from the repositories that the hub allows, wherever links lead', async () => {
    redirect(open, '/moved/index.yaml', `${other.url}/index.yaml`);
    open.routes.set('/linked/index.yaml', indexOf(`${other.url}/echo-1.0.0.tgz`));
    for (const [name, repo] of Object.entries({
      direct: other.url,
      moved: `${open.url}/moved`,
      linked: `${open.url}/linked`,
    })) {
      await applyAll(tenant, helmChart(name, { repo }));
      await expect.poll(said(helmChart(name))).toMatch(/^Forbidden: .*--chart-repositories/);
    }
    await send(hub, 'theirs');
    const overrides = [{ type: 'Helm', overrideChart: true, value: JSON.stringify({ spec: { repo: other.url } }) }];
    const { namespace: home, ...feed } = feedOf(helmChart('theirs'));
    await applyAll(tenant, manifest('umbra.dev/v1alpha1', 'Override', 'shop/theirs', { spec: { feed, overrides } }));
    await expect.poll(said(delivery('theirs'))).toMatch(/^Forbidden: .*--chart-repositories/);
    expect(other.requests).toEqual([]);
  });

  it('give their login to their repository alone', async () => {
    const elsewhere = await startChartServer();
    try {
      await elsewhere.publish(echo('1.0.0'));
      open.routes.set('/private/index.yaml', indexOf('away.tgz'));
      redirect(open, '/private/away.tgz', `${elsewhere.url}/echo-1.0.0.tgz`);
      await applyAll(
        hub,
        secret('login', { username: 'a', password: 'b' }),
        helmChart('private', { repo: `${open.url}/private`, chartPullSecret: { name: 'login' } }),
      );
      await expect.poll(said(helmChart('private'))).toMatch(/^Fetched/);
      const logins = ({ requests }) =>
        requests
          .filter(({ url }) => url.endsWith('away.tgz') || url.startsWith('/echo'))
          .map(({ headers }) => headers.authorization);
      expect([logins(open).at(-1), logins(elsewhere)]).toEqual([`Basic ${btoa('a:b')}`, [undefined]]);
    } finally {
      elsewhere.stop();
    }
  });

  it('are rendered once for clusters that are alike, and for each if two renders differ', async () => {
    await hub.kubectl(['delete', 'subscriptions,helmcharts', '--all', '-n', 'shop']);
    const before = await renders();
    await send(tenant, 'alike', { values: { code: '{{ .Capabilities.APIVersions.Has "autoscaling/v2beta2" }}' } });
    await expect.poll(sent('alike')).toEqual(['false', 'false']);
    expect((await renders()) - before).toBe(2);
    await send(tenant, 'random', { values: { code: '{{ randAlphaNum 20 }}' } });
    await expect.poll(async () => new Set((await sent('random')()).filter(Boolean)).size).toBe(2);
  });

  it('can have another version in one cluster, and need no repository once fetched', async () => {
    const overrides = [{ name: 'newer', type: 'Helm', overrideChart: true, value: '{"spec":{"version":"1.1.0"}}' }];
    const spec = { feed: feedOf(helmChart('alike')), overridePolicy: 'ApplyNow', overrides };
    await applyAll(hub, manifest('apps.clusternet.io/v1alpha1', 'Localization', 'cluster-c2/newer', { spec }));
    await expect.poll(sent('alike', 'version')).toEqual(['1.0.0', '1.1.0']);
    const [passwords, requests] = [await sent('random')(), open.requests.length];
    await hub.restart();
    await applyAll(tenant, helmChart('alike', { values: { code: 'again' } }));
    await expect.poll(sent('alike')).toEqual(['again', 'again']);
    expect([await sent('random')(), open.requests.length, await renders()]).toEqual([passwords, requests, 4]);
  });

  it('leave clusters as they are when a render fails, and hold up no other', async () => {
    const lookup = (ns) => `{{ lookup "v1" "Secret" "${ns}" "x" }}`;
    const cases = {
      endless: ['{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}', /^RenderFailed: .*over 8 seconds/],
      schema: [5, /^InvalidValues: .*code.*string/],
      template: ['{{ required "a name is needed" .Values.name }}', /^RenderFailed: .*a name is needed/],
      greedy: ['{{ repeat 8000000000 "x" }}', /^RenderFailed: .*1024 MiB of memory/],
      environment: ['{{ env "HOME" }}', /^RenderFailed: .*function "env" not defined/],
      nosy: [lookup('kube-system'), /^Forbidden: .*no Grant lets tenant get secrets of the namespace kube-system/],
      devious: [lookup('..'), /^LookupFailed: |^RenderFailed: /],
    };
    for (const name of Object.keys(cases)) await send(tenant, name);
    for (const name of Object.keys(cases)) await expect.poll(sent(name)).toEqual(['plain', 'plain']);
    for (const [name, [code]] of Object.entries(cases)) await applyAll(tenant, helmChart(name, { values: { code } }));
    await applyAll(
      tenant,
      helmChart('alike', { values: { code: '{{ .Files.Get "/etc/passwd" }}{{ .Files.Get "../kubeconfig" }}none' } }),
    );
    await expect.poll(sent('alike')).toEqual(['none', 'none']);
    for (const [name, [, expected]] of Object.entries(cases)) {
      await expect.poll(said(delivery(name))).toMatch(expected);
      expect(await sent(name)()).toEqual(['plain', 'plain']);
    }
    await expect.poll(said(helmChart('template'))).toMatch(/It fails for c1.*c2.*a name is needed/);
    await hub.kubectl(['delete', 'subscriptions,helmcharts', '--all', '-n', 'shop']);
  });

  it('fail rather than fetch a schema, unless told to do without it', async () => {
    const schema = { $ref: `${other.url}/schema.json` };
    await open.publish(
      chartWith('remote', 'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: remote }\ndata: { out: done }', {
        'values.schema.json': schema,
      }),
    );
    await send(tenant, 'remote', { chart: 'remote' });
    await expect.poll(said(delivery('remote'))).toMatch(/^InvalidChart: .*skipSchemaValidation/);
    await send(tenant, 'remote', { chart: 'remote', skipSchemaValidation: true });
    await expect.poll(sent('remote')).toEqual(['done', 'done']);
    expect(other.requests).toEqual([]);
  });

  it('look objects up in each cluster, and never take a refusal there for an absent object', async () => {
    const [c1] = fleet.clusters;
    const code = '{{ dig "data" "key" "absent" (lookup "v1" "ConfigMap" "shop" "seed") }}';
    await applyAll(c1, namespace('shop'), configMap('shop/seed', { key: 'first' }));
    await send(tenant, 'seeded', { values: { code } });
    await expect.poll(sent('seeded')).toEqual(['first', 'absent']);

    // The hub knows of this Grant, but the cluster cannot be given its RBAC while a policy there forbids that.
    const policy = (kind, spec) => manifest('admissionregistration.k8s.io/v1', kind, 'no-bindings', { spec });
    const resourceRules = [
      {
        apiGroups: ['rbac.authorization.k8s.io'],
        apiVersions: ['v1'],
        resources: ['rolebindings'],
        operations: ['CREATE'],
      },
    ];
    const binding = policy('ValidatingAdmissionPolicyBinding', {
      policyName: 'no-bindings',
      validationActions: ['Deny'],
    });
    await applyAll(
      c1,
      policy('ValidatingAdmissionPolicy', {
        matchConstraints: { resourceRules },
        validations: [{ expression: 'false' }],
      }),
      binding,
    );
    const tryBinding = ['create', 'rolebinding', 'try', '--role=none', '--user=nobody', '--dry-run=server'];
    await expect.poll(async () => (await c1.kubectl(tryBinding, { check: false })).code).toBe(1);
    await applyAll(
      hub,
      grant('late', 'late', { role: 'edit', namespaces: ['shop'], clusterSelector: {}, proxy: true }),
    );
    await applyAll(await logIn(hub, 'late'), helmChart('seeded', { values: { code: `${code}!` } }));
    await expect.poll(said(delivery('seeded'))).toMatch(/^LookupFailed: .*HTTP 403/);
    expect((await sent('seeded')())[0]).toBe('first');
    await c1.client.delete(binding);
    await expect.poll(sent('seeded')).toEqual(['first!', 'absent!']);
  });

  it('say what is missing on a hub with no Helm, which does all else', async () => {
    const bare = await startHub({ flags: ['--helm', 'no-such-helm'] });
    try {
      await applyAll(bare, namespace('shop'));
      const added = bare.umbra(['chart', 'add', 'web', 'echo', '--repo', open.url, '-n', 'shop']);
      await expect(added).rejects.toThrow(/needs Helm 3.17.0 or later on its PATH or in --helm/);
    } finally {
      await bare.stop();
    }
  });
});
