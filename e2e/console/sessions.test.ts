import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { OAuth2Server } from 'oauth2-mock-server';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import {
  applyAll,
  canRunBrowser,
  configMap,
  Daemon,
  builtProgram,
  find,
  freePort,
  grant,
  logIn,
  mintToken,
  namespace,
  startCluster,
  startHub,
  subscription,
  Teardown,
  temporaryFolder,
  writeCertificates,
} from '../harness/index.js';
import { openPage, signIn, startBrowser, startLocalConsole } from './browser.js';
import { button, card, inspect, link, MARKUP, shows, type } from './page.js';

const CONFIG_MAPS = '/api/v1/namespaces/default/configmaps';

describe.runIf(canRunBrowser())("the console's sessions", () => {
  const teardown = new Teardown();
  let hub, browser, provider, teamUrl, folder, admin;
  const kept = (started) => {
    teardown.add(() => started.stop());
    return started;
  };
  async function newPage() {
    const page = await openPage(browser);
    onTestFinished(() => page.context().close());
    return page;
  }
  async function revokeTokenOf(name) {
    const { items } = await hub.client.list({ apiVersion: 'umbra.dev/v1alpha1', kind: 'Token' });
    await hub.client.delete(items.find(({ spec }) => spec.user?.name === name));
  }
  /** A page that is signed in as an administrator, by either way of serving. */
  async function signedIn(way) {
    const page = await newPage();
    if (way === 'hub') return signIn(page, teamUrl, admin).then(() => ({ page, origin: teamUrl }));
    const local = await startLocalConsole(hub.kubeconfig);
    onTestFinished(local.stop);
    await page.goto(local.link);
    await button(page, 'Sign out').waitFor();
    return { page, ...local };
  }

  beforeAll(async () => {
    folder = temporaryFolder('sessions');
    teardown.add(folder.remove);
    const file = (name) => join(folder.path, name);
    await writeCertificates(folder.path, { server: 'CN=server' });
    provider = new OAuth2Server(file('server.key'), file('server.crt'));
    await provider.issuer.keys.generate('RS256');
    await provider.start(0, '127.0.0.1');
    kept(provider).issuer.url = `https://127.0.0.1:${provider.address().port}`;
    const address = `127.0.0.1:${await freePort()}`;
    teamUrl = `https://${address}`;
    const oidc = [
      '--oidc-issuer-url',
      provider.issuer.url,
      '--oidc-client-id',
      'umbra',
      '--oidc-ca-file',
      file('ca.crt'),
    ];
    hub = kept(await startHub({ flags: ['--console-listen', address, ...oidc] }));
    admin = (await logIn(hub, 'root', ['system:masters'])).token;
    browser = await startBrowser();
    teardown.add(() => browser.close());
  });
  afterAll(() => teardown.run());

  it('leads from an empty hub to a first cluster and a first Subscription', async () => {
    const starting = startCluster({ controllers: false }).then(kept);
    const { page } = await signedIn('hub');
    await shows(card(page, 'Get started'), 'Join a cluster');
    await inspect(page, 'empty');
    await button(page, 'Join a cluster').click();
    await page.keyboard.type('first');
    await page.keyboard.press('Tab');
    await page.keyboard.type('env=dev\n');
    const dialog = page.getByRole('dialog');
    await shows(dialog, 'Waiting for its agent');
    await inspect(page, 'join');
    const [, ...flags] = (await dialog.getByText(/^umbra-agent /).innerText()).split(' ');
    const cluster = await starting;
    const args = [builtProgram('umbra-agent'), ...flags, '--kubeconfig', cluster.kubeconfig];
    const agent = new Daemon({ name: 'agent', program: process.execPath, args, folder: folder.path });
    onTestFinished(async () => void (await agent.kill()));
    await agent.start();
    await shows(dialog, 'Joined');
    await page.keyboard.press('Escape');
    await shows(card(page, 'Clusters'), /env=dev.*first Ready/);

    await link(page, 'Start from an example').click();
    await button(page, 'Plan').click();
    await shows(card(page, 'Plan'), 'In 1 cluster first');
    await button(page, 'Apply').click();
    await shows(card(page, 'Arrival'), 'Subscription default/hello Ready');
    expect(await find(cluster, configMap('default/hello'))).toBeDefined();
    expect(page.faults).toEqual([]);
  });

  it("lets the plugin's link in once, and answers only as localhost", async () => {
    const { page, link: used, origin } = await signedIn('plugin');
    expect(page.url()).toBe(`${origin}/`);
    const other = await newPage();
    await other.goto(used);
    await shows(other.getByRole('alert'), 'This link has been used');
    const [response] = await once(request(origin, { headers: { host: 'rebound.example' } }).end(), 'response');
    expect(response.resume().statusCode).toBe(403);
  });

  it('hands its link to the browser, gives another for Enter, and stops at Ctrl-C', async () => {
    const [opener, opened] = ['xdg-open', 'opened'].map((name) => join(folder.path, name));
    writeFileSync(opener, `#!/bin/sh\necho "$1" > ${opened}\n`, { mode: 0o755 });
    const env = { ...process.env, KUBECONFIG: hub.kubeconfig, PATH: `${folder.path}:${process.env.PATH}` };
    const plugin = spawn(process.execPath, [builtProgram('kubectl-umbra'), 'console'], { env });
    onTestFinished(() => void plugin.kill());
    const lines = createInterface({ input: plugin.stdout })[Symbol.asyncIterator]();
    const { value: first } = await lines.next();
    await expect.poll(() => readFileSync(opened, 'utf8')).toBe(`${first}\n`);
    plugin.stdin.write('\n');
    const { value: second } = await lines.next();
    const page = await newPage();
    await page.goto(first);
    await shows(page.getByRole('alert'), 'has been used, or has expired');
    await page.goto(second);
    await button(page, 'Sign out').waitFor();
    plugin.kill('SIGINT');
    expect(await once(plugin, 'exit')).toEqual([0, null]);
  });

  describe.each(['plugin', 'hub'])('served by the %s', (way) => {
    it('needs both halves of a session, and lets script read no credential', async () => {
      const { page, origin } = await signedIn(way);
      const proof = await page.evaluate("localStorage.getItem('umbra-proof')");
      const ask = async ({ request: own }, headers?) => (await own.get(origin + CONFIG_MAPS, { headers })).status();
      const stranger = await newPage();
      const withProof = { 'x-umbra-proof': proof };
      expect([
        await ask(page, withProof),
        await ask(page),
        await ask(stranger, withProof),
        await ask(stranger),
      ]).toEqual([200, 401, 401, 401]);
      expect(await page.evaluate('document.cookie')).toBe('');
      expect(JSON.stringify(await page.context().storageState())).not.toContain(admin);

      // Whatever the API answers, a browser is told not to run it.
      const reply = await page.request.get(`${origin}/ca.crt`, { headers: withProof });
      expect(reply.headers()).toMatchObject({
        'content-type': 'text/plain; charset=utf-8',
        'content-security-policy': "default-src 'none'; sandbox",
      });
      await button(page, 'Sign out').click();
      await page.getByRole('heading', { name: 'Sign in to Umbra' }).waitFor();
      expect(await ask(page, withProof)).toBe(401);
    });

    it('takes nothing from a page of another origin, even one that has the proof', async () => {
      const { page, origin } = await signedIn(way);
      const proof = await page.evaluate("localStorage.getItem('umbra-proof')");
      const site = createServer((_, response) => response.end('<title>Another site</title>')).listen(0, '127.0.0.1');
      onTestFinished(() => void site.close());
      await once(site, 'listening');
      const elsewhere = `http://127.0.0.1:${site.address().port}`;
      await page.goto(elsewhere);
      const body = JSON.stringify(configMap('default/forged'));
      const outcomes = await page.evaluate(
        ({ url, streams, proof, body }) =>
          Promise.all([
            fetch(url, { method: 'POST', mode: 'no-cors', credentials: 'include', body }).then(
              () => 'sent',
              () => 'sent',
            ),
            fetch(url, { credentials: 'include', headers: { 'x-umbra-proof': proof } }).then(
              () => 'read',
              () => 'refused',
            ),
            new Promise((resolve) => {
              const socket = new WebSocket(streams, ['v1.console.umbra.dev', `proof.console.umbra.dev.${proof}`]);
              socket.onopen = () => resolve('open');
              socket.onclose = () => resolve('refused');
            }),
          ]),
        { url: origin + CONFIG_MAPS, streams: `${origin.replace('http', 'ws')}/console/streams`, proof, body },
      );
      expect(outcomes).toEqual(['sent', 'refused', 'refused']);
      const headers = { 'x-umbra-proof': proof, origin: elsewhere, 'content-type': 'application/json' };
      expect((await page.request.post(origin + CONFIG_MAPS, { headers, data: body })).status()).toBe(403);
      expect(await find(hub, configMap('default/forged'))).toBeUndefined();
    });
  });

  it('marks its data as old while the hub is away, and recovers by itself', async () => {
    await applyAll(hub, subscription('default/before', []));
    const pages = [(await signedIn('plugin')).page, (await signedIn('hub')).page];
    for (const page of pages) await shows(card(page, 'Subscriptions'), 'default/before');
    await hub.kill();
    for (const page of pages)
      await shows(page.getByRole('alert'), 'The connection to the hub is lost', 'may be out of date');
    await inspect(pages[0], 'lost');
    await hub.restart();
    await applyAll(hub, subscription('default/after', []));
    for (const page of pages) {
      await shows(card(page, 'Subscriptions'), 'default/after');
      await page.getByRole('alert').waitFor({ state: 'detached' });
      expect(page.faults).toEqual([]);
    }
  });

  it('refuses a bad token, and ends when a good one expires or is revoked, keeping what was typed', async () => {
    const page = await newPage();
    await page.goto(`${teamUrl}/ui/change`);
    for (const [token, refusal] of [
      ['wrong', /token/],
      [await mintToken(hub, { join: {} }), 'only for joining'],
    ]) {
      await page.getByLabel(/hub token/).fill(token);
      await page.keyboard.press('Enter');
      await shows(page.getByRole('alert'), refusal);
    }
    await inspect(page, 'sign-in');
    // Only the sign-in has to fit into this token's life.
    await page.getByLabel(/hub token/).fill(await mintToken(hub, { user: { name: 'expiring' }, ttlSeconds: 10 }));
    await page.keyboard.press('Enter');
    await shows(page.getByRole('alert'), 'Your session has ended');

    await signIn(page, page.url(), (await logIn(hub, 'brief')).token);
    await type(page, 'half: written');
    await expect.poll(() => button(page, 'Plan').isEnabled()).toBe(true);
    await revokeTokenOf('brief');
    await shows(page.getByRole('alert'), 'Your session has ended');
    await signIn(page, page.url(), (await logIn(hub, 'brief')).token);
    await shows(card(page, 'YAML'), 'half: written');
  });

  it("ends the plugin's session when its kubeconfig's token is revoked", async () => {
    const { kubeconfig } = await logIn(hub, 'leaver');
    const local = kept(await startLocalConsole(kubeconfig));
    const page = await newPage();
    await page.goto(local.link);
    await shows(page.getByRole('main'), 'No Grant gives you a cluster yet');
    await revokeTokenOf('leaver');
    await shows(page.getByRole('alert'), 'Your session has ended');
  });

  it('signs in through OIDC, returns to the view that was asked for, and follows a new Grant', async () => {
    provider.service.on('beforeTokenSigning', ({ payload }) => Object.assign(payload, { sub: MARKUP, aud: 'umbra' }));
    await applyAll(hub, namespace('team'), subscription('team/app', []));
    const page = await newPage();
    await page.goto(`${teamUrl}/ui/subscriptions/team/app?tab=yaml`);
    await button(page, 'Sign in with your identity provider').click();
    await shows(page.getByRole('banner'), MARKUP);
    await shows(page.getByRole('main'), 'none that you may see');
    expect(page.url()).toBe(`${teamUrl}/ui/subscriptions/team/app?tab=yaml`);
    await applyAll(hub, grant('team', MARKUP, { role: 'view', namespaces: ['team'] }));
    await shows(page.getByRole('main'), 'kind: Subscription');
    expect(page.faults).toEqual([]);
  });
});
