import { LABEL, parseBoundName } from '@umbra/api';
import { valueAt, type KubeObject } from '@umbra/kube';
import { withProgress } from '../terminal/progress.js';
import { valueOf, type Invocation } from './arguments.js';
import { askKubectlForJson } from './kubectl.js';

/** The pod or workload that a command is aimed at, as a query for `kubectl get`. */
export interface PodTarget {
  type: string;
  filters: string[];
  description: string;
}

/** Nothing for other verbs, nor for a bound pod, whose name tells the hub its cluster. */
export function podTargetOf(invocation: Invocation): PodTarget | undefined {
  const { verb = '', operands } = invocation;
  if (verb === 'cp') return copyTarget(operands);
  if (!['logs', 'exec', 'attach', 'port-forward'].includes(verb)) return undefined;
  const [operand] = operands;
  if (operand !== undefined) {
    const [type = '', name] = operand.split('/');
    return name === undefined ? named('pods', type) : named(/^(po|pod)$/i.test(type) ? 'pods' : type, name);
  }
  const selector = valueOf(invocation, 'selector');
  if (selector === undefined) return undefined;
  return { type: 'pods', filters: [`--selector=${selector}`], description: `pods with ${selector}` };
}

/** Whether a `cp` goes into a pod that is named alike in each cluster. */
export function isUpload({ operands }: Invocation): boolean {
  return copyTarget(operands.slice(1)) !== undefined;
}

/** kubectl cp writes a remote file as [NAMESPACE/]POD:PATH. */
function copyTarget(operands: string[]): PodTarget | undefined {
  const [, namespace, pod] = operands.map((each) => /^(?:([^/:]+)\/)?([^/:]+):/.exec(each)).find(Boolean) ?? [];
  const target = pod === undefined ? undefined : named('pods', pod);
  return target && namespace ? { ...target, filters: [...target.filters, `--namespace=${namespace}`] } : target;
}

function named(type: string, name: string): PodTarget | undefined {
  if (parseBoundName(name)) return undefined;
  const filters = [`--field-selector=metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`];
  return { type, filters, description: `${type === 'pods' ? 'pod' : type}/${name}` };
}

/** Asks the clusters themselves, so it also finds what Umbra did not deliver. */
export async function clustersRunning({ type, filters, description }: PodTarget, flags: string[]): Promise<string[]> {
  const { items } = await withProgress(`Looking for ${description}`, () =>
    askKubectlForJson<{ items: KubeObject[] }>(['get', type, ...flags, ...filters]),
  );
  const running = items.filter((item) => valueAt(item, ['spec', 'replicas']) !== 0);
  return [...new Set(running.flatMap(({ metadata }) => metadata.labels?.[LABEL.cluster] ?? []))].sort();
}
