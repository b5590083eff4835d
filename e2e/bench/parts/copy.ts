import { createHash, randomBytes } from 'node:crypto';
import { appendFileSync, createReadStream, rmSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { whyNoPods } from '../../harness/abilities.js';
import { applyAll, manifest, podTemplate, reaches, temporaryFolder, until } from '../../harness/index.js';
import type { Teardown } from '../../harness/teardown.js';
import type { Figure } from '../figure.js';
import { startRig, waysIn } from '../rig.js';
import { timed } from '../timing.js';
import { peakMiB } from '../usage.js';

const MEBIBYTES = 1024;
const TIMEOUT_MS = 600_000;

export async function checksumOf(file: string): Promise<string> {
  const hash = createHash('sha256');
  await pipeline(createReadStream(file), hash);
  return hash.digest('hex');
}

export async function* copy(teardown: Teardown): AsyncGenerator<Figure> {
  const obstacle = whyNoPods();
  if (obstacle) throw new Error(`it needs real pods: ${obstacle}`);
  const fleet = await startRig(teardown, { clusters: 1, nodes: true, controllers: true });
  const { hub } = fleet;
  const cluster = fleet.cluster('c1');
  const { hub: proxied } = await waysIn(fleet);
  const pod = manifest('v1', 'Pod', 'default/files', podTemplate('files'));
  await until('the pod to be admitted', () => applyAll(cluster, pod).then(() => true));
  await reaches(cluster, pod, 'Ready');

  const folder = temporaryFolder('copy');
  teardown.add(folder.remove);
  const [sent, returned] = [join(folder.path, 'sent'), join(folder.path, 'returned')];
  for (let written = 0; written < MEBIBYTES; written++) appendFileSync(sent, randomBytes(2 ** 20));
  const expected = await checksumOf(sent);
  const inPod = async (...command: string[]): Promise<string> =>
    (await cluster.kubectl(['exec', 'files', '--', ...command])).stdout;

  for (const protocol of ['WebSocket', 'SPDY']) {
    const transfer = async (way: string, paths: string[], checksum: () => Promise<string>): Promise<Figure> => {
      const env = { KUBECTL_REMOTE_COMMAND_WEBSOCKETS: String(protocol === 'WebSocket') };
      const elapsed = await timed(async () => {
        const { stderr } = await hub.kubectl(['--server', proxied.server, '-v=6', 'cp', ...paths], {
          env,
          timeoutMs: TIMEOUT_MS,
        });
        // kubectl falls back to SPDY without a word, and only SPDY starts with a POST.
        if (/POST.*\/exec/.test(stderr) !== (protocol === 'SPDY')) throw new Error(`kubectl did not use ${protocol}`);
      });
      if (!(await checksum()).startsWith(expected)) throw new Error(`the copy ${way} over ${protocol} differs`);
      const work = `kubectl cp of 1 GiB ${way}, over ${protocol}`;
      return { work, measured: MEBIBYTES / (elapsed / 1000), unit: 'MiB/s', detail: 'SHA-256 matches' };
    };
    yield await transfer('to a pod', [sent, 'files:/tmp/file'], () => inPod('sha256sum', '/tmp/file'));
    yield await transfer('from a pod', ['files:/tmp/file', returned], () => checksumOf(returned));
    await inPod('rm', '/tmp/file');
    rmSync(returned);
  }
  yield { work: 'Hub memory at its peak', measured: peakMiB(hub), unit: 'MiB' };
  yield { work: 'Agent memory at its peak', measured: peakMiB(cluster.agent), unit: 'MiB' };
}
