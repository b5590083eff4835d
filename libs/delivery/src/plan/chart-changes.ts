import type { ObjectKey, PlannedChange } from '@umbra/api';
import { jsonEqual, type KubeObject, type User } from '@umbra/kube';
import type { DueOrder } from '../charts/next-release.js';
import type { Render } from '../charts/records.js';
import { isOrdinary } from '../charts/releases.js';
import { hooksFor } from '../charts/steps.js';
import { deletes } from '../orders/outcome.js';
import type { DeliveryState } from '../state.js';
import type { Shift } from './change.js';
import { maskedPair } from './masking.js';

/** The order that a shift would give the leader for a HelmChart, if it would. */
export function dueOf(state: DeliveryState, { key, cluster, will }: Shift): DueOrder | undefined {
  if (will?.action !== 'apply') return undefined;
  const site = { ...state, chart: key, cluster, source: will.source };
  const release = state.index.releases.get(key, cluster.uid);
  return { site, digest: will.rendered.digest, sendable: will, adopt: will.adopt, isUndo: false, release };
}

/** A render that a cluster would get. `event` is the operation whose hooks would run. */
export type Coming = { content: Render; objects: ReadonlyMap<ObjectKey, KubeObject>; event?: string };

/** How the objects of a release would change, as far as `user` may know. With nothing coming, it is removed. */
export function chartChanges(
  { index, rights }: DeliveryState,
  { key: chart, cluster, will }: Shift,
  coming: Coming | undefined,
  user: User,
): PlannedChange[] {
  const { releases } = index;
  const release = releases.get(chart, cluster.uid);
  const held = [...(release ? releases.holdings(release) : [])];
  const current = new Map(
    held.flatMap(([key, holding]) =>
      holding.as === 'object' ? [[key, releases.object(holding.digest)] as const] : [],
    ),
  );
  const { objects = [], secrets = [] } = coming?.content ?? {};
  const hooks = coming?.event
    ? ['pre', 'post'].flatMap((when) =>
        hooksFor(objects, `${when}-${coming.event}`).map(({ key }) => [key, `${when}-${coming.event}`] as const),
      )
    : [];
  const gone = [...current.keys()].filter((key) => !objects.some((object) => object.key === key && !object.hook));
  const changes: PlannedChange[] = [
    ...objects.flatMap(({ key, hook }) => {
      const [before, after] = [current.get(key), coming?.objects.get(key)];
      if (hook || jsonEqual(before, after)) return [];
      const [first, second] = maskedPair(before, after);
      return { object: key, action: before ? ('Update' as const) : ('Create' as const), before: first, after: second };
    }),
    ...hooks.map(([object, event]) => ({ object, action: 'Create' as const, note: `it runs as a ${event} hook` })),
    ...gone.map((key) => {
      const object = releases.objectsOf(release?.objects).get(key);
      const own = will?.action === 'remove' ? will.onRemove : undefined;
      const isDeleted = object && isOrdinary(object) && own !== 'Keep' && deletes(key, object.onRemove ?? own);
      return { object: key, action: isDeleted ? ('Remove' as const) : ('Keep' as const) };
    }),
  ];
  // A template can turn a value into anything, so no masking would do.
  const used = [
    ...secrets,
    ...[release?.objects, release?.definitions].flatMap((id) => releases.render(id)?.secrets ?? []),
  ];
  const isHidden = used.some((secret) => !rights.mayRead(user, secret));
  return changes.flatMap((change) => {
    const { object, action } = change;
    if (!rights.mayRead(user, object, cluster)) return [];
    return isHidden ? { object, action, note: "the detail needs the right to read the chart's Secrets" } : change;
  });
}
