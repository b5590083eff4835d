import { join } from 'node:path';
import { AuditLog } from '@umbra/access';
import { createLog } from '@umbra/runtime';
import { openStore } from '@umbra/store';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { startHub as startHubInProcess } from '../../apps/hub/src/hub.js';
import {
  applyAll,
  configMap,
  grant,
  logIn,
  manifest,
  mintToken,
  namespace,
  reaches,
  startFleet,
  subscription,
  temporaryFolder,
  until,
} from '../harness/index.js';
import { agentCredentials, send, WEBSOCKET } from './wire.js';

const EVERYONE = [
  'anonymous',
  'forged',
  'joiner',
  'agent',
  'stranger',
  'offline',
  'viewer',
  'editor',
  'elsewhere',
  'admin',
];
const PEOPLE = ['stranger', 'offline', 'viewer', 'editor', 'elsewhere', 'admin'];
const READERS = ['offline', 'viewer', 'editor', 'admin'];
const WRITERS = ['offline', 'editor', 'admin'];
const LIVE_READERS = ['viewer', 'editor', 'admin'];
const LIVE_WRITERS = ['editor', 'admin'];
const ADMIN = ['admin'];

const CLUSTERNET = '/apis/proxies.clusternet.io/v1alpha1/sockets/:cluster/proxy/direct';
const TEAM = '/namespaces/team';

/** The route, the prefix that reaches it, and who may read, write, and read Secrets there. */
const FAMILIES = [
  ['/api/*', '/api/v1', READERS, WRITERS, WRITERS],
  ['/apis/*', '/apis/shadow/v1alpha1', READERS, WRITERS, WRITERS],
  ['/clusters/:cluster/shadow/*', '/clusters/c1/shadow/api/v1', READERS, WRITERS, WRITERS],
  ['/clusters/:cluster/proxy/*', '/clusters/c1/proxy/api/v1', LIVE_READERS, LIVE_WRITERS, LIVE_WRITERS],
  ['/clusters/:cluster/proxy/*', '/clusters/-/proxy/api/v1', LIVE_READERS, LIVE_WRITERS, LIVE_WRITERS],
  [`${CLUSTERNET}/*`, `${CLUSTERNET.replace(':cluster', 'c1')}/api/v1`, LIVE_READERS, LIVE_WRITERS, LIVE_WRITERS],
];

