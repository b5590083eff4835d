import { LABEL, UMBRA_API, type Revision, type RevisionChange } from '@umbra/api';
import { timestamp } from '@umbra/kube';
import type { Source } from '../index/source.js';
import type { DeliveryState } from '../state.js';
import { newParts } from './new-parts.js';
import { parsePartId, type Part, type PartId, type RevisionHeader } from './parts.js';

const MAX_CHANGES = 50;

export type Cut = { number: number; parts: Map<PartId, Part>; header: RevisionHeader };

/** A part's change as people see it, which names the override itself where the part is one. */
export function changeIn(id: PartId, part: Part | undefined): RevisionChange | undefined {
  const { key, overrideKey } = parsePartId(id);
  return part?.change && { object: overrideKey ?? key, ...part.change };
}

/** The next Revision of a source, or nothing if the latest is all that it sends. It costs what has changed. */
export function cutRevision({ index, now }: DeliveryState, source: Source, uid: string): Cut | undefined {
  const parts = new Map<PartId, Part>();
  for (const key of index.unrecorded(source))
    for (const [id, make] of newParts(index, source, key)) parts.set(id, make(now));
  if (parts.size === 0) return undefined;

  const number = index.histories.of(source.id).latest + 1;
  const changes = [...parts.keys()].sort().flatMap((id) => changeIn(id, parts.get(id)) ?? []);
  const { apiVersion, kind, metadata } = source.subscription;
  const { name, namespace } = metadata;
  const object: Revision = {
    apiVersion: UMBRA_API,
    kind: 'Revision',
    metadata: {
      name: `${name}.${number}`,
      namespace,
      uid,
      generation: 1,
      creationTimestamp: timestamp(now),
      labels: { [LABEL.subscription]: source.id },
      ownerReferences: [{ apiVersion, kind, name, uid: source.id, controller: true }],
    },
    spec: {
      subscription: name,
      revision: number,
      objects: index.selections.get(source.id)?.wanted.size ?? 0,
      changes: changes.slice(0, MAX_CHANGES),
      totalChanges: changes.length,
    },
  };
  return { number, parts, header: { object, creator: source.owner, writer: source.editor, changedAt: now } };
}
