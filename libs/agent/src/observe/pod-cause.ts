import { conditionOf, numberAt, textAt, valuesAt } from '@umbra/interpreter';
import { valueAt, type Json, type KubeObject } from '@umbra/kube';

/** A container waits for these as a matter of course. */
const STARTING = new Set(['ContainerCreating', 'PodInitializing']);
const PULLING = new Set(['ErrImagePull', 'ImagePullBackOff', 'ErrImageNeverPull', 'InvalidImageName']);

const withDetail = (text: string, detail: string | undefined): string => (detail ? `${text}: ${detail}` : text);

/** What a container itself printed is left out, since it may be secret. */
function describeExit(terminated: Json | undefined): string {
  const reason = textAt(terminated, 'reason') ?? 'Error';
  const code = `exit code ${numberAt(terminated, 'exitCode')}`;
  if (reason === 'StartError') return withDetail(code, textAt(terminated, 'message'));
  return reason === 'Error' || reason === 'Completed' ? code : `${code} (${reason})`;
}

/** A container that fails goes round through several states, and each must give the same line. */
function containerCause(status: Json): string | undefined {
  if (valueAt(status, ['ready']) === true) return undefined;
  const container = `the container ${textAt(status, 'name')}`;
  const [reason, message] = [textAt(status, 'state.waiting.reason'), textAt(status, 'state.waiting.message')];
  if (reason !== undefined && PULLING.has(reason)) {
    const detail = message?.replace(/^Back-off pulling image "[^"]*"(: ErrImagePull: )?/, '');
    return withDetail(`${container} cannot pull the image ${textAt(status, 'image')}`, detail);
  }
  if (reason !== undefined && reason !== 'CrashLoopBackOff' && !STARTING.has(reason))
    return withDetail(`${container} cannot start`, message ?? reason);
  const [ended, earlier] = [valueAt(status, ['state', 'terminated']), valueAt(status, ['lastState', 'terminated'])];
  const hasFailed = numberAt(ended, 'exitCode') !== 0;
  if (earlier && (hasFailed || !ended || numberAt(earlier, 'exitCode') === 0))
    return `${container} keeps crashing, with ${describeExit(ended ?? earlier)}`;
  return hasFailed ? `${container} ended with ${describeExit(ended)}` : undefined;
}

/** Why a pod does not run, as far as its own status says. */
export function podCause(pod: KubeObject): string | undefined {
  const scheduled = conditionOf(pod, 'PodScheduled');
  if (scheduled?.status === 'False')
    return withDetail('a pod cannot be scheduled', textAt(scheduled, 'message')?.replace(/,? *preemption: .*/s, ''));
  if (textAt(pod, 'status.phase') === 'Failed' && textAt(pod, 'status.reason'))
    return withDetail(`a pod was stopped (${textAt(pod, 'status.reason')})`, textAt(pod, 'status.message'));
  const statuses = ['initContainerStatuses', 'containerStatuses'].flatMap((list) => valuesAt(pod, `status.${list}.*`));
  return statuses.map(containerCause).find((cause) => cause !== undefined);
}
