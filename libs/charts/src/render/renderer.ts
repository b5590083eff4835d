import { digestOf, objectKey, parseKey, type HelmRecord } from '@umbra/api';
import type { ChartArchive, ChartInputs } from '@umbra/delivery';
import { groupKindOf } from '@umbra/kube';
import pLimit from 'p-limit';
import { ChartError } from '../chart-error.js';
import type { Manifest, ManifestContext } from '../parse/manifests.js';
import type { Parse } from '../parse/tasks.js';
import type { Capabilities, ClusterReader } from './cluster-reader.js';
import type { Helm } from './helm.js';

export type RenderRequest = {
  inputs: ChartInputs;
  archive: ChartArchive;
  capabilities: Capabilities;
  isUpgrade: boolean;
  /** Only for a chart that calls `lookup`. */
  reader?: ClusterReader;
};

export type RendererOptions = { helm: Helm; parse: Parse; onRender: () => void };

const CONCURRENT_RENDERS = 4;

type Definitions = ChartArchive['definitions'];

/** Helm installs a chart's definitions before it renders, so the chart sees their APIs. */
function withDefinitions(
  { version, apiVersions, resources }: Capabilities,
  definitions: Definitions,
): Omit<Capabilities, 'digest'> {
  const added = definitions
    .flatMap(({ serves }) => serves)
    .filter(
      ({ apiVersion, plural }) =>
        !resources.some((other) => other.apiVersion === apiVersion && other.plural === plural),
    );
  return {
    version,
    apiVersions: [...new Set([...apiVersions, ...added.map(({ apiVersion }) => apiVersion)])],
    resources: [
      ...resources,
      ...new Map(added.map((resource) => [`${resource.apiVersion} ${resource.plural}`, resource])).values(),
    ],
  };
}

function contextOf({ inputs: { chart }, archive, capabilities }: RenderRequest): ManifestContext {
  const { resources } = withDefinitions(capabilities, archive.definitions);
  return {
    release: chart.metadata.name,
    namespace: chart.spec.targetNamespace,
    clusterScoped: resources.filter(({ namespaced }) => !namespaced).map(groupKindOf),
    definitions: chart.spec.skipCRDs ? [] : archive.definitions.map(({ key }) => key),
    force: chart.spec.force === true,
  };
}

export const digestOfManifests = (manifests: readonly Manifest[]): string =>
  digestOf(manifests.map(({ digest }) => digest).join());

/** Turns a chart into objects, a few renders at a time. */
export class Renderer {
  readonly #options: RendererOptions;
  readonly #signal: AbortSignal;
  readonly #limit = pLimit(CONCURRENT_RENDERS);

  constructor(options: RendererOptions, signal: AbortSignal) {
    this.#options = options;
    this.#signal = signal;
  }

  async render(request: RenderRequest): Promise<Manifest[]> {
    const { archive, inputs } = request;
    const { skipSchemaValidation, skipCRDs } = inputs.chart.spec;
    if (archive.fetchingSchema && !skipSchemaValidation)
      throw new ChartError(
        'InvalidChart',
        `${archive.fetchingSchema} refers to a URL or a file, and a render fetches nothing; set spec.skipSchemaValidation to do without it`,
      );
    const all = skipCRDs ? [] : archive.definitions;
    const manifests = await this.#run(request, all);
    // Only a render tells which subcharts are switched on.
    const sent = new Set(manifests.map(({ key }) => objectKey(parseKey(key).groupKind, '', parseKey(key).name)));
    const enabled = all.filter(({ key }) => sent.has(key));
    return enabled.length === all.length ? manifests : this.#run(request, enabled);
  }

  /** A render, with its ordinary objects as Helm last installed them. */
  async asInstalled(
    request: RenderRequest,
    rendered: readonly Manifest[],
    { manifest = '' }: HelmRecord,
  ): Promise<Manifest[]> {
    const installed = await this.#options.parse('readManifests', manifest, contextOf(request));
    const keys = new Set(installed.map(({ key }) => key));
    return [
      ...rendered.filter(({ key, hook, isDefinition }) => (hook ?? isDefinition) && !keys.has(key)),
      ...installed,
    ];
  }

  #run(request: RenderRequest, definitions: Definitions): Promise<Manifest[]> {
    const { helm, parse, onRender } = this.#options;
    const { inputs, archive, capabilities, isUpgrade, reader } = request;
    const { skipCRDs, skipSchemaValidation } = inputs.chart.spec;
    const context = contextOf(request);
    const flags = [
      isUpgrade && '--is-upgrade',
      !skipCRDs && '--include-crds',
      skipSchemaValidation && '--skip-schema-validation',
    ];
    return this.#limit(async () => {
      onRender();
      const output = await helm.template(
        {
          archive: archive.data,
          release: context.release,
          namespace: context.namespace,
          values: inputs.values,
          flags: flags.flatMap((flag) => flag || []),
          capabilities: withDefinitions(capabilities, definitions),
          lookUp: reader && ((path) => reader.get(path)),
        },
        this.#signal,
      );
      return parse('readManifests', output, context);
    });
  }
}
