import { unsupportedValue } from '../causes.js';
import type { KindRules } from '../kind.js';
import { pathSegmentRule } from '../names.js';
import { jsonEqual, valueAt } from '../object.js';
import { invalidValue } from '../status.js';
import { fixed, selectable, textOf, type Family } from './family.js';

const RBAC = 'rbac.authorization.k8s.io';

function binding(roleKinds: string[]): KindRules {
  return {
    nameRule: pathSegmentRule,
    validate: (object) => {
      const kind = textOf(valueAt(object, ['roleRef', 'kind']));
      return kind === '' || roleKinds.includes(kind) ? [] : [unsupportedValue('roleRef.kind', kind, roleKinds)];
    },
  };
}

export function accessFamily(): Family {
  const webhook = fixed({
    failurePolicy: 'Fail',
    matchPolicy: 'Equivalent',
    namespaceSelector: {},
    objectSelector: {},
    timeoutSeconds: 10,
  });
  return {
    kinds: {
      [`${RBAC}/v1/Role`]: { nameRule: pathSegmentRule },
      [`${RBAC}/v1/ClusterRole`]: { nameRule: pathSegmentRule },
      [`${RBAC}/v1/RoleBinding`]: binding(['Role', 'ClusterRole']),
      [`${RBAC}/v1/ClusterRoleBinding`]: binding(['ClusterRole']),
      'certificates.k8s.io/v1/CertificateSigningRequest': {
        nameRule: pathSegmentRule,
        selectableFields: selectable({ 'spec.signerName': '' }),
        validate: ({ spec }, previous) =>
          previous && !jsonEqual(spec, previous.spec) ? [invalidValue('spec', 'object', 'field is immutable')] : [],
      },
    },
    types: {
      'rbac.v1.RoleRef': fixed({ apiGroup: RBAC }),
      'rbac.v1.Subject': { defaults: ({ kind }) => ({ apiGroup: kind === 'ServiceAccount' ? undefined : RBAC }) },
      'admissionregistration.v1.ValidatingWebhook': webhook,
      'admissionregistration.v1.MutatingWebhook': webhook,
      'admissionregistration.v1.ServiceReference': fixed({ port: 443 }),
      'admissionregistration.v1.RuleWithOperations': fixed({ scope: '*' }),
      'admissionregistration.v1.ValidatingAdmissionPolicySpec': fixed({ failurePolicy: 'Fail' }),
    },
  };
}
