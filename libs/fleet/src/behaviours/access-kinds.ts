import { mintToken, nameFault } from '@umbra/access';
import type { Grant, Interpreter, Token } from '@umbra/api';
import type { Admission, Behaviour, Write } from '@umbra/apiserver';
import { column, textColumn, textsAt, validateInterpreter } from '@umbra/interpreter';
import {
  ageColumn,
  dnsLabelRule,
  formatAge,
  formatLabelSelector,
  invalid,
  invalidValue,
  jsonEqual,
  requiredValue,
  timestamp,
  validateLabels,
  validateLabelSelector,
  validateName,
  withValueAt,
  type StatusCause,
} from '@umbra/kube';
import { clusterNameFault } from './cluster.js';

export function refuseIfAny({ kind, object }: Write, causes: StatusCause[]): void {
  if (causes.length > 0) throw invalid(kind, object.metadata.name, causes);
}

function timeLeft(expiresAt: string | undefined): string {
  const left = expiresAt === undefined ? undefined : Date.parse(expiresAt) - Date.now();
  return left === undefined ? 'never' : left > 0 ? `in ${formatAge(left)}` : 'expired';
}

function grantFaults({ spec }: Grant): StatusCause[] {
  // Everyone who logs in is in this one reserved group.
  const subjectFault = (name: string): string | undefined =>
    name === 'system:authenticated' ? undefined : nameFault(name);
  return [
    ...(spec.role || spec.rules?.length ? [] : [requiredValue('spec.role', 'a Grant needs a role or rules')]),
    ...(spec.expiresAt !== undefined && Number.isNaN(Date.parse(spec.expiresAt))
      ? [invalidValue('spec.expiresAt', spec.expiresAt, 'must be an RFC 3339 time')]
      : []),
    ...spec.subjects.flatMap(({ name }, at) => validateName(subjectFault, name, `spec.subjects[${at}].name`)),
    ...spec.namespaces.flatMap((name, at) =>
      name === '*' ? [] : validateName(dnsLabelRule, name, `spec.namespaces[${at}]`),
    ),
    ...validateLabelSelector(spec.clusterSelector, 'spec.clusterSelector'),
  ];
}

export const grantBehaviour: Behaviour = {
  admit(write) {
    if (write.operation === 'delete') return undefined;
    const grant = write.object as Grant;
    refuseIfAny(write, grantFaults(grant));
    if (grant.spec.proxy && !grant.spec.clusterSelector)
      write.warn('spec.proxy has no effect without spec.clusterSelector; {} selects every cluster');
    return undefined;
  },
  columns: [
    column('Subjects', 'Who it is for.', (grant) => textsAt(grant, 'spec.subjects.*.name').join()),
    textColumn('Role', 'spec.role', '<rules>'),
    column('Namespaces', 'Where.', (grant) => textsAt(grant, 'spec.namespaces.*').join()),
    column('Clusters', 'In which clusters.', (grant) => {
      const { clusterSelector } = (grant as Grant).spec;
      return clusterSelector ? formatLabelSelector(clusterSelector).replace(/^(<none>)?$/, '<all>') : '<none>';
    }),
    column('Proxy', 'Whether it gives live access.', (grant) => String((grant as Grant).spec.proxy === true)),
    column('Expires', 'When it ends.', (grant) => timeLeft((grant as Grant).spec.expiresAt)),
    ageColumn,
  ],
};

function tokenFaults({ spec: { user, join } }: Token): StatusCause[] {
  if (!user === !join) return [requiredValue('spec', 'a Token has exactly one of user and join')];
  // Administrators make tokens, and may make other administrators.
  const groupFault = (name: string): string | undefined => (name === 'system:masters' ? undefined : nameFault(name));
  return [
    ...(user ? validateName(nameFault, user.name, 'spec.user.name') : []),
    ...(user?.groups ?? []).flatMap((name, at) => validateName(groupFault, name, `spec.user.groups[${at}]`)),
    ...validateLabels(join?.labels, 'spec.join.labels'),
    ...(join?.cluster === undefined ? [] : validateName(clusterNameFault, join.cluster, 'spec.join.cluster')),
  ];
}

function admitToken(write: Write, hubUrl: string): Admission | undefined {
  const { operation, previous, dryRun } = write;
  const object = write.object as Token;
  if (operation === 'update' && !jsonEqual(object.spec, previous?.object.spec))
    refuseIfAny(write, [invalidValue('spec', '...', 'field is immutable')]);
  if (operation !== 'create') return undefined;
  refuseIfAny(write, tokenFaults(object));
  const { token, hash } = mintToken(object.metadata.name);
  const expiresAt = timestamp(
    Math.ceil(Date.now() / 1000 + (object.spec.ttlSeconds ?? (object.spec.join ? 3600 : 86_400))) * 1000,
  );
  return {
    notes: { hash },
    status: { expiresAt },
    reveal: (shown) => (dryRun ? shown : withValueAt(shown, ['status'], { expiresAt, token, hubUrl })),
  };
}

export function tokenBehaviour(hubUrl: () => string): Behaviour {
  return {
    statusWriters: ['status'],
    admit: (write) => admitToken(write, hubUrl()),
    columns: [
      column('For', 'The user that it logs in as, or "join".', (token) => (token as Token).spec.user?.name ?? '<join>'),
      column('Uses', 'How many clusters have joined with it, and may.', (object) => {
        const { spec, status } = object as Token;
        return spec.join ? `${status?.usedBy?.length ?? 0}/${spec.join.uses ?? 1}` : '';
      }),
      column('Expires', 'When it stops working.', (token) => timeLeft((token as Token).status?.expiresAt)),
      ageColumn,
    ],
  };
}

export const interpreterBehaviour: Behaviour = {
  admit(write) {
    if (write.operation !== 'delete') refuseIfAny(write, validateInterpreter((write.object as Interpreter).spec));
    return undefined;
  },
  columns: [textColumn('Kind', 'spec.target.kind'), textColumn('API Version', 'spec.target.apiVersion'), ageColumn],
};
