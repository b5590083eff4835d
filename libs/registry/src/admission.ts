import type { Admission, Strategy, Write } from '@umbra/apiserver';
import { forbidden, invalid, invalidValue, jsonEqual, type KubeObject, type StatusCause } from '@umbra/kube';

/** One check or change of a write. It refuses by throwing, and gives what it adds, if anything. */
export type AdmissionStep = (write: Write) => Admission | undefined | Promise<Admission | undefined>;

/** Runs the steps in order. Each sees the object as the steps before it left it, and gives only its own notes. */
export function chain(...steps: AdmissionStep[]): NonNullable<Strategy['admit']> {
  return async (write) => {
    const admission: Admission = {};
    for (const step of steps) {
      const { notes, ...added } = (await step({ ...write, object: admission.object ?? write.object })) ?? {};
      Object.assign(admission, added, notes && { notes: { ...(admission.notes ?? write.previous?.notes), ...notes } });
    }
    return admission;
  };
}

/** Limits a step to some operations on the object itself, and so leaves out writes to a subresource. */
export function on(operations: readonly Write['operation'][], step: AdmissionStep): AdmissionStep {
  return (write) => (operations.includes(write.operation) && !write.subresource ? step(write) : undefined);
}

export const WRITES = ['create', 'update'] as const;
export const EVERY_OPERATION = [...WRITES, 'delete'] as const;

export function refuseIfAny({ kind, object }: Write, causes: StatusCause[]): undefined {
  if (causes.length > 0) throw invalid(kind, object.metadata.name, causes);
}

/** A step that refuses a create or an update for the validation errors that `validate` finds. */
export function validating<T extends KubeObject>(validate: (object: T) => StatusCause[]): AdmissionStep {
  return (write) => (write.operation === 'delete' ? undefined : refuseIfAny(write, validate(write.object as T)));
}

export function keepSpecImmutable(write: Write): undefined {
  if (write.operation === 'update' && !jsonEqual(write.object.spec, write.previous?.object.spec))
    refuseIfAny(write, [invalidValue('spec', '...', 'field is immutable')]);
}

/** Refuses a write as kube-apiserver words it, if there is a denial. */
export function forbidIf({ kind, object }: Write, denial: string | undefined): undefined {
  if (denial)
    throw forbidden(`${kind.plural}.${kind.group} ${JSON.stringify(object.metadata.name)} is forbidden: ${denial}`);
}
