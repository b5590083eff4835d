import type { Comparison, ObjectKey } from '@umbra/api';
import type { User } from '@umbra/kube';
import type { IndexedCluster } from '../index/clusters.js';
import type { Source } from '../index/source.js';
import { runningVersion } from '../orders/fallback.js';
import { caseOf, intentOf } from '../orders/intent.js';
import type { Intent, Sendable } from '../orders/outcome.js';
import { renderPlain } from '../orders/render.js';
import { isForChecks } from '../revisions/checks.js';
import type { DeliveryState } from '../state.js';
import { orderedRevision } from '../status/delivery-status.js';
import { maskedPair } from './masking.js';
import { versionDigest } from '../index/override-record.js';
import { concealer } from './concealing.js';

type Cause = Comparison['differences'][number]['causes'][number];
type Side = { cluster: IndexedCluster; isChosen: boolean; intent: Intent | undefined; sent: Sendable | undefined };

const isHeld = ({ intent }: Side): boolean =>
  intent?.wait !== undefined && intent.wait.reason !== 'WaitingForWave' && intent.wait.reason !== 'RolledBack';

function causesOf(first: Side, second: Side): Cause[] {
  if (!first.isChosen || !second.isChosen) return ['Placement'];
  const version = [first, second].some(isHeld) ? 'Held' : 'Revision';
  if (!first.sent || !second.sent) return [version];
  const [a, b] = [first.sent, second.sent];
  const overrides = ({ variation }: Sendable): string =>
    variation.overrides.map((override) => override.uid + versionDigest(override)).join();
  const causes: Cause[] = [];
  if (renderPlain(a.template).digest !== renderPlain(b.template).digest) causes.push(version);
  if (a.variation.replicas !== b.variation.replicas) causes.push('Share');
  // The same overrides differ only by what they substitute.
  if (overrides(a) !== overrides(b) || causes.length === 0) causes.push('Override');
  return causes;
}

/** How two clusters differ in what one source sends them, as far as `user` may know. */
export function compare(
  state: DeliveryState,
  source: Source,
  clusters: [IndexedCluster, IndexedCluster],
  user: User,
): Comparison {
  const { index, rights } = state;
  const sideOf = (key: ObjectKey, cluster: IndexedCluster): Side => {
    const context = caseOf(state, source, key, cluster);
    const intent = intentOf(state, source, key, cluster);
    const held = context && intent?.action === 'hold' ? runningVersion(context) : undefined;
    const isChosen = context !== undefined && !context.binding.state;
    return { cluster, isChosen, intent, sent: intent?.action === 'apply' ? intent : held };
  };
  const keys = [...index.ledgers.entries(source.id).keys()].filter(
    (key) =>
      !isForChecks(index, source.id, key) &&
      !index.ledgers.entries(source.id).get(key)?.isRendered &&
      rights.mayRead(user, key),
  );
  const differences = keys.sort().flatMap((key) => {
    const sides = [sideOf(key, clusters[0]), sideOf(key, clusters[1])] as const;
    const [a, b] = sides.map(({ sent }) => sent?.rendered);
    if (a?.digest === b?.digest) return [];
    const difference = { object: key, causes: causesOf(...sides) };
    if (!clusters.every((cluster) => rights.mayRead(user, key, cluster)))
      return { ...difference, note: 'the detail needs a Grant for both clusters' };
    const conceal = concealer(state, key, user);
    const [first, second] = maskedPair(conceal(a?.object), conceal(b?.object), [clusters[0].name, clusters[1].name]);
    const notes = sides.flatMap(({ cluster, intent }) =>
      intent?.wait ? `in ${cluster.name}, ${intent.wait.message}` : [],
    );
    return { ...difference, first, second, note: notes.join('; ') || undefined };
  });
  return {
    clusters: clusters.map((cluster) => ({ name: cluster.name, revision: orderedRevision(index, source, cluster) })),
    differences,
  };
}
