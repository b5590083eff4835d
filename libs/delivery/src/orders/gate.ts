// A change that is due in a cluster can still have to wait there: for a thaw, another Subscription, or other objects.
import { describeKey } from '@umbra/api';
import { dependencyWait } from './dependency.js';
import { runningVersion } from './fallback.js';
import { reportOf, runningDigest, type Case, type Outcome, type Sendable, type Wait } from './outcome.js';
import { phaseWait } from './phases.js';
import { rulingOn } from './ruling.js';
import { applying } from './wanted.js';

export const FROZEN: Wait = { reason: 'Frozen', message: 'the cluster is frozen' };

/** A workload that is to restart must find its new configuration there when it does. */
function configurationWait(context: Case, { variation }: Sendable): Wait | undefined {
  const { index, cluster, rights, now, assume } = context;
  const state = { index, rights, now, assume: { ...assume, ungated: true } };
  const late = variation.configuration?.keys.find((key) => {
    const { ruling } = rulingOn(state, key, cluster);
    const report = reportOf(index, key, cluster)?.value;
    return ruling?.action === 'apply' && (report?.digest !== ruling.rendered.digest || report.state !== 'Applied');
  });
  return late === undefined
    ? undefined
    : { reason: 'WaitingForConfiguration', message: `it restarts once the cluster has taken ${describeKey(late)}` };
}

function closedGate(context: Case, outcome: Outcome, pin: number | undefined): Wait | undefined {
  const { index, source, key, cluster, binding, entry } = context;
  const isFrozen = index.clusters.get(cluster.uid)?.frozen;
  if (outcome.action === 'remove')
    return isFrozen && reportOf(index, key, cluster)?.value.state !== 'Removed' ? FROZEN : undefined;
  if (outcome.action !== 'apply') return undefined;
  // An undo waits for nothing that may be the very thing that is broken.
  const isOrdered = binding.undoneFrom === undefined && !entry.run;
  return isFrozen
    ? FROZEN
    : ((isOrdered ? (dependencyWait(index, source, cluster) ?? phaseWait(context, pin)) : undefined) ??
        configurationWait(context, outcome));
}

/** An outcome as it is, or else one that keeps the object as the cluster has it, and puts that back if it drifts. */
export function gated(context: Case, outcome: Outcome, pin?: number): Outcome {
  const { source, assume } = context;
  // A Grant that has ended must lose its RBAC everywhere.
  const wait = source.access || assume?.resumed || assume?.ungated ? undefined : closedGate(context, outcome, pin);
  if (!wait) return outcome;
  if (outcome.action === 'apply' && outcome.rendered.digest === runningDigest(context, context.key))
    return Object.assign(outcome, { followsReport: true });
  const running = runningVersion(context);
  const kept: Outcome = running
    ? applying(context, running, 'keep', wait)
    : { action: 'hold', say: 'keep', wanted: outcome.wanted, wait };
  return Object.assign(kept, { wanted: outcome.wanted, followsReport: true, isGated: true });
}
