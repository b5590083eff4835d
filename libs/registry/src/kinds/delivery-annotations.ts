import { ANNOTATION } from '@umbra/api';
import type { Write } from '@umbra/apiserver';
import { phaseOf } from '@umbra/delivery';
import { traitsOf, valuesAt } from '@umbra/interpreter';
import { groupKindOf, invalid, invalidValue, type KubeObject } from '@umbra/kube';

type Rule = (value: string, object: KubeObject) => string | undefined;

export function holdsData(object: KubeObject): boolean {
  return traitsOf(groupKindOf(object)).holdsData === true || valuesAt(object, 'spec.volumeClaimTemplates.*').length > 0;
}

/** What is wrong with the value of each annotation, if anything is. */
const RULES: Record<string, Rule> = {
  [ANNOTATION.phase]: (_value, object) =>
    phaseOf(object) === undefined ? 'must be a whole number, such as "-1"' : undefined,
  [ANNOTATION.restartOnChange]: (value) =>
    value === 'true' || value === 'false' ? undefined : 'must be "true" or "false"',
  [ANNOTATION.onChange]: (value, object) => {
    if (value !== 'Recreate') return 'must be "Recreate"';
    return holdsData(object) ? `this ${object.kind} holds data, which replacing it could lose` : undefined;
  },
};

/** Refuses an annotation that says how a template is delivered, if it would be disregarded or do harm. */
export function checkDeliveryAnnotations({ object, kind }: Write): undefined {
  const { name, annotations = {} } = object.metadata;
  const causes = Object.entries(RULES).flatMap(([annotation, rule]) => {
    const value = annotations[annotation];
    const error = value === undefined ? undefined : rule(value, object);
    return error ? invalidValue(`metadata.annotations[${annotation}]`, value ?? '', error) : [];
  });
  if (causes.length > 0) throw invalid(kind, name, causes);
}
