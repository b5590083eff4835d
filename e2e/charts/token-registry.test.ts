import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import {
  applyAll,
  canRunRegistry,
  conditionOf,
  grant,
  logIn,
  manifest,
  startChartServer,
  startHub,
  Teardown,
  tool,
  until,
} from '../harness/index.js';
import { BASIC, LOGIN, startTokenRegistry } from './token-registry.js';

describe.runIf(canRunRegistry())('a chart in a registry that asks for a token', () => {
  const teardown = new Teardown();
  let hub, registry, tokens, blobs, repository, url, plainUrl, carelessUrl;
  let charts = 0;
  const loginsAt = ({ requests }) => [...new Set(requests.map(({ headers }) => headers.authorization))];

  /** Writes a new HelmChart, and gives the first thing that the hub says of it. */
  async function outcomeOf(repo, secret, spec = {}, writer = hub) {
    const chart = manifest('apps.clusternet.io/v1alpha1', 'HelmChart', `default/chart-${++charts}`, {
      spec: { repo, chart: 'web', targetNamespace: 'default', chartPullSecret: { name: secret }, ...spec },
    });
    await applyAll(writer, chart);
    const { reason, message } = await until('its condition', async () =>
      conditionOf(await hub.client.get(chart), 'Ready'),
    );
    // One that has failed would be tried again during the next test.
    await hub.client.delete(chart);
    return `${reason}: ${message}`;
  }

  beforeAll(async () => {
    [registry, repository] = await Promise.all([startTokenRegistry(teardown), startChartServer()]);
    teardown.add(() => repository.stop());
    ({ tokens, blobs } = registry);
    url = await registry.serve({ tls: true, realm: tokens });
    plainUrl = await registry.serve({ tls: false, realm: tokens });
    carelessUrl = await registry.serve({ tls: true, realm: registry.plainTokens });
    const allowed = [`${url}/public`, tokens.url, blobs.url, carelessUrl];
    hub = await startHub({ flags: ['--helm', await tool('helm'), '--chart-repositories', allowed.join()] });
    teardown.add(() => hub.stop());
    const archive = await repository.publish({ 'Chart.yaml': { apiVersion: 'v2', name: 'web', version: '1.0.0+a' } });
    for (const project of ['public', 'private']) await registry.push(archive, `${url}/${project}`);
    const secret = (name, login) =>
      manifest('v1', 'Secret', `default/${name}`, { stringData: { 'ca.crt': registry.ca, ...login } });
    await applyAll(
      hub,
      secret('anonymous', {}),
      secret('login', LOGIN),
      secret('wrong', { ...LOGIN, password: 'guess' }),
      grant('tenant', 'tenant', { role: 'edit', namespaces: ['default'] }),
    );
  });
  beforeEach(() => {
    for (const server of [tokens, registry.plainTokens, blobs])
      Object.assign(server, { requests: [], instead: undefined });
  });
  afterAll(() => teardown.run());

  it('is fetched with no login', async () => {
    expect(await outcomeOf(`${url}/public`, 'anonymous')).toMatch(/^Fetched/);
    expect([loginsAt(tokens), loginsAt(blobs)]).toEqual([[undefined], [undefined]]);
  });

  it('is fetched with a login, which goes to the token service and not to the store of blobs', async () => {
    expect(await outcomeOf(`${url}/private`, 'login', { version: '1.0.0+a' })).toMatch(/^Fetched/);
    expect([loginsAt(tokens), loginsAt(blobs)]).toEqual([[BASIC], [undefined]]);
  });

  it('is fetched from a registry without TLS whose token service has it', async () => {
    expect(await outcomeOf(`${plainUrl}/private`, 'login', { plainHTTP: true })).toMatch(/^Fetched/);
  });

  it('is refused if a redirect leaves TLS, even from a registry that has none', async () => {
    blobs.instead = (_, response) => response.writeHead(307, { location: registry.plainTokens.url }).end();
    expect(await outcomeOf(`${plainUrl}/private`, 'login', { plainHTTP: true })).toMatch(/^UntrustedCertificate/);
    expect(registry.plainTokens.requests).toEqual([]);
  });

  it('says whether the login is wrong or missing, or the chart is', async () => {
    expect(await outcomeOf(`${url}/private`, 'wrong')).toMatch(`LoginRefused: ${tokens.url}/token refused the login`);
    expect(await outcomeOf(`${url}/private`, 'anonymous')).toMatch(/^LoginRefused: .*private\/web.*chartPullSecret/);
    expect(await outcomeOf(`${url}/private`, 'login', { version: '2.0.0' })).toMatch(/^ChartNotFound: .*2\.0\.0/);
  });

  it('gives no login to a token service without TLS, or to where one redirects', async () => {
    expect(await outcomeOf(`${carelessUrl}/private`, 'login')).toMatch(/^UntrustedCertificate: .*without TLS/);
    expect(registry.plainTokens.requests).toEqual([]);
    tokens.instead = (_, response) => response.writeHead(307, { location: `${blobs.url}/token` }).end();
    await outcomeOf(`${url}/private`, 'login');
    expect(loginsAt(blobs)).toEqual([undefined]);
  });

  it.each([
    [404, ''],
    [200, '{}'],
    [200, '{"token": "two\\nlines"}'],
    [200, '<html>Sign in</html>'],
  ])('names a token service that answers %i %j', async (status, body) => {
    tokens.instead = (_, response) => response.writeHead(status).end(body);
    expect(await outcomeOf(`${url}/private`, 'login')).toMatch(
      new RegExp(`^RepositoryUnavailable: .*${tokens.url}/token gave no token`),
    );
  });

  it('is fetched for a tenant only if the hub allows the token service too', async () => {
    const tenant = await logIn(hub, 'tenant');
    expect(await outcomeOf(`${url}/public`, 'anonymous', {}, tenant)).toMatch(/^Fetched/);
    expect(await outcomeOf(`${carelessUrl}/public`, 'login', {}, tenant)).toMatch(
      `Forbidden: only administrators may fetch ${registry.plainTokens.url}/token`,
    );
  });
});
