// What a release makes of a new order, once its chart has been rendered.
import { HELM, type ObjectKey } from '@umbra/api';
import type { KubeObject, User } from '@umbra/kube';
import { authorize } from '../orders/authority.js';
import type { Clearance } from '../rights.js';
import type { ChartInputs } from './inputs.js';
import type { DueOrder } from './next-release.js';
import { begin } from './operation.js';
import { clearanceOf } from './outcome.js';
import type { Operation, Release } from './records.js';
import { isOrdinary } from './releases.js';

const DEFAULT_TIMEOUT_SECONDS = 300;

/** What has been made ready for an order. With `isAdopted`, the cluster already has the render from Helm. */
export type Prepared = {
  inputs: ChartInputs;
  digest: string;
  version: string;
  render: string;
  isUpgrade: boolean;
  isAdopted?: boolean;
};

/** The render that a release has for these inputs, if it needs no new one. */
export function knownRender({ release, isUndo }: DueOrder, inputs: string): string | undefined {
  if (!release || release.operation?.type === 'delete') return undefined;
  if (release.inputs === inputs) return release.operation?.render ?? release.objects;
  return isUndo ? release.applied.find((found) => found.inputs === inputs)?.render : undefined;
}

const revisionOf = ({ site, sendable }: DueOrder): number =>
  sendable.revision ?? site.index.histories.of(site.source.id).latest;

/** Why a render may not go to a cluster. If one of its objects may not, none does. */
export function renderDenial(
  due: DueOrder,
  { authors }: ChartInputs,
  objects: ReadonlyMap<ObjectKey, KubeObject>,
): string | undefined {
  const { site } = due;
  const { index, source, cluster } = site;
  const binding = index.ledgers.get(source.id)?.seats[cluster.uid] ?? { since: site.now };
  const context = { ...site, binding, history: index.histories.of(source.id) };
  for (const object of objects.values()) {
    const { denial } = clearanceOf(context, { authors, revision: revisionOf(due) }, object, (key) => objects.get(key));
    if (denial) return denial;
  }
  // A hook is deleted before or after it runs.
  const hooks = [...objects].flatMap(([key, { metadata }]) =>
    metadata.annotations?.[HELM.hook] === undefined ? [] : key,
  );
  const dropped = [...index.releases.objectsOf(due.release?.objects).values()].filter(
    (object) => isOrdinary(object) && !objects.has(object.key),
  );
  for (const key of [...hooks, ...dropped.map((object) => object.key)]) {
    const place = source.subscription.spec.delegate ? undefined : cluster;
    const ask = (user: User): Clearance => ({ denial: site.rights.denial(user, 'delete', key, place) });
    for (const { author, id, digest } of authors) {
      const { denial } = place
        ? authorize(context, { revision: revisionOf(due) }, { author, id, digest: () => digest }, ask)
        : ask(author);
      if (denial) return denial;
    }
  }
  return undefined;
}

/** The release once it has taken an order. Unless an input has changed, or a hook is to be tried again, nothing runs. */
export function takeOrder(due: DueOrder, { inputs, digest, version, render, isUpgrade, isAdopted }: Prepared): Release {
  const { site, release, isUndo } = due;
  const { disableHooks, wait, waitForJob, atomic, upgradeAtomic, timeoutSeconds } = inputs.chart.spec;
  const options = {
    hooks: !disableHooks,
    wait: [wait, waitForJob, atomic, upgradeAtomic].includes(true),
    timeoutSeconds: timeoutSeconds || DEFAULT_TIMEOUT_SECONDS,
  };
  const { operation } = release ?? {};
  const next: Release = {
    ...(release ?? { since: site.now, number: 0, applied: [], hooks: {}, leaving: {} }),
    ...(operation?.type === 'delete' && { since: site.now, applied: [] }),
    order: due.digest,
    inputs: digest,
    version,
    authors: inputs.authors,
    revision: revisionOf(due),
    options,
  };
  if (isAdopted) return { ...next, definitions: render, objects: render, applied: [{ inputs: digest, render }] };
  const goesOn =
    operation?.type !== 'delete' &&
    operation?.failure === undefined &&
    release?.options.hooks === options.hooks &&
    release.options.wait === options.wait;
  if (release?.inputs === digest && (!operation || goesOn)) return next;
  const type: Operation['type'] = !isUpgrade ? 'install' : isUndo ? 'rollback' : 'upgrade';
  return begin(site, next, { type, render });
}
