import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { OidcVerifier } from '@umbra/access';
import { Downloader } from '@umbra/charts';
import { Client } from '@umbra/client';
import { OAuth2Server } from 'oauth2-mock-server';
import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import {
  builtProgram,
  commandLine,
  freePort,
  mintToken,
  run,
  startAgent,
  startCluster,
  startHttpProxy,
  startHub,
  temporaryFolder,
  tool,
  writeCertificates,
  writeKubeconfig,
} from '../harness/index.js';

const folder = temporaryFolder('connections');
const file = (name) => join(folder.path, name);
let hub, proxy, token, ca;

beforeAll(async () => {
  await writeCertificates(folder.path, { server: 'CN=server' }, { intermediate: true });
  ca = readFileSync(file('ca.crt'), 'utf8');
  const tls = { cert: 'server.crt', key: 'server.key', ca: 'ca.crt' };
  const flags = Object.entries(tls).map(([flag, name]) => `--tls-${flag}-file=${file(name)}`);
  [hub, proxy] = await Promise.all([startHub({ flags }), startHttpProxy()]);
  token = await mintToken(hub, { user: { name: 'ops', groups: ['system:masters'] } });
});
afterEach(() => {
  vi.unstubAllEnvs();
  vi.useRealTimers();
  proxy.tunnels.length = 0;
});
afterAll(async () => {
  await hub?.stop();
  folder.remove();
});

const kubeconfigFor = (user, server = hub.url) =>
  writeKubeconfig(file('user.kubeconfig'), { server, caFile: file('ca.crt'), user });
const useProxy = () => Object.entries<string>(proxy.env).forEach(([name, value]) => vi.stubEnv(name, value));

describe('a server whose authority is an intermediate, behind a proxy that is named with no scheme', () => {
  it('is reached by the plugin, as by kubectl', async () => {
    const { kubectl, umbra } = commandLine(kubeconfigFor({ token }, `https://hub.test:${hub.port}`), folder.path);
    await kubectl(['get', 'clusters'], { env: proxy.env });
    proxy.tunnels.length = 0;
    await umbra(['status'], { env: proxy.env });
    expect(proxy.tunnels).toContain(`hub.test:${hub.port}`);
  });

  it('is joined by an agent', async () => {
    const cluster = await startCluster();
    onTestFinished(() => cluster.stop());
    const named = { ...hub, url: `https://hub.test:${hub.port}` };
    await (await startAgent({ hub: named, cluster, name: 'edge', env: proxy.env })).stop();
    expect(new Set(proxy.tunnels)).toEqual(new Set([`hub.test:${hub.port}`]));
  });

  it.each([
    ['hub.test', 1],
    ['127.0.0.1', 0],
  ])('serves charts as %s, over %i tunnels', async (host, tunnels) => {
    useProxy();
    const downloader = new Downloader({ allowed: undefined, ca, timeoutMs: 30_000, signal: AbortSignal.any([]) });
    onTestFinished(() => downloader.close());
    const reply = await downloader.get(new URL(`https://${host}:${hub.port}/livez`), { what: 'it', maxBytes: 100 });
    expect(reply.status).toBe(200);
    expect(proxy.tunnels).toHaveLength(tunnels);
  });
});

it('does not trust what another intermediate signed', async () => {
  mkdirSync(file('other'));
  await writeCertificates(file('other'), {}, { intermediate: true });
  const client = Client.fromServer({ server: hub.url, ca: readFileSync(file('other/ca.crt')), token });
  await expect(client.request({ path: '/api' })).rejects.toThrow(/certificate/i);
});

