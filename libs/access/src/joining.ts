import { ANNOTATION } from '@umbra/api';
import type { DeliveryIndex } from '@umbra/delivery';
import { textAt } from '@umbra/interpreter';
import type { KubeObject, Labels } from '@umbra/kube';
import { LRUCache } from 'lru-cache';
import { readSigningRequest } from './authority.js';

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
export function joinConflict(
  clusters: DeliveryIndex['clusters'],
  { name, clusterId, key, takeover }: Join,
): string | undefined {
  const [named, identified] = [clusters.find(name), clusters.find(clusterId)];
  const advice = (cluster: string): string =>
    `to take it over, join as ${cluster} with a token from \`kubectl umbra token create --join --cluster ${cluster}\``;
  if (identified && identified !== named)
    return `this cluster has already joined as ${identified.name}; ${advice(identified.name)}`;
  const sameKey = named?.record.value.object.metadata.annotations?.[ANNOTATION.joinKey] === key;
  return named && !takeover && !sameKey ? `the name ${name} is taken; choose another or, ${advice(name)}` : undefined;
}
