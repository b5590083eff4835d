import { objectOrEmpty, type Column } from '@umbra/kube';
import { annotation, type ClusterWritten } from '../exported/cluster-written.js';
import { column, textColumn } from '../fleet-terms.js';
import { textAt } from '../read.js';
import { STAGE, type Traits } from '../traits.js';

const dataColumn: Column = {
  ...column(
    'Data',
    'How many keys it has.',
    ({ data, binaryData }) => Object.keys(objectOrEmpty(data)).length + Object.keys(objectOrEmpty(binaryData)).length,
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

const ACCOUNT_UID = annotation('kubernetes.io/service-account.uid');

/** The token controller fills in a ServiceAccount's Secret, and deletes one that has the UID of another account. */
const writtenToSecret: ClusterWritten = {
  fields: [
    { path: ACCOUNT_UID, evidence: [{ beside: ['data', 'token'] }] },
    ...['token', 'ca.crt', 'namespace'].map((key) => ({ path: ['data', key], evidence: [{ beside: ACCOUNT_UID }] })),
    ...['last-used', 'invalid-since'].map((name) => ({
      path: ['metadata', 'labels', `kubernetes.io/legacy-token-${name}`],
    })),
  ].map((field) => ({ ...field, only: (_value, { type }) => type === 'kubernetes.io/service-account-token' })),
};

/** Before 1.24, Kubernetes made a token for each account and listed it there. */
const writtenToAccount: ClusterWritten = {
  fields: [
    {
      path: ['secrets', '*'],
      evidence: ['exported'],
      only: (secret, { metadata }) =>
        textAt(secret, 'name')?.replace(/-token-[a-z0-9]{5}$/, '/') === `${metadata.name}/`,
    },
  ],
};

/** The rules of an aggregated role are gathered from the other roles of its cluster. */
const writtenToClusterRole: ClusterWritten = {
  fields: [{ path: ['rules'], only: (_rules, role) => role.aggregationRule !== undefined }],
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
  Secret: {
    stage: STAGE.dependency,
    clusterWritten: writtenToSecret,
    columns: [textColumn('Type', 'type', 'Opaque'), dataColumn],
  },
  ServiceAccount: { stage: STAGE.dependency, clusterWritten: writtenToAccount },
  'Role.rbac.authorization.k8s.io': { stage: STAGE.dependency },
  'ClusterRole.rbac.authorization.k8s.io': { stage: STAGE.dependency, clusterWritten: writtenToClusterRole },
  'RoleBinding.rbac.authorization.k8s.io': binding,
  'ClusterRoleBinding.rbac.authorization.k8s.io': binding,
};
