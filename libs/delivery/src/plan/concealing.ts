import { parsePatch } from '@umbra/placement';
import { isJsonObject, objectOrEmpty, type Json, type KubeObject, type User } from '@umbra/kube';
import { isChart } from '../charts/records.js';
import { valuesKeysOf } from '../charts/spec.js';
import { textIn } from '../charts/values.js';
import { notesOf, type OverrideRecord } from '../index/override-record.js';
import { secretsOf } from '../index/override-values.js';
import type { Rights } from '../rights.js';
import type { DeliveryState } from '../state.js';
import { MASK } from './masking.js';
import type { ObjectKey, OverridePatch } from '@umbra/api';

type SecretValues = [secret: ObjectKey, values: string[]][];
type Concealer = <T extends Json | undefined>(value: T) => T;

/** A shorter piece of a value is masked only where it stands alone, since it is part of too much else. */
const MIN_PIECE = 4;

/** What a document or a variable changes in a value, so that only the pieces between can be looked for. */
const REWRITTEN = /\$\{cluster\.[^}]*\}|[\n\r\t"'\\]/;

/** A reader needs these to tell what an object is. They cannot be patched. */
const IDENTITY = new Set(['/apiVersion', '/kind', '/metadata/name', '/metadata/namespace']);

function scalarsIn(value: Json | undefined): string[] {
  if (typeof value === 'string' || typeof value === 'number') return [String(value)];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(scalarsIn) : [];
}

function valuesIn(patch: OverridePatch): string[] {
  try {
    const parsed = parsePatch(patch);
    return scalarsIn(
      Array.isArray(parsed) ? parsed.map((operation) => objectOrEmpty(operation).value ?? null) : parsed,
    );
  } catch {
    // What cannot be read has been put into nothing.
    return [];
  }
}

/** A cluster can run any kept Revision, so the values of all are looked for. */
function* overridesEver({ index }: DeliveryState, key: ObjectKey): Generator<OverrideRecord> {
  yield* index.overrides.of(key);
  for (const sourceId of index.ledgers.holding(key)) {
    const history = index.histories.of(sourceId);
    for (const id of history.overridesOf(key))
      for (const { part } of history.partsOf(id)) if (part.type === 'override') yield part.override;
  }
}

/** The values that overrides have taken from Secrets for a template, by Secret. */
function secretValues(state: DeliveryState, key: ObjectKey): SecretValues {
  return [...overridesEver(state, key)].flatMap((record) =>
    notesOf(record).versions.flatMap(({ spec, secrets }) =>
      (secrets ? (spec.overrides ?? []) : []).flatMap((patch) =>
        secretsOf(record.object, { ...spec, overrides: [patch] }).map((secret): [ObjectKey, string[]] => [
          secret,
          valuesIn(patch),
        ]),
      ),
    ),
  );
}

/** The values that a HelmChart takes, or in any kept Revision took, from each Secret of its `valuesFrom`. */
function chartValues({ index }: DeliveryState, chart: ObjectKey): SecretValues {
  const versionsOf = (key: ObjectKey): KubeObject[] => [
    ...[index.templates.get(key)?.object ?? []].flat(),
    ...[...index.ledgers.holding(chart)].flatMap((id) =>
      [...index.histories.of(id).partsOf(key)].flatMap(({ part }) => (part.type === 'template' ? part.object : [])),
    ),
  ];
  const secrets = new Set(
    versionsOf(chart)
      .flatMap(valuesKeysOf)
      .filter((key) => key.startsWith('Secret/')),
  );
  return [...secrets].map((secret) => [secret, versionsOf(secret).flatMap(valuesInSecret)]);
}

const knownValues = new WeakMap<KubeObject, string[]>();

/** The value of each key or, if it holds a document, each string in that. */
function valuesInSecret(secret: KubeObject): string[] {
  const values =
    knownValues.get(secret) ??
    Object.keys(objectOrEmpty(secret.data)).flatMap((key) => {
      const value = textIn(secret, key) ?? '';
      const inside = valuesIn({ type: 'Helm', value });
      return inside.length > 0 ? inside : [value];
    });
  knownValues.set(secret, values);
  return values;
}

/** What a chart renders, and what Helm says of it, can hold whatever went into the chart. */
function valuesBehind(state: DeliveryState, key: ObjectKey): SecretValues {
  const charts = isChart(key) ? [key] : [...state.index.releases.chartsOf(key)];
  return [...new Set([key, ...charts])]
    .flatMap((found) => secretValues(state, found))
    .concat(charts.flatMap((chart) => chartValues(state, chart)));
}

/**
 * Gives a function that masks each string of an object, or a message, that holds a value which the template's overrides
 * take from a Secret that the user may not read.
 */
export function concealer(state: DeliveryState, key: ObjectKey, user: User | undefined): Concealer {
  return concealerOf([state.rights], secretsBehind(state, key), user);
}

export const secretsBehind = (state: DeliveryState, key: ObjectKey): SecretValues =>
  state.index.memo(`secret values ${key}`, () => valuesBehind(state, key));

/** A value is shown only if each of `rights` lets the user read its Secret. */
export function concealerOf(rights: readonly Rights[], secrets: SecretValues, user: User | undefined): Concealer {
  const values = secrets.flatMap(([secret, found]) =>
    user && rights.every((each) => each.mayRead(user, secret)) ? [] : found,
  );
  if (values.length === 0) return (value) => value;
  const pieces = values.flatMap((value) => value.split(REWRITTEN)).filter(({ length }) => length >= MIN_PIECE);
  const conceal = (value: Json | undefined, path: string): Json | undefined => {
    if (typeof value === 'string' && path === '')
      return pieces.reduce((text, piece) => text.replaceAll(piece, MASK), value);
    if (typeof value === 'string')
      return !IDENTITY.has(path) && (values.includes(value) || pieces.some((piece) => value.includes(piece)))
        ? MASK
        : value;
    if (Array.isArray(value)) return value.map((item) => conceal(item, `${path}/`) as Json);
    if (!isJsonObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, conceal(item, `${path}/${name}`)]));
  };
  return (value) => conceal(value, '') as typeof value;
}
