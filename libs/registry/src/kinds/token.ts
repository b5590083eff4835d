import { mintToken, nameError } from '@umbra/access';
import type { Token } from '@umbra/api';
import type { Admission, Strategy, Write } from '@umbra/apiserver';
import { column } from '@umbra/interpreter';
import {
  ageColumn,
  requiredValue,
  timestamp,
  validateLabels,
  validateName,
  withValueAt,
  type StatusCause,
} from '@umbra/kube';
import { chain, keepSpecImmutable, on, validating } from '../admission.js';
import { expiryColumn } from '../columns.js';
import { clusterNameError } from './cluster.js';

function validateToken({ spec: { user, join } }: Token): StatusCause[] {
  if (!user === !join) return [requiredValue('spec', 'a Token has exactly one of user and join')];
  // Administrators make tokens, and may make other administrators.
  const groupError = (name: string): string | undefined => (name === 'system:masters' ? undefined : nameError(name));
  return [
    ...(user ? validateName(nameError, user.name, 'spec.user.name') : []),
    ...(user?.groups ?? []).flatMap((name, at) => validateName(groupError, name, `spec.user.groups[${at}]`)),
    ...validateLabels(join?.labels, 'spec.join.labels'),
    ...(join?.cluster === undefined ? [] : validateName(clusterNameError, join.cluster, 'spec.join.cluster')),
  ];
}

/** Only the token's hash is stored. The token itself is in the reply to its creation, and nowhere else. */
function mint(write: Write, hubUrl: string): Admission {
  const { dryRun } = write;
  const object = write.object as Token;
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

export function tokenStrategy(address: { readonly url: string }): Strategy {
  return {
    statusWriters: ['status'],
    admit: chain(
      keepSpecImmutable,
      on(['create'], validating(validateToken)),
      on(['create'], (write) => mint(write, address.url)),
    ),
    columns: [
      column('For', 'The user that it logs in as, or "join".', (token) => (token as Token).spec.user?.name ?? '<join>'),
      column('Uses', 'How many clusters have joined with it, and may.', (object) => {
        const { spec, status } = object as Token;
        return spec.join ? `${status?.usedBy?.length ?? 0}/${spec.join.uses ?? 1}` : '';
      }),
      expiryColumn('status.expiresAt'),
      ageColumn,
    ],
  };
}
