// The marks that Helm puts on objects, and the form in which it keeps a release.
import { gunzipSync } from 'node:zlib';
import { isJsonObject, objectOrEmpty, ownField, setField, type JsonObject, type KubeObject } from '@umbra/kube';

export const HELM = {
  releaseName: 'meta.helm.sh/release-name',
  releaseNamespace: 'meta.helm.sh/release-namespace',
  resourcePolicy: 'helm.sh/resource-policy',
  hook: 'helm.sh/hook',
  hookWeight: 'helm.sh/hook-weight',
  hookDeletePolicy: 'helm.sh/hook-delete-policy',
} as const;

/** One version of a release, as far as Umbra reads it. */
export type HelmRecord = {
  manifest?: string;
  hooks?: { manifest: string; events?: string[] }[];
  /** The values that were given. */
  config?: JsonObject;
  chart?: {
    metadata?: { name?: string; version?: string; dependencies?: unknown[] };
    /** Their data is in base64. Helm keeps none of a subchart's. */
    files?: { name: string; data?: string }[];
  };
};

const MAX_RECORD_BYTES = 32 * 1024 * 1024;

/** Helm keeps each version of a release, with its values, in a Secret or a ConfigMap. For one, this is the release's name. */
export function releaseRecordedBy({ kind, metadata: { name, labels } }: KubeObject): string | undefined {
  const isRecord =
    (kind === 'Secret' || kind === 'ConfigMap') && labels?.owner === 'helm' && name.startsWith('sh.helm.release.');
  return isRecord ? (labels.name ?? '') : undefined;
}

/** Throws if the object holds no release. */
export function readHelmRecord({ kind, data }: KubeObject): HelmRecord {
  const { release = '' } = data as { release?: string };
  const packed = Buffer.from(kind === 'Secret' ? atob(release) : release, 'base64');
  return JSON.parse(gunzipSync(packed, { maxOutputLength: MAX_RECORD_BYTES }).toString()) as HelmRecord;
}

/** Splits YAML where Helm does, so that the limits of parsing hold for each document alone. */
export const helmDocuments = (text: string): string[] => text.split(/^---(?=\s|$)/m);

export const isKeptByHelm = ({ metadata }: KubeObject): boolean =>
  metadata.annotations?.[HELM.resourcePolicy]?.trim().toLowerCase() === 'keep';

export const HELM_CHART = 'HelmChart.apps.clusternet.io';

/** Merges as Helm merges files of values. A null stays, since it is to remove one of the chart's defaults. */
export function mergeValues(base: JsonObject, over: JsonObject): JsonObject {
  const merged = { ...base };
  for (const [name, value = null] of Object.entries(over))
    setField(merged, name, isJsonObject(value) ? mergeValues(objectOrEmpty(ownField(base, name)), value) : value);
  return merged;
}
