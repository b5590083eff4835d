import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { textAt } from '@umbra/interpreter';
import { whyNoPods } from '../../harness/abilities.js';
import { applyAll, builtProgram, claim, manifest, podTemplate, provisionVolumes } from '../../harness/index.js';
import { reaches, temporaryFolder, until, type Cluster, type Hub } from '../../harness/index.js';
import type { Teardown } from '../../harness/teardown.js';
import { rounded, type Figure } from '../figure.js';
import { startRig, waysIn } from '../rig.js';
import { interleaved, ratioOf, timed } from '../timing.js';
import { peakMiB } from '../usage.js';
import { checksumOf } from './copy.js';

const MEBIBYTES = { large: 1024, small: 256 };
const TIMEOUT_MS = 600_000;

/** Starts a pod that mounts a claim, and gives the volume's folder on this machine. */
async function mountClaim(cluster: Cluster): Promise<string> {
  const data = claim('default/data');
  const template = podTemplate('files', {
    container: { volumeMounts: [{ name: 'data', mountPath: '/data' }] },
    pod: { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] },
  });
  const pod = manifest('v1', 'Pod', 'default/files', template);
  await provisionVolumes(cluster);
  await until('the pod to be admitted', () => applyAll(cluster, data, pod).then(() => true));
  await reaches(cluster, pod, 'Ready');
  const name = textAt(await cluster.client.get(data), 'spec.volumeName') ?? '';
  return (
    textAt(await cluster.client.get({ apiVersion: 'v1', kind: 'PersistentVolume', name }), 'spec.hostPath.path') ?? ''
  );
}

/** Runs `volume cp`, and gives the plugin's peak memory. */
async function volumeCp(hub: Hub, paths: string[]): Promise<number> {
  const args = [builtProgram('kubectl-umbra'), '--kubeconfig', hub.kubeconfig, 'volume', 'cp', ...paths];
  const child = spawn(process.execPath, args, { stdio: ['ignore', 'ignore', 'inherit'], timeout: TIMEOUT_MS });
  let peak = 0;
  // A process that has just ended has no figure.
  const sampling = setInterval(() => (peak = peakMiB({ pid: child.pid ?? 0 }) || peak), 100);
  const [code] = (await once(child, 'exit').finally(() => clearInterval(sampling))) as [number | null];
  if (code !== 0) throw new Error(`volume cp ended with ${code}`);
  return peak;
}

export async function* volume(teardown: Teardown): AsyncGenerator<Figure> {
  const obstacle = whyNoPods();
  if (obstacle) throw new Error(`it needs real pods: ${obstacle}`);
  const fleet = await startRig(teardown, { clusters: 1, nodes: true, controllers: true });
  const { hub } = fleet;
  const cluster = fleet.cluster('c1');
  await waysIn(fleet);
  const disk = await mountClaim(cluster);
  // From 1.36 on, its sha1sum uses the processor's SHA instructions, and is over four times as fast.
  const { stdout: banner } = await cluster.kubectl(['exec', 'files', '--', 'busybox', '--help']);
  const busybox = /BusyBox v[\d.]+/.exec(banner)?.[0];
  const here = temporaryFolder('volume');
  teardown.add(here.remove);

  for (const [way, from, to] of [
    ['into', here.path, disk],
    ['out of', disk, here.path],
  ] as const) {
    const paths = (remote: string, name: string): string[] =>
      way === 'into' ? [join(from, name), `${remote}/copy`] : [`${remote}/${name}`, join(to, 'copy')];
    for (const [name, size] of Object.entries(MEBIBYTES))
      for (let written = 0; written < size; written++) appendFileSync(join(from, name), randomBytes(2 ** 20));
    const expected = await checksumOf(join(from, 'large'));
    let peak = 0;
    const seconds = await interleaved({ rounds: 3, warmUp: 0 }, async (side) => {
      const elapsed = await timed(async () => {
        if (side === 'hub') peak = Math.max(peak, await volumeCp(hub, paths('data:', 'large')));
        // Without retries, kubectl fails whenever the cluster cuts the end off its stream.
        else await cluster.kubectl(['cp', '--retries=3', ...paths('files:/data', 'large')], { timeoutMs: TIMEOUT_MS });
      });
      if ((await checksumOf(join(to, 'copy'))) !== expected)
        throw new Error(`the ${side} copy ${way} a volume differs`);
      rmSync(join(to, 'copy'));
      return elapsed / 1000;
    });
    const work = `volume cp of 1 GiB ${way} a claim, against kubectl cp, with ${busybox}`;
    yield { work, required: 1.5, ...ratioOf(seconds, 's') };

    const smallPeak = await volumeCp(hub, paths('data:', 'small'));
    const detail = `${rounded(peak)} against ${rounded(smallPeak)} MiB`;
    yield {
      work: "The plugin's memory for it, against 256 MiB",
      measured: peak / smallPeak,
      unit: '×',
      required: 1.25,
      detail,
    };
    for (const file of [join(from, 'large'), join(from, 'small'), join(to, 'copy')]) rmSync(file);
  }
  yield { work: 'Hub memory at its peak', measured: peakMiB(hub), unit: 'MiB' };
  yield { work: 'Agent memory at its peak', measured: peakMiB(cluster.agent), unit: 'MiB' };
}