/** Route, method, path, and who is let through. Everyone else must get 401 or 403. */
const TABLE = [
  ...FAMILIES.flatMap(([route, prefix, readers, writers, secretReaders]) => [
    [route, 'GET', `${prefix}${TEAM}/configmaps/settings`, readers],
    [route, 'GET', `${prefix}${TEAM}/configmaps`, readers],
    [route, 'GET', `${prefix}${TEAM}/configmaps?watch=1&timeoutSeconds=1`, readers],
    ...['POST', 'DELETE'].map((method) => [route, method, `${prefix}${TEAM}/configmaps?dryRun=All`, writers]),
    ...['PUT', 'PATCH', 'DELETE'].map((method) => [
      route,
      method,
      `${prefix}${TEAM}/configmaps/settings?dryRun=All`,
      writers,
    ]),
    [route, 'GET', `${prefix}${TEAM}/secrets/password`, secretReaders],
    [route, 'GET', `${prefix}${TEAM}/secrets`, secretReaders],
    [route, 'GET', `${prefix}/secrets`, ADMIN],
    [route, 'GET', `${prefix}/namespaces/kube-system/configmaps`, ADMIN],
  ]),
  ...['reports', 'bound', 'why', 'sent?cluster=c1'].flatMap((view) => [
    ['/api/*', 'GET', `/api/v1${TEAM}/configmaps/settings/${view}`, READERS],
    ['/api/*', 'GET', `/api/v1${TEAM}/secrets/password/${view}`, WRITERS],
  ]),
  ['/clusters/:cluster/proxy/*', 'GET', `/clusters/c2/proxy/api/v1${TEAM}/configmaps`, ADMIN],
  ['/clusters/:cluster/shadow/*', 'GET', `/clusters/c2/shadow/api/v1${TEAM}/configmaps`, ADMIN],
  ['/clusters/:cluster/proxy/*', 'GET', `/clusters/c1/proxy/api/v1${TEAM}/services/web/proxy/`, LIVE_WRITERS],
  ['/clusters/:cluster/proxy/*', 'UPGRADE', `/clusters/c1/proxy/api/v1${TEAM}/pods/web/exec?command=id`, LIVE_WRITERS],
  ['/clusters/:cluster/proxy/*', 'GET', '/clusters/c1/proxy/version', [...LIVE_READERS, 'elsewhere']],
  ['/clusters/:cluster/proxy/*', 'GET', '/clusters/c1/proxy/metrics', ADMIN],
  ['/clusters/:cluster/proxy', 'GET', '/clusters/c1/proxy', ADMIN],
  [CLUSTERNET, 'GET', CLUSTERNET.replace(':cluster', 'c1'), ADMIN],
  ['/api/v1/namespaces/:namespace/pods/:name/log', 'GET', `/api/v1${TEAM}/pods/web~c1/log`, LIVE_READERS],
  ...['exec', 'attach', 'portforward'].flatMap((stream) =>
    ['UPGRADE', 'POST'].map((method) => [
      `/api/v1/namespaces/:namespace/pods/:name/${stream}`,
      method,
      `/api/v1${TEAM}/pods/web~c1/${stream}`,
      LIVE_WRITERS,
    ]),
  ),
  ...['grants', 'tokens', 'interpreters', 'clusters'].map((resource) => [
    '/apis/*',
    'POST',
    `/apis/umbra.dev/v1alpha1/${resource}?dryRun=All`,
    ADMIN,
  ]),
  ['/apis/*', 'GET', '/apis/umbra.dev/v1alpha1/tokens', ADMIN],
  ['/apis/*', 'GET', '/apis/umbra.dev/v1alpha1/clusters', PEOPLE],
  ['/apis/*', 'GET', '/apis/umbra.dev/v1alpha1/clusters/c1/differences', ADMIN],
  ['/apis/*', 'POST', '/apis/certificates.k8s.io/v1/certificatesigningrequests', ['joiner', 'agent', 'admin']],
  ['/apis/*', 'GET', '/apis/certificates.k8s.io/v1/certificatesigningrequests', ADMIN],
  ['/apis/*', 'PUT', '/apis/certificates.k8s.io/v1/certificatesigningrequests/any/approval', ADMIN],
  ['/apis/*', 'POST', '/apis/authentication.k8s.io/v1/selfsubjectreviews', PEOPLE],
  ...['/api', '/apis', '/metrics'].map((path) => [path, 'GET', path, PEOPLE]),
  ['/openapi/*', 'GET', '/openapi/v3', PEOPLE],
  ['/umbra/agent', 'GET', '/umbra/agent', ['agent']],
  ['/apis/*', 'GET', '/apis/umbra.dev/v1alpha1/clusters/c1/drain', ADMIN],
  ['/clusters/:cluster/proxy/*', 'GET', '/clusters/c1/proxy/umbra/agent-health', ADMIN],
  ['/umbra/admin/health', 'GET', '/umbra/admin/health', ADMIN],
  ...['/umbra/admin/rotate-key', '/umbra/admin/rotate-ca'].map((path) => [path, 'POST', path, ADMIN]),
  ['/umbra/peer', 'UPGRADE', '/umbra/peer', []],
  ...['/livez', '/readyz', '/healthz', '/version', '/version/', '/ca.crt'].map((path) => [path, 'GET', path, EVERYONE]),
];

