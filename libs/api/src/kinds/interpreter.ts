import * as Type from 'typebox';
import { choice, flag, optional, text, texts, type Resource } from './fields.js';

const cel = { maxLength: 4096 };

const rule = Type.Object({
  apiVersion: text('The API version of the related objects.', { minLength: 1 }),
  kind: text('Their kind.', { minLength: 1 }),
  names: optional(text('CEL over `object` that gives a list of their names.', cel)),
  where: optional(text('CEL over `object` and `candidate` that is true for each of them.', cel)),
  owned: optional(flag('For bound resources: they descend from the object by owner reference.')),
});

const rules = {
  policy: optional(choice('Replace drops the built-in rules. The default is Add.', ['Add', 'Replace'])),
  rules: optional(Type.Array(rule, { description: 'Each has one of names, where and owned.', maxItems: 20 })),
};

export const interpreterSpec = Type.Object(
  {
    target: Type.Object(
      { apiVersion: text('Its API version. All versions of the group count.'), kind: text('The kind.') },
      { description: 'The kind to interpret.' },
    ),
    dependencies: optional(Type.Object(rules, { description: 'Templates that are sent along with it.' })),
    bound: optional(Type.Object(rules, { description: 'Objects in a cluster that are reported back with it.' })),
    healthy: optional(text('CEL over `object`, as it is in a cluster, that is true when it is healthy.', cel)),
    replicasPath: optional(text('Where its replica count is, such as spec.replicas.')),
    podTemplatePaths: optional(texts('Where its pod templates are. * is every item or value.', { maxItems: 20 })),
  },
  { description: 'What Umbra should know of a kind.' },
);

export type InterpreterRule = Type.Static<typeof rule>;
export type InterpreterSpec = Type.Static<typeof interpreterSpec>;
export type Interpreter = Resource<InterpreterSpec>;
