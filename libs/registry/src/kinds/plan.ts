import { randomUUID } from 'node:crypto';
import { describeRefusal, personMay, type HubState } from '@umbra/access';
import { keyOf, parseKey, type Plan } from '@umbra/api';
import { changeTime, type Preview, type Strategy } from '@umbra/apiserver';
import type { Charts } from '@umbra/charts';
import { KIND, planOf, shiftsOf, storedKey, type PlannedWrite } from '@umbra/delivery';
import { textAt } from '@umbra/interpreter';
import {
  badRequest,
  forbidden,
  groupKindOf,
  objectOrEmpty,
  StatusError,
  type KubeObject,
  type User,
} from '@umbra/kube';
import { inSlices, TimeSlice } from '@umbra/runtime';
import { planCharts } from './plan-charts.js';

const MAX_OBJECTS = 1000;

/** Each manifest is tried on what is stored, so of several for one object only the last would count. */
function lastOfEach(manifests: readonly KubeObject[]): KubeObject[] {
  const identityOf = (manifest: KubeObject): string =>
    JSON.stringify(
      ['apiVersion', 'kind', 'metadata.namespace', 'metadata.name'].map((field) => textAt(manifest, field)),
    );
  const last = new Map(manifests.map((manifest) => [identityOf(manifest), manifest]));
  return manifests.filter((manifest) => last.get(identityOf(manifest)) === manifest);
}

/** What applying one manifest of a Plan would store, if the user may apply it. */
async function plannedWrite(
  manifest: KubeObject,
  { state, user, all, preview }: { state: HubState; user: User; all: readonly KubeObject[]; preview: Preview },
): Promise<PlannedWrite> {
  if (
    ![manifest.apiVersion, manifest.kind, textAt(manifest, 'metadata.name')].every((field) => typeof field === 'string')
  )
    throw badRequest('every object in a plan needs an apiVersion, a kind and a name');
  const groupKind = groupKindOf(manifest);
  const definition = all.find(
    (other) =>
      other.kind === parseKey(KIND.definition).kind &&
      `${textAt(other, 'spec.names.kind')}.${textAt(other, 'spec.group')}` === groupKind,
  );
  const kind = state.index.kinds.byGroupKind(groupKind);
  const { name, namespace: given = 'default' } = manifest.metadata;
  const namespace = (kind?.namespaced ?? textAt(definition, 'spec.scope') === 'Namespaced') ? given : '';
  for (const verb of ['get', 'create', 'patch']) {
    const info = {
      isResource: true,
      verb,
      group: parseKey(groupKind).group,
      version: '',
      resource: kind?.plural ?? '*',
      subresource: '',
      namespace: groupKind === 'Namespace' ? name : namespace,
      name,
      path: '',
    };
    if (!personMay(state, user, info, { family: 'hub' })) throw forbidden(describeRefusal(user, info, undefined));
  }
  if (kind || !definition) return preview(manifest);
  // Its definition is only planned, so there is no schema to check it by.
  const object = {
    ...manifest,
    metadata: { ...manifest.metadata, namespace: namespace || undefined, uid: randomUUID() },
  };
  return { key: storedKey(keyOf(object)), record: { object, creator: user, writer: user, changedAt: changeTime() } };
}

export function planStrategy(state: () => HubState, charts: Charts): Strategy {
  return {
    isCostly: true,
    answer: async (object, { user, rest }, previewOf) => {
      const preview: Preview = (manifest) => previewOf(manifest, objectOrEmpty(object.spec).replace === true);
      if (!Array.isArray(objectOrEmpty(object.spec).objects)) throw badRequest('a Plan needs spec.objects');
      const all = (object as Plan).spec.objects;
      if (all.length > MAX_OBJECTS)
        throw new StatusError(
          413,
          'RequestEntityTooLarge',
          `a Plan may have at most ${MAX_OBJECTS} objects, and this has ${all.length}`,
        );
      const writes = [];
      const slice = new TimeSlice();
      for (const manifest of lastOfEach(all)) {
        writes.push(await plannedWrite(manifest, { state: state(), user, all, preview }));
        if (slice.isSpent) await Promise.resolve(rest?.()).then(() => slice.next());
      }
      const live = state();
      const shifts = await inSlices(shiftsOf(live, writes));
      const rendered = await planCharts(live, charts, shifts, user);
      return { ...object, spec: { objects: [] }, status: await inSlices(planOf(state(), shifts, user, rendered)) };
    },
  };
}
