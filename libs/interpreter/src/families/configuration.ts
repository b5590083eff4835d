import type { Column } from '@umbra/kube';
import { column, textColumn } from '../fleet-terms.js';
import { textAt, valuesAt } from '../read.js';
import { STAGE, type Traits } from '../traits.js';

const dataColumn: Column = {
  ...column(
    'Data',
    'How many keys it has.',
    (object) => valuesAt(object, 'data.*').length + valuesAt(object, 'binaryData.*').length,
  ),
  type: 'integer',
};

const binding: Traits = {
  stage: STAGE.binding,
  columns: [
    column(
      'Role',
      'The role that it binds.',
      (object) => `${textAt(object, 'roleRef.kind')}/${textAt(object, 'roleRef.name')}`,
    ),
  ],
};

export const configuration: Record<string, Traits> = {
  Namespace: {
    stage: STAGE.foundation,
    holdsData: true,
    shared: true,
    columns: [textColumn('Status', 'status.phase')],
  },
  'CustomResourceDefinition.apiextensions.k8s.io': {
    stage: STAGE.foundation,
    holdsData: true,
    statusRules: { failed: [{ condition: 'NamesAccepted', is: 'False' }], needs: [{ condition: 'Established' }] },
  },
  'APIService.apiregistration.k8s.io': { statusRules: { needs: [{ condition: 'Available' }] } },
  'FlowSchema.flowcontrol.apiserver.k8s.io': {
    statusRules: { progressing: [{ condition: 'Dangling', is: 'True' }], needs: [] },
  },
  ConfigMap: { stage: STAGE.dependency, columns: [dataColumn] },
  Secret: { stage: STAGE.dependency, columns: [textColumn('Type', 'type', 'Opaque'), dataColumn] },
  ServiceAccount: { stage: STAGE.dependency },
  'Role.rbac.authorization.k8s.io': { stage: STAGE.dependency },
  'ClusterRole.rbac.authorization.k8s.io': { stage: STAGE.dependency },
  'RoleBinding.rbac.authorization.k8s.io': binding,
  'ClusterRoleBinding.rbac.authorization.k8s.io': binding,
};
