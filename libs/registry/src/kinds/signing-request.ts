import { isAdministrator, nameError, readSigningRequest } from '@umbra/access';
import { AGENT_SIGNER, ANNOTATION, fingerprintOf, objectKey, type Token, type TokenStatus } from '@umbra/api';
import type { Admission, Strategy, ObjectRecord, Write } from '@umbra/apiserver';
import { column, textAt, textColumn, textsAt } from '@umbra/interpreter';
import {
  ageColumn,
  conflict,
  forbidden,
  invalid,
  invalidValue,
  jsonEqual,
  messageOf,
  objectOrEmpty,
  timestamp,
  type JsonObject,
  type KubeObject,
  type Labels,
} from '@umbra/kube';
import { LRUCache } from 'lru-cache';
import { clusterNameError, isClusterId } from './cluster.js';
import type { Fleet } from '../../../fleet/src/context.js';
import { agentUidOf, joinTokenOf } from '../../../access/src/gate/authenticate.js';
import type { Model } from '../../../delivery/src/index/indexer.js';
import { KIND, storedKey } from '../../../delivery/src/schema.js';

const CLIENT_SIGNER = 'kubernetes.io/kube-apiserver-client';

export type Join = { name: string; clusterId: string; key: string; labels: Labels; takeover: boolean };

/** What a request was admitted as. The signer goes by this, and never by what the request says of itself. */
export type RequestNotes = { join?: Join; renewal?: { clusterUid: string; joinKey: string }; person?: boolean };

type SigningRequest = ReturnType<typeof readSigningRequest>;

/** A request is read when it is admitted and again when it is signed, and reading is much of what a join costs. */
const lastRead = new LRUCache<string, SigningRequest>({
  maxSize: 256 * 1024,
  sizeCalculation: (_read, encoded) => encoded.length + 1,
});

export function readRequest(object: KubeObject): SigningRequest {
  const encoded = textAt(object, 'spec.request') ?? '';
  let read = lastRead.get(encoded);
  if (!read) lastRead.set(encoded, (read = readSigningRequest(Buffer.from(encoded, 'base64').toString())));
  return read;
}

/** Why a join would take what is another cluster's. An agent that joins again with the same key is no stranger. */
export function joinConflict(index: Model, { name, clusterId, key, takeover }: Join): string | undefined {
  const [named, identified] = [index.clusters.find(name), index.clusters.find(clusterId)];
  const advice = (cluster: string): string =>
    `to take it over, join as ${cluster} with a token from \`kubectl umbra token create --join --cluster ${cluster}\``;
  if (identified && identified !== named)
    return `this cluster has already joined as ${identified.name}; ${advice(identified.name)}`;
  const sameKey = named?.record.value.object.metadata.annotations?.[ANNOTATION.joinKey] === key;
  return named && !takeover && !sameKey ? `the name ${name} is taken; choose another or, ${advice(name)}` : undefined;
}

const approved = (reason: string): JsonObject => ({
  conditions: [{ type: 'Approved', status: 'True', reason, lastUpdateTime: timestamp() }],
});

async function admitJoin(
  { cache, index, objects }: Fleet,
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
  const clash = joinConflict(index, join);
  if (clash) throw conflict(clash);

  await objects.observe(token.key, token.value.object.metadata.uid ?? '', (observed) => {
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

async function admitNew(fleet: Fleet, write: Write): Promise<Admission> {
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
  if (tokenName) return admitJoin(fleet, write, tokenName, fingerprintOf(publicKey));
  if (clusterUid) {
    const joinKey =
      fleet.index.clusters.get(clusterUid)?.record.value.object.metadata.annotations?.[ANNOTATION.joinKey] ?? '';
    return { notes: { renewal: { clusterUid, joinKey } }, status: approved('Renewal') };
  }
  for (const name of [subject.commonName, ...subject.organizations]) {
    const error = nameError(name);
    if (error) throw refuse('spec.request', name, error);
  }
  return { notes: { person: true } };
}

export function signingRequestStrategy(fleet: () => Fleet): Strategy {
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
    async admit(write) {
      const { operation, object, previous, user, kind, subresource } = write;
      if (subresource && !isAdministrator(user)) throw forbidden('only administrators approve signing requests');
      if (operation === 'update' && !jsonEqual(object.spec, previous?.object.spec))
        throw invalid(kind, object.metadata.name, [invalidValue('spec', '...', 'field is immutable')]);
      if (operation !== 'create') return undefined;
      const spec = {
        ...objectOrEmpty(object.spec),
        username: user.name,
        groups: user.groups,
        uid: undefined,
        extra: undefined,
      };
      return { ...(await admitNew(fleet(), write)), object: { ...object, spec } };
    },
  };
}
