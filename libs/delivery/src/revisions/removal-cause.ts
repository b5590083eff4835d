import type { ObjectKey } from '@umbra/api';
import type { ObjectRecord } from '@umbra/apiserver';
import { withValueAt, type KubeObject, type User } from '@umbra/kube';
import type { DeliveryIndex } from '../index/delivery-index.js';
import { inScope, scopesOf } from '../index/feeds.js';
import type { Source } from '../index/source.js';
import { renderPlain } from '../orders/render.js';
import { storedKey, tombstoneKey, type Relabel, type Tombstone } from '../schema.js';
import { Head } from './snapshot.js';

/** With no authors, it follows from the Subscription or an Interpreter, whose editors had to show their rights. */
export type RemovalCause = { authors: User[]; parents?: ObjectKey[]; at?: number };

/** The tombstone of a template that is gone. */
export function tombstoneOf(index: DeliveryIndex, key: ObjectKey): Tombstone | undefined {
  return index.templates.get(key) ? undefined : index.stored.get<Tombstone>(tombstoneKey(key))?.value;
}

/** Who took a template out of the feeds that selected it. */
function leftTheFeeds(index: DeliveryIndex, source: Source, key: ObjectKey): RemovalCause {
  const scopes = scopesOf(source.subscription, index.kinds);
  const isFed = (object: KubeObject): boolean => scopes.some((scope) => inScope(scope, object));
  const recorded = index.histories.of(source.id).lastTemplate(key);
  if (recorded && !isFed(recorded.object)) return { authors: [], at: source.changedAt };

  const template = index.templates.get(key);
  const tombstone = index.stored.get<Tombstone>(tombstoneKey(key))?.value;
  const notes = index.stored.get<ObjectRecord>(storedKey(key))?.value.notes;
  const relabels = ((template ? notes?.relabels : tombstone?.relabels) ?? []) as Relabel[];
  const object = template?.object ?? recorded?.object;
  const relabel = relabels.findLast(
    ({ at, from }) =>
      at > (recorded?.changedAt ?? source.changedAt) &&
      object &&
      isFed(withValueAt(object, ['metadata', 'labels'], from)),
  );
  if (!template) {
    // Of a change of labels and a delete, the delete is judged again with each order: see `removalDenial`.
    const first = relabel ?? tombstone;
    return { authors: first ? [first.by] : [], at: first?.at };
  }
  if (relabel) return { authors: [relabel.by], at: relabel.at };
  // It was deleted and made again, or relabelled more often than its notes tell.
  const replaced = recorded && recorded.object.metadata.uid !== template.object.metadata.uid ? tombstone : undefined;
  if (replaced) return { authors: [replaced.by], at: replaced.at };
  const wasEdited = recorded !== undefined || template.changedAt > source.changedAt;
  return wasEdited ? { authors: [template.writer], at: template.changedAt } : { authors: [] };
}

/** Why a source no longer wants an object. A dependency goes on the authority of whoever changed what used it. */
export function causeOfRemoval(
  index: DeliveryIndex,
  source: Source,
  key: ObjectKey,
  seen = new Set<ObjectKey>(),
): RemovalCause {
  const history = index.histories.of(source.id);
  const via = index.ledgers.entries(source.id).get(key)?.via;
  const recorded = history.templateAt(key);
  seen.add(key);
  if ((recorded ? recorded.via : via) === undefined) return leftTheFeeds(index, source, key);

  const head = new Head(index, source);
  const users = new Set([...history.usersOf(key, history.latest), ...(via === undefined ? [] : [via])]);
  const causes = [...users].map((user): RemovalCause => {
    const template = head.content(user)?.template;
    if (!template) return seen.has(user) ? { authors: [] } : causeOfRemoval(index, source, user, seen);
    const isEdited = renderPlain(template).digest !== history.templateAt(user)?.digest;
    return { authors: isEdited ? [template.writer] : [], parents: [user] };
  });
  // Whoever deletes or relabels a dependency that is still named, or looked for, has caused its removal too.
  const own = tombstoneOf(index, key)?.by;
  const template = index.templates.get(key);
  const editor = template && recorded && template.changedAt > recorded.changedAt ? template.writer : undefined;
  const authors = [...causes.flatMap((cause) => cause.authors), own ?? editor ?? []].flat();
  return {
    authors: [...new Map(authors.map((author) => [author.name, author])).values()],
    parents: [...new Set(causes.flatMap(({ parents }) => parents ?? []))],
  };
}
