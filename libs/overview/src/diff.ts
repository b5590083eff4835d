import { toYaml } from '@umbra/kube';
import { structuredPatch } from 'diff';

/** A unified diff of two objects as YAML. An absent one is empty, and ` ...` stands between hunks. */
export function yamlDiff(before: object | undefined, after: object | undefined): string[] {
  const { hunks } = structuredPatch('', '', before ? toYaml(before) : '', after ? toYaml(after) : '');
  return hunks.flatMap((hunk, index) => [...(index > 0 ? [' ...'] : []), ...hunk.lines]);
}
