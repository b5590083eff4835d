import { listSome, type OverridePatch } from '@umbra/api';
import {
  groupKindOf,
  isJsonObject,
  messageOf,
  parseYaml,
  toYaml,
  valueAt,
  withValueAt,
  type Json,
  type KubeObject,
} from '@umbra/kube';
import { InvalidArgumentError } from 'commander';

type Variable = { name: string; value: string };

export interface PatchFlags {
  replicas?: number;
  image?: string;
  registry?: string;
  env?: Variable[];
  container?: string;
}

const POD = ['spec', 'template', 'spec'];
const SCALED = ['Deployment.apps', 'StatefulSet.apps', 'ReplicaSet.apps', 'ReplicationController'];

/** Where each kind has its pod. In a custom kind, a strategic merge would replace the whole list of containers. */
const PODS: Record<string, string[]> = {
  ...Object.fromEntries([...SCALED, 'DaemonSet.apps', 'Job.batch'].map((kind) => [kind, POD])),
  'CronJob.batch': ['spec', 'jobTemplate', ...POD],
  Pod: ['spec'],
};

export function parseVariable(text: string, earlier: Variable[] = []): Variable[] {
  const [, name, value = ''] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (!name) throw new InvalidArgumentError('It must be NAME=VALUE.');
  return [...earlier.filter((each) => each.name !== name), { name, value }];
}

/** The patches that the flags stand for, in one template. */
export function patchesFor(template: KubeObject, flags: PatchFlags): OverridePatch[] {
  const { replicas, image, registry, env, container } = flags;
  // An unset shell variable would otherwise go to the clusters.
  if (image === '' || registry === '') throw new Error('--image and --registry cannot be empty');
  const patches: OverridePatch[] = [];
  if (replicas !== undefined) {
    if (!SCALED.includes(groupKindOf(template)) && valueAt(template, ['spec', 'replicas']) === undefined)
      throw new Error(`${template.kind} ${template.metadata.name} has no spec.replicas`);
    patches.push({ name: 'replicas', type: 'MergePatch', value: toYaml({ spec: { replicas } }) });
  }
  if (image || env) {
    const { path, name } = containerOf(template, container);
    // A variable may not have both a value and a source.
    const variables = env?.map((variable) => ({ ...variable, valueFrom: null }));
    const value = toYaml(withValueAt({}, path, [{ name, image, env: variables }]));
    patches.push({ name: 'container', type: 'StrategicMergePatch', value });
  }
  if (registry) patches.push({ name: 'registry', type: 'Image', value: toYaml({ registry, container }) });
  return patches;
}

/** The container's name, and the path of the list that it is in. */
function containerOf(template: KubeObject, chosen: string | undefined): { path: string[]; name: string } {
  const subject = `${template.kind} ${template.metadata.name}`;
  const pod = PODS[groupKindOf(template)];
  if (!pod)
    throw new Error(`--image and --env need one of Kubernetes' own workloads: for ${subject}, use --patch-file`);
  const lists = chosen === undefined ? ['containers'] : ['containers', 'initContainers'];
  const all = lists.flatMap((list) => {
    const path = [...pod, list];
    return ((valueAt(template, path) ?? []) as { name: string }[]).map(({ name }) => ({ path, name }));
  });
  const [found, ...others] = all.filter(({ name }) => name === (chosen ?? name));
  if (found && others.length === 0) return found;
  const names = listSome(all.map(({ name }) => name));
  throw new Error(
    chosen === undefined
      ? `${subject} has the containers ${names}: choose one with --container`
      : `${subject} has no container ${chosen}: it has ${names}`,
  );
}

/** The text is kept as it was written, with its comments. */
export function filePatch(text: string, path: string): OverridePatch {
  let patch: Json;
  try {
    patch = parseYaml(text);
  } catch (cause) {
    throw new Error(`${path}: ${messageOf(cause)}`, { cause });
  }
  if (Array.isArray(patch)) return { type: 'JSONPatch', value: text };
  if (isJsonObject(patch)) return { type: 'StrategicMergePatch', value: text };
  throw new Error(`${path} holds no patch: it must be an object, or a list of operations`);
}
