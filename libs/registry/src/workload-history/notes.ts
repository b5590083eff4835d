import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import type { ObjectRecord } from '@umbra/apiserver';
import type { JsonObject, Labels } from '@umbra/kube';

// The stored form of workload history. It is in the workload's own record, so it changes in the same write as the pod
// template and goes when the workload does. Every later release must be able to read it.

const MAX_VERSIONS = 100;
/** Reading any former version parses them all, so their size before compression is bounded too. */
const MAX_UNPACKED_BYTES = 1024 * 1024;
export const MAX_PACKED_BYTES = 256 * 1024;

/** What a version has beside its content. */
type Identity = {
  /** The number that it was first given, which identifies it for as long as it is kept. */
  id: number;
  /**
   * What kubectl shows as its revision, a word that the hub keeps for revisions of the store. It rises when the workload
   * returns to this version.
   */
  number: number;
  createdAt: string;
};

/** The version that the workload's pod template is. Its content is read from the workload. */
export type CurrentVersion = Identity & {
  /** The workload's generation when it came to this version. */
  since: number;
  /** Its change cause, where that is not the workload's annotation. The empty string stands for none. */
  cause?: string;
};

export type FormerVersion = Identity & {
  hash: string;
  /** As its author wrote it. */
  template: JsonObject;
  annotations?: Labels;
  /** The workload's generation when it left this version. */
  until: number;
};

/** Former versions, the newest first. They are much alike, so together they compress to little more than one. */
export type PackedVersions = { ids: number[]; brotli: string };

export type WorkloadHistory = {
  /** The highest number given so far. */
  latest: number;
  /** Absent while a paused Deployment has a pod template that has not been rolled out. */
  current?: CurrentVersion;
  former?: PackedVersions;
};

export type Workload = Pick<ObjectRecord, 'object' | 'notes'>;

/** A workload with nothing noted is at its first version. */
export function historyOf({ object, notes }: Workload): WorkloadHistory {
  const noted = notes?.history as WorkloadHistory | undefined;
  const createdAt = object.metadata.creationTimestamp ?? '';
  return noted ?? { latest: 1, current: { id: 1, number: 1, createdAt, since: 0 } };
}

export function unpack(packed: PackedVersions | undefined): FormerVersion[] {
  if (!packed) return [];
  return JSON.parse(brotliDecompressSync(Buffer.from(packed.brotli, 'base64')).toString()) as FormerVersion[];
}

/** Packs as many of the newest versions as fit in `room` bytes. */
export function pack(versions: readonly FormerVersion[], room: number): PackedVersions | undefined {
  let bytes = 0;
  const texts = versions
    .slice(0, MAX_VERSIONS)
    .map((version) => JSON.stringify(version))
    .filter((text) => (bytes += Buffer.byteLength(text) + 1) < MAX_UNPACKED_BYTES);
  while (texts.length > 0 && room > 0) {
    const params = { [constants.BROTLI_PARAM_QUALITY]: 3, [constants.BROTLI_PARAM_LGWIN]: 20 };
    const brotli = brotliCompressSync(`[${texts.join()}]`, { params }).toString('base64');
    if (brotli.length <= room) return { ids: versions.slice(0, texts.length).map(({ id }) => id), brotli };
    // Cutting in proportion takes a few rounds, where dropping one at a time could take a hundred.
    const proportion = Math.ceil((texts.length * room) / brotli.length);
    texts.length = Math.min(proportion, texts.length - Math.ceil(texts.length / 8));
  }
  return undefined;
}
