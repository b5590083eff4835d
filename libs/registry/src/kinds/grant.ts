import { nameError } from '@umbra/access';
import type { Grant } from '@umbra/api';
import type { Strategy, Write } from '@umbra/apiserver';
import { column, textColumn, textsAt } from '@umbra/interpreter';
import {
  ageColumn,
  dnsLabelRule,
  formatLabelSelector,
  invalidValue,
  requiredValue,
  validateLabelSelector,
  validateName,
  type StatusCause,
} from '@umbra/kube';
import { chain, on, validating, WRITES } from '../admission.js';
import { expiryColumn } from '../columns.js';

function validateGrant({ spec }: Grant): StatusCause[] {
  // Everyone who logs in is in this one reserved group.
  const subjectError = (name: string): string | undefined =>
    name === 'system:authenticated' ? undefined : nameError(name);
  return [
    ...(spec.role || spec.rules?.length ? [] : [requiredValue('spec.role', 'a Grant needs a role or rules')]),
    ...(spec.expiresAt !== undefined && Number.isNaN(Date.parse(spec.expiresAt))
      ? [invalidValue('spec.expiresAt', spec.expiresAt, 'must be an RFC 3339 time')]
      : []),
    ...spec.subjects.flatMap(({ name }, at) => validateName(subjectError, name, `spec.subjects[${at}].name`)),
    ...spec.namespaces.flatMap((name, at) =>
      name === '*' ? [] : validateName(dnsLabelRule, name, `spec.namespaces[${at}]`),
    ),
    ...validateLabelSelector(spec.clusterSelector, 'spec.clusterSelector'),
  ];
}

function warnOfIdleProxy(write: Write): undefined {
  const { proxy, clusterSelector } = (write.object as Grant).spec;
  if (proxy && !clusterSelector)
    write.warn('spec.proxy has no effect without spec.clusterSelector; {} selects every cluster');
}

export const grantStrategy: Strategy = {
  admit: chain(validating(validateGrant), on(WRITES, warnOfIdleProxy)),
  columns: [
    column('Subjects', 'Who it is for.', (grant) => textsAt(grant, 'spec.subjects.*.name').join()),
    textColumn('Role', 'spec.role', '<rules>'),
    column('Namespaces', 'Where.', (grant) => textsAt(grant, 'spec.namespaces.*').join()),
    column('Clusters', 'In which clusters.', (grant) => {
      const { clusterSelector } = (grant as Grant).spec;
      return clusterSelector ? formatLabelSelector(clusterSelector).replace(/^(<none>)?$/, '<all>') : '<none>';
    }),
    column('Proxy', 'Whether it gives live access.', (grant) => String((grant as Grant).spec.proxy === true)),
    expiryColumn('spec.expiresAt'),
    ageColumn,
  ],
};
