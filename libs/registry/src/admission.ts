import type { Write } from '@umbra/apiserver';
import { invalid, type StatusCause } from '@umbra/kube';

export function refuseIfAny({ kind, object }: Write, causes: StatusCause[]): void {
  if (causes.length > 0) throw invalid(kind, object.metadata.name, causes);
}
