// What a source says about an object that one of its HelmCharts has rendered.
import { describeKey, digestOf, parseKey, type ObjectKey } from '@umbra/api';
import { traitsOf } from '@umbra/interpreter';
import { withValueAt, type KubeObject, type User } from '@umbra/kube';
import type { DeliveryIndex } from '../index/delivery-index.js';
import { authorize, type AuthorityCase } from '../orders/authority.js';
import { intentOf } from '../orders/intent.js';
import { isPaused, PAUSED, PENDING, type Case, type Outcome, type Wait } from '../orders/outcome.js';
import { rulingOn } from '../orders/ruling.js';
import { holdingUnwanted, RELEASE, whenSpare } from '../orders/unwanted.js';
import { applying } from '../orders/wanted.js';
import type { Clearance } from '../rights.js';
import type { Release } from './records.js';
import type { Holding } from './releases.js';

type Held = { chart: ObjectKey; release: Release; holding: Holding };

const holdsData = (key: ObjectKey): boolean => traitsOf(parseKey(key).groupKind).holdsData === true;

const HAS_RUN: Wait = { reason: 'Pending', message: 'the hook has run' };

/** The releases that have an object in a cluster. Those that are letting go of it come last. */
export function releasesWith({ releases }: DeliveryIndex, key: ObjectKey, clusterUid: string): Held[] {
  return [...releases.chartsOf(key)]
    .sort()
    .flatMap((chart) => {
      const release = releases.get(chart, clusterUid);
      const holding = release && releases.holdingOf(release, key);
      return release && holding ? { chart, release, holding } : [];
    })
    .sort((a, b) => Number(a.holding.as === 'leaving') - Number(b.holding.as === 'leaving'));
}

/**
 * Whether the source's owner, and all who wrote an input of a release, could have written one of its objects. A
 * Subscription that delegates lends its owner's clusters, but not the right to write what its authors may not on the hub.
 */
export function clearanceOf(
  context: AuthorityCase & Pick<Case, 'rights' | 'cluster'>,
  { authors, revision }: Pick<Release, 'authors' | 'revision'>,
  object: KubeObject,
  beside: (key: ObjectKey) => KubeObject | undefined,
): Clearance {
  const { rights, source, cluster } = context;
  const ask = (user: User): Clearance => rights.clearance([user], object, cluster, beside);
  const clearances = [
    ask(source.owner),
    ...authors.map(({ author, id, digest }) =>
      source.subscription.spec.delegate
        ? rights.clearance([author], object, undefined, beside)
        : authorize(context, { revision }, { author, id, digest: () => digest }, ask),
    ),
  ];
  return clearances.find(({ denial }) => denial) ?? clearances.find(({ requires }) => requires) ?? {};
}

/** Whether a source that is leaving a HelmChart leaves its release as it is: it may not remove it, or another has it. */
function letsGo(context: Case, chart: ObjectKey): boolean {
  const { index, source, key, cluster, binding } = context;
  if (!source.deleting && !binding.state && index.ledgers.entries(source.id).get(chart)?.removeAt === undefined)
    return false;
  const action = intentOf(context, source, chart, cluster)?.action;
  if (action !== 'remove') return action === 'release';
  const { ruling } = rulingOn(context, chart, cluster);
  return ruling !== undefined && ruling.action !== 'remove' && index.ledgers.entries(ruling.source.id).has(key);
}

function sending(context: Case, { chart, release, holding }: Held, digest: string): Outcome {
  const { index, source, key, cluster } = context;
  const object = index.releases.object(digest);
  if (!object) return { action: 'hold', say: 'keep', wanted: true, wait: PENDING };
  const beside = (other: ObjectKey): KubeObject | undefined => {
    const found = index.releases.holdingOf(release, other);
    return found && found.as !== 'leaving' ? index.releases.object(found.digest) : undefined;
  };
  const { denial, requires } = clearanceOf(context, release, object, beside);
  // An agent takes an object with a new template UID for a new one, and so runs a Job again.
  const uid = digestOf(`${chart} ${release.since} ${key} ${holding.as === 'hook' ? holding.run : ''}`);
  const rendered = { object, digest: digestOf(uid + digest) };
  if (denial) {
    const wait: Wait = { reason: 'Forbidden', message: `${denial}, which ${describeKey(chart)} renders` };
    return { action: 'hold', say: 'none', wanted: true, wait };
  }
  if (isPaused(context)) return { action: 'hold', say: 'pause', wanted: true, wait: PAUSED, rendered };
  const template = { key, object: withValueAt(object, ['metadata', 'uid'], uid), writer: source.owner, changedAt: 0 };
  const variation = { cluster, overrides: [], replicas: undefined };
  const outcome = applying(context, { template, variation, rendered, requires }, 'want');
  if (holding.as !== 'hook' || outcome.action !== 'apply' || holdsData(key)) return outcome;
  // What has been adopted is never replaced, and a hook must be, each time that it runs.
  return { ...outcome, adopt: false, replacesFound: outcome.adopt };
}

/** Nothing, unless one of the source's HelmCharts has the object in this cluster. */
export function whenRendered(context: Case): Outcome | undefined {
  const { index, source, key, cluster } = context;
  if (index.releases.chartsOf(key).size === 0) return undefined;
  const entries = index.ledgers.entries(source.id);
  const held = releasesWith(index, key, cluster.uid).find(({ chart }) => entries.has(chart));
  if (!held) return undefined;
  const { chart, holding } = held;
  if (letsGo(context, chart)) return { ...RELEASE };
  if (holding.as === 'leaving') {
    if (holding.at === undefined) return holdingUnwanted(context, PENDING);
    const outcome = whenSpare(context, holding.at);
    return outcome.action === 'remove' ? { ...outcome, markedAt: holding.at, onRemove: holding.onRemove } : outcome;
  }
  if (holding.as === 'hook' && holding.isDone)
    return { action: 'hold', say: 'keep', wanted: true, wait: HAS_RUN, isSettled: true };
  return sending(context, held, holding.digest);
}
