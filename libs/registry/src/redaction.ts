import { isAdministrator, type HubState } from '@umbra/access';
import { LABEL } from '@umbra/api';
import type { Call, ObjectRecord, ReadSource } from '@umbra/apiserver';
import type { KubeObject } from '@umbra/kube';

export const WITHHELD = 'The detail needs a Grant for the cluster.';

/** Shows an object that is labelled with a cluster whole only to those who may read its kind in that cluster. */
export function redacting(
  state: () => HubState,
  redact: (object: KubeObject) => KubeObject,
): (call: Call, stored: ReadSource<ObjectRecord>) => ReadSource[] {
  return ({ user, info, cluster: viewed }, stored) => {
    if (viewed !== undefined) return [];
    if (isAdministrator(user)) return [stored];
    const show: typeof stored.show = (record) => {
      const { index, rights } = state();
      const object = stored.show(record);
      const name = object?.metadata.labels?.[LABEL.cluster];
      if (!object || name === undefined) return object;
      const cluster = index.clusters.find(name);
      return cluster &&
        rights.allows(user, { ...info, subresource: '' }, { namespace: object.metadata.namespace ?? '', cluster })
        ? object
        : redact(object);
    };
    return [{ ...stored, show }];
  };
}
