import {
  ChartError,
  readManifests,
  referenceId,
  renderedOf,
  type Charts,
  type FetchedChart,
  type PreparedChart,
} from '@umbra/charts';
import { digestOfInputs, inputsOf, knownRender, type ChartReference, type DueOrder } from '@umbra/delivery';
import { arrayOrEmpty, messageOf } from '@umbra/kube';

/** Takes Helm's part, so that what the leader makes of a render can be tested alone. A chart renders to its value `objects`. */
export class ScriptedCharts implements Charts {
  /** The cluster of each render so far. */
  readonly renders: string[] = [];

  /** The length of each archive. */
  archiveChars = 10;

  fetch(reference: ChartReference): Promise<FetchedChart> {
    const { version = '1.0.0' } = reference.chart.spec;
    const archive = { data: 'a'.repeat(this.archiveChars), callsLookup: false, definitions: [] };
    return Promise.resolve({ id: referenceId(reference), version, digest: version, archive });
  }

  async prepare(due: DueOrder): Promise<PreparedChart> {
    try {
      const inputs = inputsOf(due.sendable);
      const { chart, values } = inputs;
      if (typeof values.fail === 'string') throw new Error(values.fail);
      const fetched = await this.fetch(inputs);
      const digest = digestOfInputs(inputs, fetched.digest);
      if (knownRender(due, digest) === undefined) this.renders.push(due.site.cluster.name);
      const output = arrayOrEmpty(values.objects).map((object) => JSON.stringify(object));
      const manifests = readManifests(output.join('\n---\n'), {
        release: chart.metadata.name,
        namespace: chart.spec.targetNamespace,
        clusterScoped: ['ClusterRole.rbac.authorization.k8s.io'],
        definitions: [],
        force: false,
      });
      const isUpgrade = due.release?.objects !== undefined;
      return { ...renderedOf(manifests, inputs), inputs, digest, fetched, version: fetched.id, isUpgrade };
    } catch (error) {
      throw new ChartError('RenderFailed', messageOf(error));
    }
  }

  deleteHook(): Promise<void> {
    return Promise.reject(new Error('a scripted cluster has no hook that Helm left'));
  }
}
