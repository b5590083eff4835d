import type { KubeObject } from '@umbra/kube';
import { ANNOTATION } from './names.js';

/** Whether a CustomResourceDefinition is for an operator that runs against the hub. */
export function isHubOnly(definition: KubeObject | undefined): boolean {
  return definition?.metadata.annotations?.[ANNOTATION.hubOnly] === 'true';
}

/** The kind that a valid CustomResourceDefinition defines, as `groupKindOf` spells it, even if no version is served. */
export function definedKind({ spec }: KubeObject): string {
  const { group, names } = spec as { group: string; names: { kind: string } };
  return `${names.kind}.${group}`;
}