describe('identities, URL families and verbs', () => {
  let fleet, credentials;

  beforeAll(async () => {
    fleet = await startFleet({ clusters: { c1: { env: 'dev' }, c2: { env: 'prod' } } });
    const { hub } = fleet;
    const objects = [configMap('team/settings'), manifest('v1', 'Secret', 'team/password')];
    const dev = { namespaces: ['team'], clusterSelector: { matchLabels: { env: 'dev' } } };
    const grants = {
      offline: { ...dev, role: 'edit' },
      viewer: { ...dev, role: 'view', proxy: true },
      editor: { ...dev, role: 'edit', proxy: true },
      elsewhere: { ...dev, namespaces: ['other'], role: 'admin', proxy: true },
    };
    await applyAll(
      hub,
      namespace('team'),
      ...objects,
      subscription('team/all', objects, { delegate: true }),
      ...Object.entries(grants).map(([name, spec]) => grant(name, name, spec)),
    );
    await reaches(hub, subscription('team/all', []), 'Ready');
    credentials = {
      anonymous: {},
      joiner: { token: await mintToken(hub, { join: {} }) },
      agent: await agentCredentials(fleet.clusters[0]),
    };
    for (const name of PEOPLE)
      credentials[name] = { token: (await logIn(hub, name, name === 'admin' ? ['system:masters'] : [])).token };
    credentials.forged = { token: credentials.admin.token.replace(/[^_]+$/, '0'.repeat(48)) };
    for (const name of LIVE_READERS)
      await until(
        `the RBAC of ${name}`,
        async () => (await send(hub, `/clusters/c1/proxy/api/v1${TEAM}/configmaps`, credentials[name])).code === 200,
      );
  });
  afterAll(() => fleet?.stop());

  it('has a row for every route that the server registers', async ({ onTestFinished }) => {
    const { path, remove } = temporaryFolder('routes');
    const store = await openStore(`sqlite:${join(path, 'store.db')}`);
    const registered = new Set();
    const hub = await startHubInProcess({
      ...{
        store,
        log: createLog('error'),
        audit: new AuditLog(join(path, 'audit.log'), console.error),
        listen: { host: '127.0.0.1', port: 0 },
      },
      ...{ urls: () => ({ publicUrl: '', peerUrl: '' }), serving: { hosts: ['localhost'], lifetimeMs: 60_000 } },
      ...{ agentCertLifetimeMs: 60_000, keepAliveMs: 1000, maxRequestsPerUser: 1, maxStreamsPerUser: 1 },
      ...{ maxMibPerUser: 64, maxObjectsPerNamespace: 1000, maxMibPerNamespace: 64 },
      ...{ helm: 'helm', chartRepositories: [], chartTimeout: 60_000 },
      onRoute: ({ url }) => registered.add(url),
    });
    onTestFinished(() =>
      hub
        .stop()
        .then(() => store.close())
        .then(remove),
    );
    expect(new Set(TABLE.map(([route]) => route))).toEqual(registered);
    for (const [route, , url] of TABLE)
      expect(url.split('?')[0]).toMatch(new RegExp(`^${route.replace(/:\w+/g, '[^/]+').replace('*', '.*')}$`));
  });

  it.for(TABLE.map(([, ...row]) => row))('%s %s', async ([method, path, allowed]) => {
    const body = method === 'GET' || method === 'UPGRADE' || method === 'DELETE' ? undefined : {};
    const request = method === 'UPGRADE' ? { headers: WEBSOCKET } : { method, body };
    const outcomes = await Promise.all(
      EVERYONE.map(async (name) => {
        const { code, body: text } = await send(fleet.hub, path, { ...request, ...credentials[name] });
        if (code >= 400) expect(JSON.parse(text), name).toMatchObject({ kind: 'Status', code });
        // A refusal must be the hub's own, since a cluster's RBAC may be more generous.
        return [
          name,
          code === 401 || code >= 500
            ? code
            : code === 403
              ? `403 from the ${text.includes('no Grant allows it') ? 'hub' : 'cluster'}`
              : 'let through',
        ];
      }),
    );
    const expected = (name) =>
      allowed.includes(name) ? 'let through' : name === 'anonymous' || name === 'forged' ? 401 : '403 from the hub';
    expect(Object.fromEntries(outcomes)).toEqual(Object.fromEntries(EVERYONE.map((name) => [name, expected(name)])));
  });
});
