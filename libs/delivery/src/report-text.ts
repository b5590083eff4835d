import { jsonEqual, type KubeObject } from '@umbra/kube';
import { LRUCache } from 'lru-cache';
import { REPORTS, type StoredBound, type StoredReport } from './schema.js';

/** The text values in which clusters' copies of one object differ: identities, times and addresses. */
const OWN_VALUE =
  /("(?:uid|resourceVersion|creationTimestamp|last(?:Transition|Update|Probe|Heartbeat)Time|(?:start|completion)Time|(?:cluster|pod|host)IP|ip|hostname|volumeName)":"|"clusterIPs":\[")([^"\\]+)/;
/** No JSON has one. */
const SEPARATOR = '\0';

const shared = new LRUCache<string, string>({
  max: 50_000,
  maxSize: 8 * 1024 * 1024,
  sizeCalculation: (text) => text.length + 1,
});

/** The copy of a text that others have, if it has come up lately. */
function share(text: string): string {
  const known = shared.get(text);
  if (known === undefined) shared.set(text, text);
  return known ?? text;
}

/** An object's JSON, of which the part that other clusters have reported too is kept once for all of them. */
export class SharedText {
  readonly #common: string;
  readonly #own: string;

  constructor(json: string) {
    const pieces = json.split(OWN_VALUE);
    const own: string[] = [];
    for (let at = 2; at < pieces.length; at += 3) {
      own.push(pieces[at] as string);
      pieces[at] = SEPARATOR;
    }
    this.#common = share(pieces.join(''));
    // A slice of a string keeps the whole of it alive, and joining two or more makes a copy.
    this.#own = ['', ...own].join(SEPARATOR);
  }

  /** The same for all objects that differ only in identities, times and addresses. */
  get shape(): string {
    return this.#common;
  }

  /** Whether its own values have only the characters of identities, times and addresses, and so cannot spoil the JSON. */
  get isPlain(): boolean {
    const values = this.#own.split(SEPARATOR);
    return values.length === this.#common.split(SEPARATOR).length && values.every((value) => /^[\w.:-]*$/.test(value));
  }

  /** Whether a text has any of the values that tell this object from others of its shape. */
  showsIn(text: string): boolean {
    return this.#own.split(SEPARATOR).some((value) => value !== '' && text.includes(value));
  }

  toString(): string {
    const own = this.#own.split(SEPARATOR);
    return this.#common
      .split(SEPARATOR)
      .map((piece, at) => `${own[at]}${piece}`)
      .join('');
  }

  toJSON(): string {
    return this.toString();
  }
}

/** For the watch cache: makes a report that has just been read share what it has in common with others. */
export function compactRecord(key: string, value: unknown): void {
  if (!key.startsWith(REPORTS)) return;
  const report = value as StoredReport;
  if (typeof report.object === 'string') report.object = new SharedText(report.object);
  for (const field of ['digest', 'templateUid', 'fields'] as const)
    if (report[field]) report[field] = share(report[field]);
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
