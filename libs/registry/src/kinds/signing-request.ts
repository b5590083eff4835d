import {
  agentUidOf,
  isAdministrator,
  joinConflict,
  joinTokenOf,
  nameError,
  readRequest,
  type HubState,
} from '@umbra/access';
import { AGENT_SIGNER, ANNOTATION, fingerprintOf, objectKey, type Token, type TokenStatus } from '@umbra/api';
import {
  observe,
  type Admission,
  type ObjectRecord,
  type Strategy,
  type WatchCache,
  type Write,
} from '@umbra/apiserver';
import { KIND, storedKey, type DeliveryIndex } from '@umbra/delivery';
import { column, textAt, textColumn, textsAt } from '@umbra/interpreter';
import {
  ageColumn,
  conflict,
  forbidden,
  invalid,
  invalidValue,
  messageOf,
  objectOrEmpty,
  timestamp,
  type JsonObject,
} from '@umbra/kube';
import { chain, keepSpecImmutable, on } from '../admission.js';
import { clusterNameError, isClusterId } from './cluster.js';

const CLIENT_SIGNER = 'kubernetes.io/kube-apiserver-client';

type Context = { cache: WatchCache; index: DeliveryIndex };

const approved = (reason: string): JsonObject => ({
  conditions: [{ type: 'Approved', status: 'True', reason, lastUpdateTime: timestamp() }],
});

async function admitJoin(
  { cache, index }: Context,
  { object, kind, dryRun }: Write,
  tokenName: string,
  key: string,
): Promise<Admission> {
  const token = cache.get<ObjectRecord<Token>>(storedKey(objectKey(KIND.token, '', tokenName)));
  const { uses = 1, labels = {}, cluster, approval } = token?.value.object.spec.join ?? {};
  const { [ANNOTATION.joinName]: name = '', [ANNOTATION.joinId]: clusterId = '' } = object.metadata.annotations ?? {};
  const error =
    clusterNameError(name) ??
    (isClusterId(clusterId) ? undefined : "the cluster's ID must be the UID of its kube-system namespace");
  if (error) throw invalid(kind, object.metadata.name, [invalidValue('metadata.annotations', name, error)]);
  if (!token) throw forbidden('the join token was revoked');
  if (cluster !== undefined && cluster !== name)
    throw forbidden(`the token is for the cluster ${cluster}, not ${name}`);
  const join = { name, clusterId, key, labels, takeover: cluster === name };
  const clash = joinConflict(index.clusters, join);
  if (clash) throw conflict(clash);

  await observe(cache, token.key, token.value.object.metadata.uid ?? '', (observed) => {
    const { usedBy = [] } = (observed?.status ?? {}) as TokenStatus;
    // A use is one name with one key, however often its request is filed.
    const use = `${name}/${key.slice(0, 32)}`;
    if (usedBy.includes(use)) return observed;
    if (usedBy.length >= uses)
      throw forbidden('the join token is used up; make another with `kubectl umbra token create --join`');
    return dryRun ? observed : { status: { ...observed?.status, usedBy: [...usedBy, use] } };
  });
  return { notes: { join }, status: approval === 'Manual' ? undefined : approved('JoinToken') };
}

async function admitNew(context: Context, write: Write): Promise<Admission> {
  const { object, kind, user } = write;
  const refuse = (field: string, value: unknown, detail: string): Error =>
    invalid(kind, object.metadata.name, [invalidValue(field, value, detail)]);
  const { publicKey, subject } = await readRequest(object).catch((error: unknown) => {
    throw refuse('spec.request', '...', `must be a PEM certificate request: ${messageOf(error)}`);
  });
  const [tokenName, clusterUid] = [joinTokenOf(user), agentUidOf(user)];
  const signer = (tokenName ?? clusterUid) ? AGENT_SIGNER : CLIENT_SIGNER;
  if (textAt(object, 'spec.signerName') !== signer)
    throw refuse('spec.signerName', textAt(object, 'spec.signerName'), `must be ${signer}`);
  if (tokenName) return admitJoin(context, write, tokenName, fingerprintOf(publicKey));
  if (clusterUid) {
    const joinKey =
      context.index.clusters.get(clusterUid)?.record.value.object.metadata.annotations?.[ANNOTATION.joinKey] ?? '';
    return { notes: { renewal: { clusterUid, joinKey } }, status: approved('Renewal') };
  }
  for (const name of [subject.commonName, ...subject.organizations]) {
    const error = nameError(name);
    if (error) throw refuse('spec.request', name, error);
  }
  return { notes: { person: true } };
}

function checkApprover({ subresource, user }: Write): undefined {
  if (subresource && !isAdministrator(user)) throw forbidden('only administrators approve signing requests');
}

function setRequester({ object, user }: Write): Admission {
  const requester = { username: user.name, groups: user.groups, uid: undefined, extra: undefined };
  return { object: { ...object, spec: { ...objectOrEmpty(object.spec), ...requester } } };
}

export function signingRequestStrategy(state: () => HubState, cache: WatchCache): Strategy {
  return {
    statusWriters: ['status', 'approval'],
    columns: [
      ageColumn,
      textColumn('SignerName', 'spec.signerName'),
      textColumn('Requestor', 'spec.username'),
      column(
        'Cluster',
        'The name that an agent asks to join under.',
        ({ metadata }) => metadata.annotations?.[ANNOTATION.joinName] ?? '',
      ),
      column(
        'Condition',
        'How far it has got.',
        (request) =>
          [
            ...textsAt(request, 'status.conditions.*.type'),
            ...(textAt(request, 'status.certificate') ? ['Issued'] : []),
          ].join() || 'Pending',
      ),
    ],
    admit: chain(
      checkApprover,
      keepSpecImmutable,
      on(['create'], (write) => admitNew({ cache, index: state().index }, write)),
      on(['create'], setRequester),
    ),
  };
}
