import { readHelmRecord, type HelmChart, type HelmRecord } from '@umbra/api';
import { valuesAt } from '@umbra/interpreter';
import type { Json, KubeObject } from '@umbra/kube';
import { ChartError } from '../chart-error.js';
import type { ClusterReader } from './cluster-reader.js';

/** The release of this name that Helm, or Clusternet, has deployed in a cluster. */
export async function installedByHelm(
  reader: ClusterReader,
  { metadata, spec }: HelmChart,
): Promise<HelmRecord | undefined> {
  const selector = encodeURIComponent(`owner=helm,status=deployed,name=${metadata.name}`);
  const { body } = await reader.get(`/api/v1/namespaces/${spec.targetNamespace}/secrets?labelSelector=${selector}`);
  try {
    const records = valuesAt(JSON.parse(body.toString()) as Json, 'items.*') as KubeObject[];
    const versionOf = (record: KubeObject): number => Number(record.metadata.labels?.version);
    const [last] = records.sort((a, b) => versionOf(b) - versionOf(a));
    return last && readHelmRecord({ ...last, kind: 'Secret' });
  } catch {
    throw new ChartError(
      'Conflict',
      `Helm's record of the release ${metadata.name} in ${reader.cluster.name} cannot be read`,
    );
  }
}
