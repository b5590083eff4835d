import { column, textAt } from '@umbra/interpreter';
import { formatAge, type Column } from '@umbra/kube';

function timeLeft(expiresAt: string | undefined): string {
  const left = expiresAt === undefined ? undefined : Date.parse(expiresAt) - Date.now();
  return left === undefined ? 'never' : left > 0 ? `in ${formatAge(left)}` : 'expired';
}

export function expiryColumn(path: string): Column {
  return column('Expires', 'When it stops working.', (object) => timeLeft(textAt(object, path)));
}
