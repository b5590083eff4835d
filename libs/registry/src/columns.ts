import { column, conditionOf, textAt } from '@umbra/interpreter';
import { formatAge, type Column, type KubeObject } from '@umbra/kube';

function timeLeft(expiresAt: string | undefined): string {
  const left = expiresAt === undefined ? undefined : Date.parse(expiresAt) - Date.now();
  return left === undefined ? 'never' : left > 0 ? `in ${formatAge(left)}` : 'expired';
}

export function expiryColumn(path: string): Column {
  return column('Expires', 'When it stops working.', (object) => timeLeft(textAt(object, path)));
}

/** `Ready`, or the reason why not. */
export function describeReady(object: KubeObject): string {
  const ready = conditionOf(object, 'Ready');
  return ready?.status === 'True' ? 'Ready' : (textAt(ready, 'reason') ?? 'Pending');
}
