import { isJsonObject, type Json } from '@umbra/kube';

/** A value in an embedded document: JSON that remembers how it was written. */
export type Value = ScalarValue | MapValue | ListValue;

export interface ScalarValue {
  kind: 'scalar';
  json: string | number | boolean | null;
  tag?: string;
  /** Its text in the document, if that is one line. */
  spelling?: string;
}

interface Collection {
  tag?: string;
  /** Where its members stand in the text. A changed copy has the layout of its original. */
  layout?: Layout;
  /** Only a draft may be changed. Others may be shared, as an anchor's value is with its aliases. */
  isDraft?: boolean;
}

export interface MapValue extends Collection {
  kind: 'map';
  members: Map<string, { key: ScalarValue; value: Value }>;
}

export interface ListValue extends Collection {
  kind: 'list';
  members: { slot?: Slot; value: Value }[];
}

export interface Layout {
  /** In brackets or braces, as all of JSON is. */
  isFlow: boolean;
  start: number;
  slots: Slot[];
  /** What `<<` keys bring into a map. */
  inherited: Map<string, Value>;
}

/** Where one member of a collection stands in the text, as offsets, and what was read there. */
export interface Slot {
  start: number;
  /** Just after its ":" or "-". A key may lack one. */
  afterIndicator: number | undefined;
  /** With any tag or anchor. */
  valueStart: number;
  /** Before any comment or line break. */
  end: number;
  comma?: number;
  key?: ScalarValue;
  value: Value;
  form: 'alias' | 'block' | 'inline';
}

/** A key is named by its text, so `on` is not `true`. */
export const nameOf = ({ json, spelling }: ScalarValue): string =>
  typeof json === 'string' ? json : (spelling ?? String(json));

export const isMergeKey = (key: ScalarValue | undefined): boolean => key?.spelling === '<<';

export function valueOf(json: Json): Value {
  if (Array.isArray(json)) return { kind: 'list', members: json.map((item) => ({ value: valueOf(item) })) };
  if (!isJsonObject(json)) return { kind: 'scalar', json };
  const members: MapValue['members'] = new Map();
  for (const [name, item] of Object.entries(json))
    members.set(name, { key: keyOf(name), value: valueOf(item ?? null) });
  return { kind: 'map', members };
}

export const keyOf = (name: string): ScalarValue => ({ kind: 'scalar', json: name });

export function jsonOf(value: Value): Json {
  if (value.kind === 'scalar') return value.json;
  if (value.kind === 'list') return value.members.map((member) => jsonOf(member.value));
  return Object.fromEntries([...value.members].map(([name, member]) => [name, jsonOf(member.value)]));
}
