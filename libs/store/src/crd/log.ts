import { randomBytes } from 'node:crypto';
import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import { hasCode } from '@umbra/kube';
import { newerStore } from '../driver.js';
import { StoreRefused } from '../store.js';
import type { Host, StoreRecord } from './host.js';
import { excludes, nextLineage, type Lineage } from './lineage.js';
import { FIRST_SEGMENT, type Segment } from './mirror.js';

/** A segment as the host keeps it. */
export interface Link {
  format: number;
  sequence: number;
  floor: number;
  /** The name that it is kept under once it is no longer the head. No two attempts at a commit share one. */
  id: string;
  previous?: string;
  lineage?: Lineage;
  /** Gzipped JSON in base64. If that is large it is empty here, and split over the records `<id>-0` and onward. */
  data: string;
  parts: number;
}

export type Head = StoreRecord<Link>;

export interface Reading {
  head: Head;
  segments: Segment[];
  /** False if the segments do not follow on from the head that was known, and are the whole log instead. */
  continues: boolean;
  /** Whether the head that was known is no part of this log, as after the host's etcd was restored. */
  rolledBack?: boolean;
}

type Lookup = (name: string) => Promise<StoreRecord<unknown> | undefined> | StoreRecord<unknown> | undefined;

const newWriter = (): string => randomBytes(6).toString('hex');

const FORMAT = 1;
const HEAD = 'head';
const MAX_INLINE_LENGTH = 256 * 1024;
/** Well under the 1.5 MiB that etcd takes. */
const PART_LENGTH = 768 * 1024;
/** Further behind than this, one list is cheaper than a get for each segment. */
const MAX_WALK = 32;

/**
 * A chain of segments, kept as custom resources. The record `head` holds the newest, and replacing it under its
 * resourceVersion is the commit. It is first copied to a record of its own, so a reader that missed versions of the
 * head can walk back through every one of them, whatever became of the host's watch history.
 */
export class Log {
  readonly #host: Host;
  /** Its name in the lineage. It takes a new one whenever its next commit might not follow from its last. */
  #writer = newWriter();

  constructor(host: Host) {
    this.#host = host;
  }

  /** Resolves to undefined if there is no log. */
  async readAll(): Promise<Reading | undefined> {
    return this.#readSnapshot(undefined);
  }

  async create(): Promise<void> {
    const link = await this.#store(FIRST_SEGMENT, undefined);
    await this.#host.create(HEAD, link).catch(async (error: unknown) => {
      if (!hasCode(error, 404)) throw error;
      await this.#host.createNamespace();
      await this.#host.create(HEAD, link);
    });
  }

  async headId(): Promise<string | undefined> {
    return (await this.#host.get<Link>(HEAD))?.spec.id;
  }

  /** What has been committed since `known`: up to `seen` if that is given, or else up to now. */
  async readAfter(known: Head, seen?: Head): Promise<Reading> {
    const head = seen ?? (await this.#host.get<Link>(HEAD));
    const isNear = head && head.spec.sequence - known.spec.sequence <= MAX_WALK;
    const segments = isNear && (await this.#walk(head, (name) => this.#host.get(name), known));
    if (segments) return { head, segments, continues: true };
    const reading = await this.#readSnapshot(known);
    if (!reading) throw new Error(`the records in ${this.#host.where} have been deleted`);
    if (!reading.continues) this.#writer = newWriter();
    return reading;
  }

  /** Resolves to the new head, or to undefined if another replica committed first. */
  async append(head: Head, segment: Segment): Promise<Head | undefined> {
    const [link, current] = await Promise.all([
      this.#store(segment, head.spec),
      this.#host.get<Link>(HEAD),
      this.#host.create(head.spec.id, head.spec, head.spec.sequence),
    ]);
    // A restored etcd gives out the same resourceVersions again, so one alone does not show that this is the same head.
    if (current?.spec.id !== head.spec.id) return undefined;
    return this.#host.replace(current, link).catch((error: unknown) => {
      this.#writer = newWriter();
      throw error;
    });
  }

  follow(signal: AbortSignal): AsyncIterable<Head> {
    return this.#host.follow(HEAD, signal);
  }

  async #store(segment: Segment, previous: Link | undefined): Promise<Link> {
    const { sequence, floor } = segment;
    const id = `segment-${sequence}-${randomBytes(6).toString('hex')}`;
    const data = (await promisify(gzip)(JSON.stringify(segment), { level: 1 })).toString('base64');
    const parts = data.length <= MAX_INLINE_LENGTH ? 0 : Math.ceil(data.length / PART_LENGTH);
    for (let part = 0; part < parts; part++) {
      await this.#host.create(
        `${id}-${part}`,
        { data: data.slice(part * PART_LENGTH, (part + 1) * PART_LENGTH) },
        sequence,
      );
    }
    const lineage = nextLineage(previous ?? { sequence: 0 }, this.#writer);
    return {
      format: FORMAT,
      sequence,
      floor,
      id,
      previous: previous?.id,
      lineage,
      data: parts === 0 ? data : '',
      parts,
    };
  }

  async #readSnapshot(known: Head | undefined): Promise<Reading | undefined> {
    const records = await this.#host.snapshot();
    if (records.size === 0) return undefined;
    const head = records.get(HEAD) as Head | undefined;
    const lookup: Lookup = (name) => records.get(name);
    const news = head && known && (await this.#walk(head, lookup, known));
    const segments = news ?? (head && (await this.#walk(head, lookup)));
    if (head && segments) {
      // If the segments that would follow the known head are still kept, the walk has just shown that they do not.
      const rolledBack =
        known && !news && (head.spec.floor <= known.spec.sequence + 1 || excludes(head.spec, known.spec));
      return { head, segments, continues: news !== undefined, rolledBack };
    }
    throw new StoreRefused(
      `some StoreRecords in ${this.#host.where} are missing: restore a backup into an empty namespace`,
    );
  }

  /** The segments after `known`, or from the floor. Resolves to undefined if the chain does not lead there. */
  async #walk(head: Head, lookup: Lookup, known?: Head): Promise<Segment[] | undefined> {
    if (head.spec.format > FORMAT) throw newerStore(this.#host.where, head.spec.format, FORMAT);
    if (head.spec.id === known?.spec.id) return [];
    const first = known ? known.spec.sequence + 1 : head.spec.floor;
    const segments: Segment[] = [];
    let link: Link | undefined = head.spec;
    while (link && link.sequence >= first) {
      const segment = await decode(link, lookup);
      if (!segment) return undefined;
      segments.push(segment);
      if (link.sequence === first) return !known || link.previous === known.spec.id ? segments.reverse() : undefined;
      link = link.previous ? ((await lookup(link.previous))?.spec as Link | undefined) : undefined;
    }
    return undefined;
  }
}

async function decode({ id, data, parts }: Link, lookup: Lookup): Promise<Segment | undefined> {
  let whole = data;
  for (let part = 0; part < parts; part++) {
    const record = (await lookup(`${id}-${part}`)) as StoreRecord<{ data: string }> | undefined;
    if (!record) return undefined;
    whole += record.spec.data;
  }
  const segment = JSON.parse((await promisify(gunzip)(Buffer.from(whole, 'base64'))).toString()) as Segment;
  // JSON leaves out a deletion's undefined value.
  return { ...segment, changes: segment.changes.map(({ key, value, revision }) => ({ key, value, revision })) };
}
