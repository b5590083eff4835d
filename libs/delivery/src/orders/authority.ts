import { describeKey, keyOf, type ObjectKey } from '@umbra/api';
import type { KubeObject, User } from '@umbra/kube';
import { isTeamOverride, overrideDigest } from '../index/override-record.js';
import type { EffectiveOverride } from '../index/overrides-in-effect.js';
import type { Template } from '../index/source.js';
import { overridePartId, type PartId } from '../revisions/parts.js';
import type { Snapshot } from '../revisions/snapshot.js';
import type { Clearance } from '../rights.js';
import type { Case } from './outcome.js';
import { renderPlain } from './render.js';

/** A change, as far as the right to make it goes: who made it, and which part of a snapshot it is. */
export type Authored = { author: User; id: PartId; digest: () => string | undefined };

export type AuthorityCase = Pick<Case, 'source' | 'history' | 'binding'>;

/** Those who have promoted a Revision that has this very part. */
function promotersOf({ source, history, binding }: AuthorityCase, revision: number, { id, digest }: Authored): User[] {
  const part = history.at(id, revision);
  if (!part || !source.promotions || part.digest !== digest()) return [];
  const upTo = history.at(id)?.from === part.from ? Infinity : revision;
  return source.promotions.flatMap(({ by, revision: promoted, wave = binding.wave }) =>
    wave === binding.wave && part.from <= promoted && promoted <= upTo ? by : [],
  );
}

/**
 * Puts a question of rights to a change's author and, if they are denied, to those who have promoted it. A Subscription
 * that delegates sends on its owner's rights alone.
 */
export function authorize(
  context: AuthorityCase,
  snapshot: Pick<Snapshot, 'revision'>,
  change: Authored,
  ask: (user: User) => Clearance,
): Clearance {
  if (context.source.subscription.spec.delegate) return {};
  const own = ask(change.author);
  if (!own.denial) return own;
  const promoters = promotersOf(context, snapshot.revision ?? context.history.latest, change);
  return promoters.map(ask).find(({ denial }) => !denial) ?? own;
}

export function authoredTemplate(template: Template): Authored {
  return { author: template.writer, id: template.key, digest: () => renderPlain(template).digest };
}

/** Whoever writes a Secret that a patch is taken from writes the patch. */
export function authoredOverride(key: ObjectKey, { writer, secrets = [], record }: EffectiveOverride): Authored[] {
  const part = { id: overridePartId(key, keyOf(record.object)), digest: () => overrideDigest(record) };
  return [writer, ...secrets.map((secret) => secret.writer)].map((author) => ({ author, ...part }));
}

const samples = new WeakMap<readonly EffectiveOverride[], readonly EffectiveOverride[]>();

/** Leaves out each override that raises no question of rights but those of an earlier one: same kind, writer and no Secrets. */
export function oneOfEachAuthor(overrides: readonly EffectiveOverride[]): readonly EffectiveOverride[] {
  if (overrides.length < 2) return overrides;
  let found = samples.get(overrides);
  if (!found) {
    const seen = new Set<string>();
    found = overrides.filter(
      ({ authorId, secrets = [] }) => secrets.length > 0 || (!seen.has(authorId) && seen.add(authorId)),
    );
    samples.set(overrides, found);
  }
  return found;
}

/** What the writers of overrides need on the hub itself. Neither `delegate` nor a promotion stands in for it. */
export function overridesDenial(
  { rights, source }: Case,
  overrides: readonly EffectiveOverride[],
  result: KubeObject,
): string | undefined {
  for (const { writer, secrets = [], record, name } of overrides) {
    const unreadable = secrets.find(({ key }) => !rights.mayRead(writer, key));
    if (unreadable) return `no Grant lets ${writer.name} read ${describeKey(unreadable.key)}, which ${name} uses`;
    if (!source.subscription.spec.delegate || !isTeamOverride(record.object)) continue;
    const { denial } = rights.clearance([writer, ...secrets.map((secret) => secret.writer)], result);
    if (denial) return denial;
  }
  return undefined;
}
