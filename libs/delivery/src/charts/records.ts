// How charts, their renders and their releases are stored. Every later release of Umbra must be able to read these forms.
import { HELM_CHART, type ObjectKey } from '@umbra/api';
import type { User } from '@umbra/kube';
import type { PartId } from '../revisions/parts.js';

export const isChart = (key: ObjectKey): boolean => key.startsWith(`${HELM_CHART}/`);

/** What a HelmChart's `version` came to, and when. `digest` names the archive. */
export type ChartVersion = { chart: ObjectKey; version: string; digest: string; at: number };

export type ChartArchive = {
  /** The file as the repository served it, in base64. */
  data: string;
  callsLookup: boolean;
  /** A schema of the chart's that refers to a URL or a file, which Helm would fetch. */
  fetchingSchema?: string;
  /** What is in the `crds/` of the chart and of its subcharts. For a definition, `serves` is what it adds to discovery. */
  definitions: { key: ObjectKey; serves: ApiResource[] }[];
};

/** The data can be more than one record holds, so it is stored in pieces, before this is. */
export type StoredArchive = Omit<ChartArchive, 'data'> & { pieces: number };

export type ApiResource = { apiVersion: string; kind: string; plural: string; namespaced: boolean };

export type Hook = { events: string[]; weight: number; deletePolicies: string[] };

/** One object of a render. It is stored apart, under its digest, so that renders share what they have in common. */
export type RenderedObject = {
  key: ObjectKey;
  apiVersion: string;
  digest: string;
  /** It is from a `crds/` folder. */
  isDefinition?: boolean;
  hook?: Hook;
  onRemove?: 'Delete' | 'Keep';
};

export type Render = {
  /** In the order in which Helm would install them. */
  objects: RenderedObject[];
  /** The Secrets on the hub that values were taken from. */
  secrets: ObjectKey[];
};

/** Someone who wrote an input of a release, and the part of a Revision that they wrote. */
export type InputAuthor = { author: User; id: PartId; digest?: string };

/** An install, upgrade, rollback or removal that is under way, or has failed. */
export type Operation = {
  type: 'install' | 'upgrade' | 'rollback' | 'delete';
  render: string;
  /** The step that has been entered, and when. */
  step: number;
  stepAt: number;
  /** Why a hook ended it. */
  failure?: string;
};

/** What one HelmChart has put in one cluster. The orders for its objects follow from this alone. */
export type Release = {
  since: number;
  /** How many operations have begun. */
  number: number;
  /** The digest of the order for the HelmChart that it has last acted on. */
  order: string;
  /** Names all that went into the latest render. */
  inputs: string;
  /** What the chart's `ChartVersion` is stored under. */
  version: string;
  authors: InputAuthor[];
  /** The Revision that the inputs were taken from. */
  revision: number;
  options: { hooks: boolean; wait: boolean; timeoutSeconds: number };
  operation?: Operation;
  /** The renders whose definitions, and whose ordinary objects, the cluster is to have. */
  definitions?: string;
  objects?: string;
  /** The last renders that were applied whole, newest first, for an undo. */
  applied: { inputs: string; render: string }[];
  /** The hooks that have been started and not deleted. `run` tells one run of a hook from the next. */
  hooks: Record<ObjectKey, { apiVersion: string; digest: string; run: string; isDone?: boolean }>;
  /** What is to go. Until `at` is set, it is left alone. */
  leaving: Record<ObjectKey, { apiVersion: string; at?: number; onRemove?: 'Delete' | 'Keep' }>;
};

export const CHART_VERSIONS = 'chart-versions';
export const CHART_ARCHIVES = 'chart-archives';
export const CHART_OBJECTS = 'chart-objects';
export const RENDERS = 'chart-renders';
export const RELEASES = 'chart-releases';

export const pieceKeys = (digest: string, pieces: number): string[] =>
  Array.from({ length: pieces }, (_, at) => `${CHART_ARCHIVES}/${digest}/${at}`);

export const releaseKey = (chart: ObjectKey, clusterUid: string): string => `${RELEASES}/${chart}/${clusterUid}`;

export function parseReleaseKey(stored: string): { chart: ObjectKey; clusterUid: string } {
  const at = stored.lastIndexOf('/');
  return { chart: stored.slice(RELEASES.length + 1, at), clusterUid: stored.slice(at + 1) };
}
