import type { HubState } from '@umbra/access';
import { digestOf, parseKey, type HelmRecord, type ObjectKey } from '@umbra/api';
import {
  digestOfInputs,
  inputsOf,
  knownRender,
  type ChartInputs,
  type ChartReference,
  type DueOrder,
  type IndexedCluster,
  type Prepared,
  type Render,
} from '@umbra/delivery';
import { jsonEqual, messageOf, type KubeObject, type User } from '@umbra/kube';
import pLimit, { type LimitFunction } from 'p-limit';
import { ChartError } from './chart-error.js';
import { Fetcher, type FetchedChart } from './fetch/fetcher.js';
import { callsLookup } from './parse/archive.js';
import type { Manifest } from './parse/manifests.js';
import type { Parse } from './parse/tasks.js';
import { Recent } from './recent.js';
import { ClusterReader, type Reach } from './render/cluster-reader.js';
import { Helm } from './render/helm.js';
import { installedByHelm } from './render/installed.js';
import { digestOfManifests, Renderer, type RenderRequest } from './render/renderer.js';

export type ChartsOptions = {
  state: () => HubState;
  reach: Reach;
  parse: Parse;
  /** The program. */
  helm: string;
  /** What anyone but an administrator may fetch. */
  repositories: readonly URL[];
  /** How long fetching a chart may take, and how long rendering it. */
  timeoutMs: number;
  onRender: () => void;
};

/** A render, whether or not it is stored. */
type Rendered = { render: string; content: Render; objects: ReadonlyMap<ObjectKey, KubeObject>; size?: number };

export type PreparedChart = Prepared & Rendered & { fetched: FetchedChart };

export type Charts = Pick<HelmCharts, 'fetch' | 'prepare' | 'deleteHook'>;

/** So that no chart, however slow, takes every turn. */
const EACH_CHART = { clusters: 16, renders: 2 };

type Turns = { clusters: LimitFunction; renders: LimitFunction };

export function renderedOf(manifests: readonly Manifest[], { secrets }: ChartInputs, id?: string): Rendered {
  const content = { objects: manifests.map(({ object, size, ...rest }) => rest), secrets };
  const objects = new Map(manifests.map(({ key, object }) => [key, object]));
  return {
    render: id ?? digestOf(JSON.stringify(content)),
    content,
    objects,
    size: manifests.reduce((sum, { size }) => sum + size, 0),
  };
}

/** Fetches and renders charts. It stores nothing, so a plan can ask it too. Its methods reject with a `ChartError`. */
export class HelmCharts {
  readonly #options: ChartsOptions;
  readonly #helm: Helm;
  readonly #fetcher: Fetcher;
  readonly #renderer: Renderer;
  /** Nothing, for inputs that give another result each time. */
  readonly #shared = new Recent<{ rendered: Rendered | undefined }>(({ rendered }) => rendered?.size ?? 0);
  readonly #turns = new Map<ObjectKey, Turns>();

  constructor(options: ChartsOptions, signal: AbortSignal) {
    this.#options = options;
    this.#helm = new Helm(options.helm, options.timeoutMs);
    this.#fetcher = new Fetcher({ ...options, fetchMs: options.timeoutMs }, signal);
    this.#renderer = new Renderer({ ...options, helm: this.#helm }, signal);
  }

  async fetch(reference: ChartReference): Promise<FetchedChart> {
    await this.#helm.check();
    return this.#fetcher.fetch(reference);
  }

