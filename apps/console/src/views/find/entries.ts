import { keyOf, LABEL, parseBoundName, type ObjectKey } from '@umbra/api';
import { isJsonObject, type Json, type KubeObject } from '@umbra/kube';

/** What Find knows of an object. `details` are its labels and images. */
export type Entry = { key: ObjectKey; kind: string; name: string; path: string; cluster?: string; details: string[] };
export type Hit = Entry & { /** The label or image that matched. */ detail?: string };

/** The hub's own labels, whose values nobody looks for. */
const OPAQUE: string[] = [LABEL.clusterId, LABEL.clusterName, LABEL.boundTo, LABEL.managed, LABEL.cluster];

/** Custom kinds keep their containers in places of their own, so any field named `image` counts. */
function imagesIn(value: Json | undefined): string[] {
  if (Array.isArray(value)) return value.flatMap(imagesIn);
  if (!isJsonObject(value)) return [];
  return Object.entries(value).flatMap(([field, inner]) =>
    field === 'image' && typeof inner === 'string' ? inner : imagesIn(inner),
  );
}

export function entryOf(object: KubeObject): Entry {
  const { namespace, name, labels = {} } = object.metadata;
  const bound = parseBoundName(name);
  const own = bound?.name ?? name;
  const pairs = Object.entries(labels).flatMap(([key, value]) => (OPAQUE.includes(key) ? [] : `${key}=${value}`));
  const details = [...new Set([...pairs, ...imagesIn(object.spec)])];
  return {
    key: keyOf(object),
    kind: object.kind,
    name: own,
    path: namespace ? `${namespace}/${own}` : own,
    cluster: bound?.cluster,
    details,
  };
}

/** Those that match every word: by the whole name first, then its start, a whole kind or cluster, any part, and last by anything else. */
export function search(entries: Entry[], query: string): Hit[] {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const scored = entries.flatMap((entry) => {
    const [name = '', ...others] = [entry.name, entry.path, entry.kind, entry.cluster ?? ''].map((text) =>
      text.toLowerCase(),
    );
    let [score, detail]: [number, string | undefined] = [entry.cluster ? 0.5 : 0, undefined];
    for (const word of words) {
      if (name.startsWith(word)) score += name === word ? 0 : 1;
      else if (others.includes(word)) score += 1.5;
      else if (name.includes(word)) score += 2;
      else if (others.some((text) => text.includes(word))) score += 3;
      else {
        detail = entry.details.find((text) => text.toLowerCase().includes(word));
        if (detail === undefined) return [];
        score += 4;
      }
    }
    return { hit: { ...entry, detail }, score };
  });
  return scored.sort((a, b) => a.score - b.score).map(({ hit }) => hit);
}
