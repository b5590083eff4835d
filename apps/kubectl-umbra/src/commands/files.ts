import type { KubeObject } from '@umbra/kube';
import { hasNamespace } from '@umbra/overview';
import type { Hub } from '../hub.js';
import { readManifests } from '../manifests.js';

export interface FileOptions {
  filename?: string[];
  recursive?: boolean;
}

export const FILENAME_FLAG = [
  '-f, --filename <path>',
  'a file, a folder, or - for standard input; can be repeated',
] as const;
export const RECURSIVE_FLAG = ['-R, --recursive', 'also read the folders in a folder'] as const;

/** The objects that `--filename` names. Files that hold none are a mistake. */
export async function objectsInFiles({ filename, recursive }: FileOptions): Promise<KubeObject[]> {
  if (!filename) return [];
  const objects: KubeObject[] = [];
  for (const path of filename) objects.push(...(await readManifests(path, recursive)));
  if (objects.length === 0) throw new Error(`there are no objects in ${filename.join(', ')}`);
  return objects;
}

/** As `kubectl apply` would place it. */
export async function inItsNamespace(hub: Hub, object: KubeObject, all: KubeObject[]): Promise<KubeObject> {
  const isNamespaced = await hasNamespace(hub.client, object, all);
  const { name, namespace } = object.metadata;
  if (isNamespaced && namespace && hub.isNamespaceGiven && namespace !== hub.namespace) {
    throw new Error(`${object.kind} ${name} is in namespace ${namespace}, but --namespace says ${hub.namespace}`);
  }
  return {
    ...object,
    metadata: { ...object.metadata, namespace: isNamespaced ? namespace || hub.namespace : undefined },
  };
}
