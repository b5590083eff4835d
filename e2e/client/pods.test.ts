import { createHash, randomBytes } from 'node:crypto';
import { PassThrough } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import type { Client } from '@umbra/client';
import { valueAt } from '@umbra/kube';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { BUSYBOX_IMAGE, canRunPods, conditionOf, startCluster, until, type Cluster } from '../harness/index.js';

const SCRIPT = `
  echo one; echo two
  head -c 3000000 /dev/urandom >/tmp/file
  httpd -p 8080 -h /tmp
  touch /tmp/log; exec tail -f /tmp/log`;

const sha256 = (bytes: Buffer): string => createHash('sha256').update(bytes).digest('hex');

describe.runIf(canRunPods())('a real pod', () => {
  const pod = { name: 'web' };
  let cluster: Cluster;
  let client: Client;
  let fileDigest: string;

  beforeAll(async () => {
    cluster = await startCluster({ nodes: true });
    client = cluster.client;
    const created = await client.create({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { ...pod, labels: { app: 'web' } },
      spec: { containers: [{ name: 'main', image: BUSYBOX_IMAGE, command: ['sh', '-c', SCRIPT] }] },
    });
    await until('the pod', async () => conditionOf(await client.get(created), 'Ready')?.status === 'True');
    await until('its script', async () => (await client.exec(pod, ['ls', '/tmp/log'])).exitCode === 0);
    fileDigest = (await client.exec(pod, ['sha256sum', '/tmp/file'])).stdout.slice(0, 64);
  });
  afterAll(() => cluster?.stop());

  it('gives its logs as a stream, and follows them by line until aborted', async () => {
    expect(await text(await client.logs(pod, { container: 'main', sinceTime: new Date(0) }))).toBe('one\ntwo\n');
    const stopping = new AbortController();
    const lines = client.logLines(pod, { follow: true, tailLines: 1, signal: stopping.signal });
    expect((await lines.next()).value).toBe('two');
    await client.exec(pod, ['sh', '-c', 'echo three >>/tmp/log']);
    expect((await lines.next()).value).toBe('three');
    const waiting = lines.next();
    stopping.abort();
    await expect(waiting).rejects.toBe(stopping.signal.reason);
  });

  it('runs a command, with both outputs and the exit code', async () => {
    const result = await client.exec(pod, ['sh', '-c', 'echo out; echo err >&2; exit 3']);
    expect(result).toEqual({ exitCode: 3, stdout: 'out\n', stderr: 'err\n' });
  });

  it('passes megabytes in and out of a command', async () => {
    const stdin = randomBytes(3_000_000);
    expect((await client.exec(pod, ['sha256sum'], { stdin })).stdout).toContain(sha256(stdin));
    const stdout = new PassThrough();
    const received = buffer(stdout);
    await client.exec(pod, ['cat', '/tmp/file'], { stdout });
    stdout.end();
    expect(sha256(await received)).toBe(fileDigest);
  });

  it('says why a command could not run, and can abort one', async () => {
    await expect(client.exec({ name: 'absent' }, ['true'])).rejects.toMatchObject({ code: 404 });
    await expect(client.exec(pod, ['no-such-program'])).rejects.toThrow('not found');
    const stopping = new AbortController();
    const stdout = new PassThrough().on('data', () => stopping.abort(new Error('enough')));
    await expect(
      client.exec(pod, ['sh', '-c', 'echo started; sleep 600'], { stdout, signal: stopping.signal }),
    ).rejects.toThrow('enough');
  });

  it('forwards a port, and says when nothing listens on it', async () => {
    const connection = await client.portForward(pod, 8080);
    connection.write('GET /file HTTP/1.0\r\n\r\n');
    const answer = await buffer(connection);
    expect(sha256(answer.subarray(answer.indexOf('\r\n\r\n') + 4))).toBe(fileDigest);
    await expect(buffer(await client.portForward(pod, 9))).rejects.toThrow('connection refused');
  });

  it('is evicted, unless a disruption budget forbids it', async () => {
    const spec = { minAvailable: 1, selector: { matchLabels: { app: 'web' } } };
    const budget = await client.create({ apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', metadata: pod, spec });
    await until('the budget', async () => valueAt(await client.get(budget), ['status', 'currentHealthy']) === 1);
    await expect(client.evict(pod)).rejects.toMatchObject({ code: 429 });
    await client.delete(budget);
    await client.evict(pod, { gracePeriodSeconds: 0 });
    await expect.poll(async () => (await client.list({ apiVersion: 'v1', kind: 'Pod' })).items).toEqual([]);
  });
});
