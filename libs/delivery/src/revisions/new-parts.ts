import { ANNOTATION, keyOf, type ObjectKey, type RevisionChange } from '@umbra/api';
import type { ObjectRecord } from '@umbra/apiserver';
import { jsonEqual, timestamp, type KubeObject, type User } from '@umbra/kube';
import type { DeliveryIndex } from '../index/delivery-index.js';
import { isTeamOverride, notesOf, overrideDigest, type OverrideRecord } from '../index/override-record.js';
import type { Source } from '../index/source.js';
import { renderPlain } from '../orders/render.js';
import { storedKey, tombstoneKey, type Tombstone } from '../schema.js';
import type { History } from './history.js';
import { overridePartId, parsePartId, type Part, type PartId } from './parts.js';
import { causeOfRemoval } from './removal-cause.js';
import { Head, type Content } from './snapshot.js';

type Step = { index: DeliveryIndex; source: Source; history: History; key: ObjectKey };

/** Makes a part, given the time of the cut. Making it costs more than finding that it is needed. */
export type NewPart = (now: number) => Part;

const MAX_CAUSE_CHARS = 512;

function changeBy(action: RevisionChange['action'], user: User, at: number, object?: KubeObject): Part['change'] {
  const cause = object?.metadata.annotations?.[ANNOTATION.changeCause]?.slice(0, MAX_CAUSE_CHARS);
  return { action, user: user.name, time: timestamp(at), cause };
}

/** Whether an ApplyLater override that waited at one time is in effect at another. */
function activates({ index, key }: Step, before: number, after: number): boolean {
  return [...index.overrides.of(key)].some(
    (record) =>
      !isTeamOverride(record.object) &&
      notesOf(record).versions.some(({ at, spec }) => spec.overridePolicy !== 'ApplyNow' && before < at && at <= after),
  );
}

function templatePart(step: Step, { template, isFed, isCheck, activeUpTo }: Content): NewPart | undefined {
  const { index, source, history, key } = step;
  const { writer, changedAt } = template;
  const selection = index.selections.get(source.id);
  const { object, digest } = renderPlain(template);
  const before = history.templateAt(key);
  const same = before?.digest === digest ? before : undefined;
  let change: (now: number) => Part['change'];
  if (!same) {
    change = () => changeBy(before ? 'Update' : 'Create', writer, changedAt, object);
  } else if (!jsonEqual(same.writer, writer)) {
    change = (now) => changeBy('Chown', writer, now);
  } else if (activates(step, same.activeUpTo, activeUpTo)) {
    change = () => changeBy('Activate', changedAt === activeUpTo ? writer : source.editor, activeUpTo);
  } else if (isCheck !== (same.isCheck ?? false)) {
    change = () => changeBy('Update', source.editor, source.changedAt);
  } else if (same.via === undefined ? !isFed : isFed || !selection?.users.get(key).has(same.via)) {
    change = () => undefined;
  } else {
    return undefined;
  }
  return (now) => ({
    type: 'template',
    from: same?.from ?? history.latest + 1,
    change: change(now),
    digest,
    object: { ...object, metadata: { ...object.metadata, uid: template.object.metadata.uid } },
    writer,
    changedAt,
    activeUpTo,
    via: selection?.wanted.get(key),
    isCheck: isCheck || undefined,
    uses: selection?.uses.get(key).size ? [...selection.uses.get(key)] : undefined,
  });
}

function removalPart({ index, source, history, key }: Step): NewPart | undefined {
  const before = history.at(key);
  const entry = index.ledgers.entries(source.id).get(key);
  // An object that came and went between two Revisions has no part, but may well be in clusters.
  const isRecorded = before?.type === 'removal' ? !entry || entry.since === before.since : !before && !entry;
  if (isRecorded || entry?.run || entry?.isRendered) return undefined;
  return (now) => {
    const { authors, parents, at = now } = causeOfRemoval(index, source, key);
    const change = changeBy('Remove', authors[0] ?? source.editor, at);
    return { type: 'removal', from: history.latest + 1, change, at, since: entry?.since ?? 0, authors, parents };
  };
}

function overridePart({ history }: Step, id: PartId, record: OverrideRecord): NewPart | undefined {
  const found = history.at(id);
  const before = found?.type === 'override' ? found : undefined;
  const digest = overrideDigest(record);
  const same = before?.digest === digest ? before : undefined;
  if (same && jsonEqual(notesOf(same.override), notesOf(record))) return undefined;
  const { object, creator, writer, changedAt, notes } = record;
  const { name, namespace, uid } = object.metadata;
  const last = notesOf(record).versions.at(-1) ?? { writer, at: changedAt };
  // With no new version, it is one of its Secrets that has changed.
  const isRewritten = !before || notesOf(before.override).versions.at(-1)?.at !== last.at;
  const secretWriter = notesOf(record).versions.at(-1)?.secrets?.[0]?.writer ?? last.writer;
  return (now) => ({
    type: 'override',
    from: same?.from ?? history.latest + 1,
    change: same
      ? changeBy('Chown', last.writer, now)
      : isRewritten
        ? changeBy(before ? 'Update' : 'Create', last.writer, last.at, object)
        : changeBy('Update', secretWriter, now),
    digest,
    // Its spec is the last of the versions in its notes.
    override: {
      object: { ...object, metadata: { name, namespace, uid }, spec: {} },
      creator,
      writer,
      changedAt,
      notes,
    },
  });
}

/** An override that goes with its template is no change of its own. */
function overrideRemoval({ index, source, history }: Step, id: PartId, isAlone: boolean): NewPart {
  return (now) => {
    const { overrideKey = '' } = parsePartId(id);
    const retargeted = index.stored.get<ObjectRecord>(storedKey(overrideKey))?.value;
    const { by = source.owner, at = now } = retargeted
      ? { by: retargeted.writer, at: retargeted.changedAt }
      : (index.stored.get<Tombstone>(tombstoneKey(overrideKey))?.value ?? {});
    const change = isAlone ? changeBy('Remove', by, at) : undefined;
    return { type: 'removal', from: history.latest + 1, change, at, since: 0, authors: [] };
  };
}

/** The parts that the next Revision needs for one template and its overrides. There are none if the latest has them. */
export function newParts(index: DeliveryIndex, source: Source, key: ObjectKey): Map<PartId, NewPart> {
  const history = index.histories.of(source.id);
  const step = { index, source, history, key };
  const content = new Head(index, source).content(key);
  const parts = new Map<PartId, NewPart>();
  const own = content ? templatePart(step, content) : removalPart(step);
  if (own) parts.set(key, own);
  const gone = new Set(history.overridesOf(key));
  for (const record of content ? index.overrides.of(key) : []) {
    const id = overridePartId(key, keyOf(record.object));
    const part = overridePart(step, id, record);
    if (part) parts.set(id, part);
    gone.delete(id);
  }
  for (const id of gone)
    if (history.at(id)?.type === 'override') parts.set(id, overrideRemoval(step, id, content !== undefined));
  return parts;
}
