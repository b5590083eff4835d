// No agent is told of a HelmChart. The leader takes the orders for it, carries them out in a release, and reports on them.
import { describeKey, type ObjectKey } from '@umbra/api';
import { jsonEqual } from '@umbra/kube';
import type { IndexedCluster } from '../index/clusters.js';
import { decide } from '../orders/order.js';
import { isPaused, type Sendable } from '../orders/outcome.js';
import { caseOf } from '../orders/intent.js';
import type { StoredReport } from '../schema.js';
import { stateFor, type DeliveryState } from '../state.js';
import { advance, begin, forgetRemoved, snagAmong, type Progress, type Site } from './operation.js';
import type { Release } from './records.js';
import { failedReport, progressReport, readyReport } from './report.js';

/** An order that a release has yet to act on. That takes the chart, and maybe a render. */
export type DueOrder = {
  site: Site;
  digest: string;
  sendable: Sendable;
  adopt: boolean;
  isUndo: boolean;
  release: Release | undefined;
};

export type ReleaseStep = {
  /** What to store. With null, the release is to be deleted. */
  release?: Release | null;
  report?: StoredReport;
  due?: DueOrder;
  /** A hook that is not Umbra's, which Helm would delete before it ran its own. */
  inTheWay?: { site: Site; order: string; key: ObjectKey; apiVersion: string };
  /** When time alone calls for another look, in epoch milliseconds. */
  nextAt?: number;
  /** It waits at a gate, which a report of any object could open. */
  isGated?: boolean;
};

const LOOK_AGAIN_MS = 1000;

function whileWaiting(site: Site, { release, step, snag }: Required<Progress>): ReleaseStep {
  const { operation, options, order } = release;
  const { key, reason, message, stuck } = snag;
  const what = `${step.do === 'hook' ? `its ${step.event} hook ` : ''}${describeKey(key)}`;
  if (step.do === 'hook' && reason === 'Replacing')
    return step.object.hook?.deletePolicies.includes('before-hook-creation')
      ? { inTheWay: { site, order, ...step.object }, nextAt: site.now + 5 * LOOK_AGAIN_MS }
      : { report: failedReport(order, 'Conflict', `${what}: ${message}`) };
  if (stuck) return { report: failedReport(order, reason, `${what}: ${message}`) };
  const limitMs = step.do === 'hook' || step.do === 'wait' ? options.timeoutSeconds * 1000 : Infinity;
  const failsAt = (operation?.stepAt ?? 0) + limitMs;
  if (site.now >= failsAt)
    return { report: failedReport(order, 'Timeout', `${what} has taken over ${options.timeoutSeconds}s: ${message}`) };
  return {
    report: progressReport(order, `it waits for ${what}: ${message}`),
    nextAt: step.do === 'remove' ? site.now + LOOK_AGAIN_MS : failsAt,
  };
}

/** The next step of the operation that a release is in, and what to report meanwhile. */
function carryOn(site: Site, stored: Release): ReleaseStep {
  const { release, step, snag } = advance(site, forgetRemoved(site, stored));
  if (!jsonEqual(release, stored)) return { release };
  const { operation, order, leaving } = release;
  if (operation?.failure !== undefined) return { report: failedReport(order, 'HookFailed', operation.failure) };
  if (step && snag) return whileWaiting(site, { release, step, snag });
  const left = snagAmong(site, site.index.releases.holdings(release).keys());
  const nextAt = Object.keys(leaving).length > 0 ? site.now + LOOK_AGAIN_MS : undefined;
  if (operation?.type !== 'delete') return { report: readyReport(site.chart, order, left), nextAt };
  if (nextAt === undefined) return { release: null };
  return {
    report: progressReport(order, left ? `${describeKey(left.key)}: ${left.message}` : 'it is being removed'),
    nextAt,
  };
}

function uninstall(site: Site, release: Release | undefined, digest: string): ReleaseStep {
  if (!release) return { report: { digest, state: 'Removed' } };
  if (release.order === digest) return carryOn(site, release);
  // A removal that is under way goes on. Hooks run only for a release whose objects are there, and are to be deleted.
  if (release.operation?.type === 'delete' && site.onRemove !== 'Keep')
    return { release: { ...release, order: digest } };
  const hooks = release.options.hooks && site.onRemove !== 'Keep';
  const next = { ...release, order: digest, options: { ...release.options, hooks } };
  return { release: begin(site, next, { type: 'delete', render: release.objects ?? '' }) };
}

/** What the leader is to do next about one HelmChart in one cluster. */
export function releaseStep(state: DeliveryState, chart: ObjectKey, cluster: IndexedCluster): ReleaseStep {
  const { index, now } = state;
  const release = index.releases.get(chart, cluster.uid);
  // With no ledger to answer for them, the objects stay in the cluster, as those of templates do.
  if (index.ledgers.covering(chart, cluster.uid).length === 0) return release ? { release: null } : {};
  const { order, ruling, intents, obstacle } = decide(state, chart, cluster);
  const context = ruling && caseOf(state, ruling.source, chart, cluster);
  const waits = { isGated: intents.some(({ isGated }) => isGated), nextAt: obstacle && now + LOOK_AGAIN_MS };
  if (!order || !ruling || !context || isPaused(context) || cluster.frozen) return waits;
  const site = { ...stateFor(state, ruling.source), chart, cluster, source: ruling.source };
  if (order.action === 'remove') return uninstall({ ...site, onRemove: order.onRemove }, release, order.digest);
  const isNew = ruling.action === 'apply' && ruling.rendered.digest !== release?.order;
  // An edit waits for its Revision, so that a file which is applied one object at a time makes one upgrade.
  if (!isNew || (ruling.revision === undefined && index.unrecorded(ruling.source).size > 0)) {
    const step = release && release.operation?.type !== 'delete' ? carryOn(site, release) : {};
    return { ...step, isGated: waits.isGated || isNew, nextAt: waits.nextAt ?? step.nextAt };
  }
  const isUndo = context.binding.undoneFrom !== undefined;
  return {
    ...waits,
    due: { site, digest: ruling.rendered.digest, sendable: ruling, adopt: ruling.adopt, isUndo, release },
  };
}
