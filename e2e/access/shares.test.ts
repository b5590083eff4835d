import { readFileSync } from 'node:fs';
import { request } from 'node:https';
import { join } from 'node:path';
import { toYaml } from '@umbra/kube';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { applyAll, configMap, grant, logIn, manifest, namespace, startHub } from '../harness/index.js';

const CONFIG_MAPS = '/api/v1/namespaces/team/configmaps';
const large = (name, letter = 'x') => configMap(`team/${name}`, { value: letter.repeat(900_000) });

describe("one user's share of a hub", () => {
  let hub, noisy, quiet;
  /** Gives the reply, of which nothing is read. */
  const askUnread = (path) =>
    new Promise((resolve, reject) => {
      const options = {
        ca: readFileSync(hub.caFile),
        headers: { authorization: `Bearer ${noisy.token}` },
        agent: false,
      };
      const asking = request(hub.url + path, options, (reply) => resolve(reply.pause().on('error', () => undefined)));
      asking.on('error', reject).end();
      onTestFinished(() => void asking.destroy());
    });
  const openStreams = async () =>
    Number(/^umbra_hub_open_streams (\d+)/m.exec(await hub.client.text({ path: '/metrics' }))[1]);
  const applyYaml = ({ client }, name, body) =>
    client.request({
      method: 'PATCH',
      path: `${CONFIG_MAPS}/${name}`,
      query: { fieldManager: 'test', fieldValidation: 'Strict' },
      headers: { 'content-type': 'application/apply-patch+yaml' },
      body,
    });

  beforeAll(async () => {
    hub = await startHub({ flags: ['--max-mib-per-user', '16'] });
    await applyAll(
      hub,
      namespace('team'),
      ...['noisy', 'quiet'].map((user) => grant(user, user, { role: 'edit', namespaces: ['team'] })),
    );
    await applyAll(hub, ...Array.from({ length: 20 }, (_, at) => large(`large-${at}`)));
    [noisy, quiet] = await Promise.all(['noisy', 'quiet'].map((user) => logIn(hub, user)));
  });
  afterAll(() => hub?.stop());

  it('refuses their lists once the unread ones fill their budget, and serves others, and their small requests', async () => {
    const replies = [];
    while (replies.length < 10) replies.push(await askUnread(CONFIG_MAPS));
    expect([replies[0].statusCode, replies.at(-1).statusCode]).toEqual([200, 429]);
    await expect(noisy.client.get(large('large-0'))).rejects.toThrow(
      'unread replies of noisy are at the limit of 16 MiB',
    );
    await applyAll(noisy, configMap('team/small'));
    expect((await quiet.client.list({ apiVersion: 'v1', kind: 'ConfigMap', namespace: 'team' })).items).toHaveLength(
      21,
    );
    for (const reply of replies) reply.destroy();
    await expect.poll(() => noisy.client.get(large('large-0')).then(Boolean)).toBe(true);
  });

  it('drops unread watches that together fill their budget, long before any one is at its own limit', async () => {
    const { metadata } = await hub.client.create(configMap('team/marker'));
    for (let count = 0; count < 20; count++)
      await askUnread(`${CONFIG_MAPS}?watch=1&resourceVersion=${metadata.resourceVersion}`);
    for (const letter of 'abcdefghijkl') await applyAll(hub, large('large-0', letter));
    await expect.poll(openStreams).toBeLessThan(5);
  });

  it('reads a large YAML body on another thread, with the same result and the same errors', async () => {
    const data = Object.fromEntries(Array.from({ length: 5000 }, (_, at) => [`key-${at}`, 'no']));
    const text = toYaml(configMap('team/wide', data));
    expect((await applyYaml(noisy, 'wide', `\uFEFF${text.replaceAll('\n', '\r\n')}---\r\n`)).data).toEqual(data);
    await expect(applyYaml(noisy, 'wide', `${text}kind: ConfigMap\n`)).rejects.toThrow('duplicate field "kind"');
    await expect(applyYaml(noisy, 'wide', `${text}\tbroken: [`)).rejects.toMatchObject({
      code: 400,
      message: expect.stringContaining('invalid YAML at line'),
    });
  });

  it('audits a create by apply once, and refuses it to someone who may only patch', async () => {
    const rules = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['patch'] }];
    await applyAll(hub, grant('patcher', 'patcher', { rules, namespaces: ['team'] }));
    await applyAll(quiet, configMap('team/applied'));
    await expect(applyAll(await logIn(hub, 'patcher'), configMap('team/refused'))).rejects.toThrow('cannot create');
    const codesOf = (name) =>
      readFileSync(join(hub.dataDir, 'audit.log'), 'utf8')
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line))
        .flatMap(({ objectRef, responseStatus }) => (objectRef?.name === name ? responseStatus.code : []));
    await expect.poll(() => ['applied', 'refused'].map(codesOf)).toEqual([[201], [403]]);
  });

  it('refuses a Plan from someone with no Grant', async () => {
    const plan = manifest('umbra.dev/v1alpha1', 'Plan', 'plan', { spec: { objects: [] } });
    await expect((await logIn(hub, 'nobody')).client.create(plan)).rejects.toMatchObject({ code: 403 });
  });
});