  /** The render that an order calls for. Lookups need the rights of `viewer` too, who is to be shown it. */
  async prepare(due: DueOrder, viewer?: User): Promise<PreparedChart> {
    let inputs: ChartInputs;
    try {
      inputs = inputsOf(due.sendable);
    } catch (error) {
      throw new ChartError('InvalidValues', messageOf(error));
    }
    const fetched = await this.fetch(inputs);
    const digest = digestOfInputs(inputs, fetched.digest);
    const prepared = { inputs, digest, fetched, version: fetched.id, isUpgrade: due.release?.objects !== undefined };
    const known = this.#stored(knownRender(due, digest));
    if (known) return { ...prepared, ...known };

    const { chart, cluster, source } = due.site;
    const users = [source.owner, ...inputs.authors.map(({ author }) => author), ...(viewer ? [viewer] : [])];
    const turns = this.#turns.get(chart) ?? {
      clusters: pLimit(EACH_CHART.clusters),
      renders: pLimit(EACH_CHART.renders),
    };
    this.#turns.set(chart, turns);
    try {
      const state = (): HubState => {
        const whole = this.#options.state();
        return { ...whole, rights: whole.rights.about(source) };
      };
      const reader = new ClusterReader({ ...this.#options, state }, cluster, users);
      return await turns.clusters(async () => ({
        ...prepared,
        ...(await this.#renderFor(due, prepared, reader, turns)),
      }));
    } finally {
      if (turns.clusters.activeCount + turns.clusters.pendingCount === 0) this.#turns.delete(chart);
    }
  }

  /** Deletes a hook that Helm left in a cluster, as Helm does before it runs one again. */
  async deleteHook(
    cluster: IndexedCluster,
    owner: User,
    { key, apiVersion }: { key: ObjectKey; apiVersion: string },
  ): Promise<void> {
    const { kind, namespace, name } = parseKey(key);
    const reader = new ClusterReader(this.#options, cluster, [owner]);
    const { plural = '' } =
      (await reader.capabilities()).resources.find((found) => found.apiVersion === apiVersion && found.kind === kind) ??
      {};
    const steps = [...(namespace ? ['namespaces', namespace] : []), plural, name].map(encodeURIComponent);
    await reader.delete(`/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}/${steps.join('/')}`);
  }

  #stored(id: string | undefined): Rendered | undefined {
    const { releases } = this.#options.state().index;
    const content = releases.render(id);
    const objects = new Map(
      content?.objects.flatMap(({ key, digest }) => {
        const object = releases.object(digest);
        return object ? [[key, object] as const] : [];
      }),
    );
    return id !== undefined && content?.objects.length === objects.size ? { render: id, content, objects } : undefined;
  }

  async #renderFor(
    due: DueOrder,
    { inputs, digest, fetched, isUpgrade }: Omit<PreparedChart, keyof Rendered>,
    reader: ClusterReader,
    turns: Turns,
  ): Promise<Rendered & Partial<Pick<Prepared, 'isUpgrade' | 'isAdopted'>>> {
    const { archive } = fetched;
    const looksUp = archive.callsLookup || callsLookup(inputs.values);
    const capabilities = await reader.capabilities();
    const installed = isUpgrade ? undefined : await this.#installed(due, inputs, reader);
    const request = {
      inputs,
      archive,
      capabilities,
      isUpgrade: isUpgrade || installed !== undefined,
      reader: looksUp ? reader : undefined,
    };
    const render = (): Promise<Manifest[]> =>
      turns
        .renders(() => this.#renderer.render(request))
        .catch((error: unknown) => {
          throw looksUp ? Object.assign(error as Error, { isFromCluster: true }) : error;
        });
    if (installed) return this.#adopt(request, fetched, installed, render);
    if (looksUp) return renderedOf(await render(), inputs);

    const id = digestOf(JSON.stringify([inputs.key, digest, isUpgrade, capabilities.digest]));
    const renderTwice = async (): Promise<{ rendered: Rendered | undefined }> => {
      const [first, second] = [await render(), await render()];
      return {
        rendered: digestOfManifests(first) === digestOfManifests(second) ? renderedOf(first, inputs, id) : undefined,
      };
    };
    return this.#stored(id) ?? (await this.#shared.get(id, renderTwice)).rendered ?? renderedOf(await render(), inputs);
  }

  async #installed(
    { adopt }: DueOrder,
    { chart }: ChartInputs,
    reader: ClusterReader,
  ): Promise<HelmRecord | undefined> {
    if (adopt) return installedByHelm(reader, chart);
    // This only keeps install hooks from running on what is live. Its objects would be refused as conflicts in any case.
    if (!(await installedByHelm(reader, chart).catch(() => undefined))) return undefined;
    throw new ChartError(
      'Conflict',
      `Helm has a release ${chart.metadata.name} in ${reader.cluster.name}; set conflictResolution: Adopt to take it over`,
    );
  }

  /** With the same version and values, the objects stay just as Helm made them. Otherwise this is an upgrade. */
  async #adopt(
    request: RenderRequest,
    { version }: FetchedChart,
    installed: HelmRecord,
    render: () => Promise<Manifest[]>,
  ): Promise<Rendered & Pick<Prepared, 'isUpgrade' | 'isAdopted'>> {
    const { inputs } = request;
    const manifests = await render();
    const theirs = installed.chart?.metadata?.version;
    if (theirs === version && jsonEqual(installed.config ?? {}, inputs.values))
      return {
        ...renderedOf(await this.#renderer.asInstalled(request, manifests, installed), inputs),
        isUpgrade: true,
        isAdopted: true,
      };
    const secretsOf = (all: Manifest[]): string =>
      digestOfManifests(all.filter(({ key }) => key.startsWith('Secret/')));
    if (secretsOf(manifests) !== secretsOf(await render()))
      throw new ChartError(
        'Conflict',
        `an upgrade would make new Secrets, so adopt the release as Helm has it: at version ${theirs}, and with just what \`helm get values\` shows`,
      );
    return { ...renderedOf(manifests, inputs), isUpgrade: true };
  }
}
