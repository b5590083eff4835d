import * as Type from 'typebox';
import { choice, flag, optional, selector, text, texts, time, type Resource } from './fields.js';

const rule = Type.Object({
  apiGroups: texts('API groups, "" for the core group, or "*".', { minItems: 1 }),
  resources: texts('Resources, as resource or resource/subresource, or "*".', { minItems: 1 }),
  verbs: texts('Verbs, or "*".', { minItems: 1 }),
  resourceNames: optional(texts('Limits the rule to objects with these names.')),
});

export const grantSpec = Type.Object(
  {
    subjects: Type.Array(
      Type.Object({
        kind: choice('Whether it is one user or a group.', ['User', 'Group']),
        name: text('The name.', { minLength: 1 }),
        apiGroup: optional(text('Accepted so that subjects can be copied from RBAC.')),
      }),
      { description: 'Who is given the rights.', minItems: 1, maxItems: 1000 },
    ),
    role: optional(choice('As the ClusterRole of that name in Kubernetes.', ['view', 'edit', 'admin'])),
    rules: optional(Type.Array(rule, { description: 'Rights as in RBAC, beside any role.', maxItems: 200 })),
    namespaces: texts('Where. ["*"] is all namespaces, and cluster-scoped kinds.', { minItems: 1, maxItems: 1000 }),
    clusterSelector: optional(selector('In which clusters. Absent, it is none, and {} is all.')),
    proxy: optional(flag('Also gives live access to those clusters.')),
    expiresAt: optional(time('When the rights end.')),
  },
  { description: 'Who may do what, and where.' },
);

export type PolicyRule = Type.Static<typeof rule>;
export type Grant = Resource<Type.Static<typeof grantSpec>>;
