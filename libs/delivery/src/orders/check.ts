import { digestOf, parseKey } from '@umbra/api';
import { withValueAt } from '@umbra/kube';
import { checkOf } from '../index/feeds.js';
import { checksNeeding } from '../revisions/checks.js';
import { Recorded, type Snapshot } from '../revisions/snapshot.js';
import type { CheckRun } from '../schema.js';
import { assess } from './assess.js';
import { isPaused, PAUSED, PENDING, reportOf, type Case, type Outcome, type Sendable } from './outcome.js';
import { RELEASE, whenSpare } from './unwanted.js';
import { applying } from './wanted.js';

/** What to do about a check's template, or about what only the checks of other waves need. Nothing, for any other. */
export function whenForChecks(context: Case, snapshot: Snapshot): Outcome | undefined {
  const { index, source, key, cluster, entry, binding } = context;
  const checks = checksNeeding(snapshot, key);
  if (!checks || (!checks.includes(key) && checks.includes(checkOf(source.subscription, binding.wave) ?? '')))
    return undefined;
  // It may be there from when a feed wanted it, or from when the cluster was in another wave.
  const outcome = reportOf(index, key, cluster) ? whenSpare(context, entry.since) : { ...RELEASE };
  return Object.assign(outcome, { followsReport: true, isForCheck: true });
}

/** A run has a name and a template UID of its own, so the cluster takes it for a Job that it has never run. */
function asRun({ key }: Case, { template, rendered, ...rest }: Sendable): Sendable {
  const { name } = parseKey(key);
  const uid = `${template.object.metadata.uid}/${name.slice(name.lastIndexOf('-') + 1)}`;
  return {
    ...rest,
    template: { ...template, key, object: withValueAt(template.object, ['metadata', 'uid'], uid) },
    rendered: {
      object: withValueAt(rendered.object, ['metadata', 'name'], name),
      digest: digestOf(rendered.digest + name),
    },
  };
}

/** What to do about the run of a check. One that has completed stays, for its logs, until the wave's next Revision. */
export function whenRun(context: Case, run: CheckRun): Outcome {
  if (run.leavingAt !== undefined) return whenSpare(context, run.leavingAt);
  const found = assess(context, new Recorded(context.history, run.revision), run.of);
  const isDue = !run.completed.includes(context.cluster.uid) && !isPaused(context);
  if (isDue && found?.sendable && !found.wait)
    return { ...applying(context, asRun(context, found.sendable), 'want'), adopt: false } as Outcome;
  return { action: 'hold', say: 'keep', wanted: true, wait: found?.wait ?? (isPaused(context) ? PAUSED : PENDING) };
}