describe('an OIDC provider', () => {
  async function startProvider(host = '127.0.0.1', port = 0) {
    const provider = new OAuth2Server(file('server.key'), file('server.crt'));
    await provider.issuer.keys.generate('ES256');
    await provider.start(port, '127.0.0.1');
    onTestFinished(async () => void (provider.listening && (await provider.stop())));
    const issuerUrl = (provider.issuer.url = `https://${host}:${provider.address().port}`);
    const claims = { usernameClaim: 'sub', usernamePrefix: '', groupsClaim: 'groups', groupsPrefix: '' };
    const verifier = new OidcVerifier({ issuerUrl, clientId: 'umbra', ca, ...claims });
    const sign = (more = {}) =>
      provider.issuer.buildToken({
        scopesOrTransform: (_header, payload) => Object.assign(payload, { aud: 'umbra', sub: 'dev', ...more }),
      });
    return { provider, sign, userOf: async (idToken) => (await verifier.verify(await idToken)).user };
  }
  const inSeconds = (seconds) => Math.floor(Date.now() / 1000) + seconds;

  it('is reached through the proxy', async () => {
    useProxy();
    const { sign, userOf } = await startProvider('hub.test');
    expect((await userOf(sign())).name).toBe('dev');
    expect(proxy.tunnels).not.toEqual([]);
  });

  it('may have a clock that is up to a minute ahead, which lengthens no token', async () => {
    const { sign, userOf } = await startProvider();
    expect((await userOf(sign({ nbf: inSeconds(50) }))).name).toBe('dev');
    await expect(userOf(sign({ nbf: inSeconds(120) }))).rejects.toThrow('"nbf"');
    await expect(userOf(sign({ exp: inSeconds(-5) }))).rejects.toThrow('"exp"');
  });

  it('may name the group that everyone is in', async () => {
    const { sign, userOf } = await startProvider();
    const { groups } = await userOf(sign({ groups: ['system:authenticated', 'a'] }));
    expect(groups).toEqual(['a', 'system:authenticated']);
  });

  it('may be down while its known keys serve, and withdraws them when it is back', async () => {
    const { provider, sign, userOf } = await startProvider();
    const [idToken, { port }] = [await sign(), provider.address()];
    await userOf(idToken);
    await provider.stop();
    vi.setSystemTime(Date.now() + 11 * 60_000);
    expect((await userOf(idToken)).name).toBe('dev');

    await startProvider('127.0.0.1', port);
    vi.setSystemTime(Date.now() + 60_000);
    await expect.poll(() => userOf(idToken).catch(String)).toMatch(/no applicable key/);
  });
});

describe('a credential plugin', () => {
  const apiVersion = 'client.authentication.k8s.io/v1';
  function withPlugin(script, exec = {}) {
    const answer = JSON.stringify({ apiVersion, kind: 'ExecCredential', status: { token: '%s' } });
    writeFileSync(file('login'), `#!/bin/sh\n${script}\nprintf '${answer}' "$token"`, { mode: 0o755 });
    return kubeconfigFor({ exec: { apiVersion, command: './login', interactiveMode: 'IfAvailable', ...exec } });
  }

  it('is found beside the kubeconfig, and told what kubectl tells it', async () => {
    const exec = { provideClusterInfo: true, env: [{ name: 'token', value: token }] };
    const kubeconfig = withPlugin(`echo "$KUBERNETES_EXEC_INFO" > ${file('info')}`, exec);
    const config = JSON.parse(readFileSync(kubeconfig, 'utf8'));
    config.clusters[0].cluster.extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { aud: 'a' } }];
    writeFileSync(kubeconfig, JSON.stringify(config));
    const { kubectl, umbra } = commandLine(kubeconfig, folder.path);
    await kubectl(['get', 'clusters']);
    const expected = JSON.parse(readFileSync(file('info'), 'utf8'));
    writeFileSync(file('info'), '');
    await umbra(['status']);
    expect(JSON.parse(readFileSync(file('info'), 'utf8'))).toEqual(expected);
  });

  it('prompts at a terminal, once', async () => {
    const KUBECONFIG = withPlugin('echo Password: >&2; read token', { interactiveMode: 'Always' });
    const command = `${process.execPath} ${builtProgram('kubectl-umbra')} status`;
    const env = { KUBECONFIG, PATH: `${join(await tool('kubectl'), '..')}:${process.env.PATH}` };
    const { stdout } = await run('script', ['-qec', command, '/dev/null'], { env, input: `${token}\n` });
    expect(stdout.match(/Password:/g)).toHaveLength(1);
  });

  it.each([
    ['', { interactiveMode: 'Always' }, /needs a terminal/],
    ['', { command: 'absent-login', installHint: 'Get it from IT.' }, /absent-login.*Get it from IT/s],
    ['echo locked out >&2; exit 3', {}, /locked out.*exit code 3/s],
    ['echo secret', {}, /^(?!.*secret).*did not print an ExecCredential/s],
  ])('that fails is explained: %s %j', async (script, exec, message) => {
    const { umbra } = commandLine(withPlugin(script, exec), folder.path);
    expect((await umbra(['status'], { check: false })).stderr).toMatch(message);
  });
});

it('listens on IPv6 and IPv4 when given only a port, and takes a peer URL made from a bare IPv6 address', async () => {
  const port = await freePort();
  const both = await startHub({ port, flags: [`--listen=:${port}`, `--peer-url=https://::1:${port}`] });
  onTestFinished(() => both.stop());
  await both.kubectl(['get', 'clusters', `--server=https://[::1]:${port}`]);
  await both.kubectl(['create', 'namespace', 'audited']);
  await expect.poll(() => readFileSync(join(both.dataDir, 'audit.log'), 'utf8')).toContain('"127.0.0.1"');
});
