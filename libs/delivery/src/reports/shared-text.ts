import type { ObjectKey } from '@umbra/api';
import { jsonEqual, type KubeObject } from '@umbra/kube';
import { LRUCache } from 'lru-cache';
import type { StoredBound, StoredReport } from '../schema.js';

/** The text values in which clusters' copies of one object differ: identities, times and addresses. */
const OWN_VALUE =
  /("(?:uid|resourceVersion|creationTimestamp|last(?:Transition|Update|Probe|Heartbeat)Time|(?:start|completion)Time|(?:cluster|pod|host)IP|ip|hostname|volumeName)":"|"clusterIPs":\[")([^"\\]+)/;
const VALUE = /[^"\\]+/y;
/** No JSON has one. */
const SEPARATOR = '\0';

const shared = new LRUCache<string, string>({
  max: 50_000,
  maxSize: 8 * 1024 * 1024,
  sizeCalculation: (text) => text.length + 1,
});

/** The copy of a text that others have, if it has come up lately. */
export function share(text: string): string {
  const known = shared.get(text);
  if (known === undefined) shared.set(text, text);
  return known ?? text;
}

/** An object's JSON without its own values: as one text, and as the pieces between them. */
type Shape = { text: string; pieces: readonly string[] };

/** By object. The next report of one most likely has the shape of the last, and trying that is cheaper than a search. */
const lastShapes = new LRUCache<string, Shape>({
  maxSize: 2 * 1024 * 1024,
  sizeCalculation: ({ text }, key) => key.length + text.length,
});

function shapeOf(json: string): Shape {
  const parts = json.split(OWN_VALUE);
  for (let at = 2; at < parts.length; at += 3) parts[at] = SEPARATOR;
  const text = share(parts.join(''));
  return { text, pieces: text.split(SEPARATOR) };
}

/** The values that stand between a shape's pieces in some JSON, if it has that shape. */
function ownValues(json: string, { pieces }: Shape): string[] | undefined {
  const values: string[] = [];
  let at = 0;
  for (const piece of pieces) {
    if (at > 0) {
      VALUE.lastIndex = at;
      if (!VALUE.test(json)) return undefined;
      values.push(json.slice(at, (at = VALUE.lastIndex)));
    }
    if (json.slice(at, (at += piece.length)) !== piece) return undefined;
  }
  return at === json.length ? values : undefined;
}

/** An object's JSON, of which the part that other clusters have reported too is kept once for all of them. */
export class SharedText {
  readonly #common: string;
  /** The ID of its shape's record, if it is stored with one, and then its own values, each after a separator. */
  readonly #own: string;

  private constructor(common: string, own: string) {
    this.#common = common;
    this.#own = own;
  }

  /** `json` must have no NUL character. */
  static of(json: string, key: ObjectKey): SharedText {
    let shape = lastShapes.get(key);
    let own = shape && ownValues(json, shape);
    if (!shape || !own) {
      lastShapes.set(key, (shape = shapeOf(json)));
      own = ownValues(json, shape) ?? [];
    }
    // A slice of a string keeps the whole of it alive, and joining two or more makes a copy.
    return new SharedText(shape.text, ['', ...own].join(SEPARATOR));
  }

  /** Reads what `toJSON` gave after `referringTo`. */
  static fromReference(reference: string, shape: string): SharedText {
    return new SharedText(shape, reference);
  }

  /** The same text, to be stored without its shape, which the record with this ID has. */
  referringTo(shapeId: string): SharedText {
    return new SharedText(this.#common, shapeId + this.#own.slice(this.shapeId.length));
  }

  /** Empty, unless it is stored without its shape. */
  get shapeId(): string {
    return shapeIdIn(this.#own);
  }

  /** The same for all objects that differ only in identities, times and addresses. */
  get shape(): string {
    return this.#common;
  }

  /** Whether its own values have only the characters of identities, times and addresses, and so cannot spoil the JSON. */
  get isPlain(): boolean {
    return /^[\w.:\0-]*$/.test(this.#own);
  }

  /** Whether a text has any of the values that tell this object from others of its shape. */
  showsIn(text: string): boolean {
    return this.#values.some((value) => value !== '' && text.includes(value));
  }

  toString(): string {
    const values = this.#values;
    return this.#common
      .split(SEPARATOR)
      .map((piece, at) => `${values[at - 1] ?? ''}${piece}`)
      .join('');
  }

  toJSON(): string {
    return this.shapeId === '' ? this.toString() : this.#own;
  }

  get #values(): string[] {
    return this.#own.split(SEPARATOR).slice(1);
  }
}

export function shapeIdIn(reference: string): string {
  const end = reference.indexOf(SEPARATOR);
  return end < 0 ? reference : reference.slice(0, end);
}

/** The object in a report, parsed anew. */
export function liveOf(report: Pick<StoredReport, 'object'> | undefined): KubeObject | undefined {
  return report?.object === undefined ? undefined : (JSON.parse(report.object.toString()) as KubeObject);
}

export function isSameReport(
  a: StoredReport | StoredBound | undefined,
  b: StoredReport | StoredBound | undefined,
): boolean {
  if (!a || !b) return a === b;
  return (
    a.version === b.version && jsonEqual({ ...a, object: a.object?.toString() }, { ...b, object: b.object?.toString() })
  );
}
