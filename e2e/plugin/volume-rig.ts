import { chmodSync, copyFileSync, lstatSync, mkdirSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createHash } from 'node:crypto';
import type { JsonObject } from '@umbra/kube';
import { applyAll, manifest, podTemplate, reaches, run, until, type Cluster, type Image } from '../harness/index.js';
import { programsOnPath } from '../harness/run.js';

/** It enforces the restricted Pod Security level. */
export const NAMESPACE = 'shop';

export interface DiskOptions {
  /** As tmpfs takes them. The default lets every user write. */
  mount?: string;
  accessMode?: string;
}

/** A claim that waits for its first consumer, and a file system of its own for it. Gives where that is mounted. */
export async function addDisk(cluster: Cluster, name: string, options: DiskOptions = {}): Promise<string> {
  const { mount = 'mode=777', accessMode = 'ReadWriteOnce' } = options;
  const path = join(cluster.folder, 'disks', name);
  mkdirSync(path, { recursive: true });
  await run('mount', ['-t', 'tmpfs', '-o', mount, 'tmpfs', path]);
  const common = { accessModes: [accessMode], storageClassName: name };
  const matchExpressions = [{ key: 'kubernetes.io/hostname', operator: 'Exists' }];
  const nodeAffinity = { required: { nodeSelectorTerms: [{ matchExpressions }] } };
  await applyAll(
    cluster,
    manifest('storage.k8s.io/v1', 'StorageClass', name, {
      provisioner: 'kubernetes.io/no-provisioner',
      volumeBindingMode: 'WaitForFirstConsumer',
    }),
    manifest('v1', 'PersistentVolume', name, {
      spec: { ...common, capacity: { storage: '1Gi' }, local: { path }, nodeAffinity },
    }),
    manifest('v1', 'PersistentVolumeClaim', `${NAMESPACE}/${name}`, {
      spec: { ...common, resources: { requests: { storage: '1Gi' } } },
    }),
  );
  return path;
}

/** Starts a pod of user 1000 that mounts the claim of the same name. */
export async function addPod(cluster: Cluster, name: string, container: JsonObject = {}): Promise<void> {
  const securityContext = { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } };
  const template = podTemplate(name, {
    container: { securityContext, volumeMounts: [{ name: 'data', mountPath: '/data' }], ...container },
    pod: {
      volumes: [{ name: 'data', persistentVolumeClaim: { claimName: name } }],
      securityContext: { runAsUser: 1000, runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
    },
  });
  const pod = manifest('v1', 'Pod', `${NAMESPACE}/${name}`, template);
  await until('the pod to be admitted', () => applyAll(cluster, pod).then(() => true));
  await reaches(cluster, pod, 'Ready');
}

/** An image of this machine's own programs, with the libraries that they load. */
export async function imageOf(name: string, root: string, programs: string[]): Promise<Image> {
  const add = (file: string, as = file): void => {
    mkdirSync(dirname(join(root, as)), { recursive: true });
    copyFileSync(file, join(root, as));
    chmodSync(join(root, as), 0o755);
  };
  for (const program of programs) {
    const [file = program] = programsOnPath(program);
    add(file, `/bin/${program}`);
    for (const library of (await run('ldd', [file])).stdout.match(/\/\S+/g) ?? []) add(library);
  }
  return { name, root, config: { Env: ['PATH=/bin'] } };
}

/** Everything under a directory, by path: a file's checksum, a link's target, or "/" for a directory. */
export function contentsOf(directory: string): Record<string, string> {
  const entries = readdirSync(directory).flatMap((name): [string, string][] => {
    const path = join(directory, name);
    const stats = lstatSync(path);
    if (stats.isSymbolicLink()) return [[name, `-> ${readlinkSync(path)}`]];
    if (!stats.isDirectory()) return [[name, createHash('sha256').update(readFileSync(path)).digest('hex')]];
    const inside = Object.entries(contentsOf(path)).map(([rest, is]): [string, string] => [`${name}/${rest}`, is]);
    return [[name, '/'], ...inside];
  });
  return Object.fromEntries(entries);
}
