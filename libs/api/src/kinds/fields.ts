import type { Condition, JsonObject, Labels, LabelSelector, ObjectMeta } from '@umbra/kube';
import * as Type from 'typebox';

/** An object of one of the hub's own kinds. */
export type Resource<Spec, Status = JsonObject> = {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
  spec: Spec;
  status?: Status;
};

export const optional = Type.Optional;

export const text = (description: string, limits: Type.TStringOptions = {}): Type.TString =>
  Type.String({ description, ...limits });

export const flag = (description: string): Type.TBoolean => Type.Boolean({ description });

export const count = (description: string, limits: Type.TNumberOptions = {}): Type.TInteger =>
  Type.Integer({ description, minimum: 0, maximum: 2 ** 31 - 1, ...limits });

export const time = (description: string): Type.TString => text(description, { format: 'date-time' });

export const texts = (description: string, limits: Type.TArrayOptions = {}): Type.TArray<Type.TString> =>
  Type.Array(Type.String(), { description, ...limits });

export function choice<const Value extends string>(
  description: string,
  values: Value[],
  preset?: Value,
): Type.TUnsafe<Value> {
  return Type.Unsafe<Value>({ type: 'string', description, enum: values, ...(preset && { default: preset }) });
}

export const labels = (description: string): Type.TUnsafe<Labels> =>
  Type.Unsafe<Labels>({ type: 'object', description, additionalProperties: { type: 'string' } });

export const anyObject = <T = JsonObject>(description: string): Type.TUnsafe<T> =>
  Type.Unsafe<T>({ type: 'object', description, 'x-kubernetes-preserve-unknown-fields': true });

export function selector(description: string): Type.TUnsafe<LabelSelector> {
  const requirement = Type.Object({
    key: text('The label to test.'),
    operator: choice('How to test it.', ['In', 'NotIn', 'Exists', 'DoesNotExist']),
    values: optional(texts('The values for In and NotIn.')),
  });
  const properties = {
    matchLabels: optional(labels('Labels that must all be present with these values.')),
    matchExpressions: optional(Type.Array(requirement, { description: 'Requirements that must all hold.' })),
  };
  return Type.Unsafe<LabelSelector>(Type.Object(properties, { description, 'x-kubernetes-map-type': 'atomic' }));
}

export function conditions(description: string): Type.TUnsafe<Condition[]> {
  const condition = Type.Object({
    type: text('What the condition is about.'),
    status: choice('Whether it holds.', ['True', 'False', 'Unknown']),
    reason: optional(text('Why, in one word.')),
    message: optional(text('Why, in a sentence.')),
    lastTransitionTime: optional(time('When the status last changed.')),
    observedGeneration: optional(count('The generation that it was worked out for.')),
  });
  return Type.Unsafe<Condition[]>(
    Type.Array(condition, { description, 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['type'] }),
  );
}
