import { chooses, hasRights, isDeployment, selectedBy, type Written } from './expectation.js';
import type { Period } from './run.js';
import { SUBSCRIPTIONS, type ClusterName, type SubscriptionName, type TemplateName, type Who } from './steps.js';

// Whether a change in a cluster has someone's authority behind it, judged from the commands alone.

/** Whether the one who gave a period's command has had rights in the cluster, then or in any of the later periods. */
function mayAct(periods: readonly Period[], at: number, cluster: ClusterName): boolean {
  const who = periods[at]?.cause?.who;
  return who !== undefined && periods.slice(at).some(({ written }) => hasRights(written, who, cluster));
}

function someAuthorized(periods: readonly Period[], cluster: ClusterName, test: (period: Period) => unknown): boolean {
  return periods.some((period, at) => test(period) && mayAct(periods, at, cluster));
}

const promotes = ({ cause }: Period): boolean => cause?.do === 'promote' || cause?.do === 'force';

/** `lately` are the periods from which the order may have been decided. A value is written only once. */
export function mayApply(
  { periods, lately }: { periods: readonly Period[]; lately: readonly Period[] },
  cluster: ClusterName,
  name: TemplateName,
  value: string | undefined,
): boolean {
  const at = periods.findIndex(({ written }) => written.templates[name]?.value === value);
  const mayNow = (who: Who | undefined): boolean =>
    !!who && lately.some(({ written }) => hasRights(written, who, cluster));
  const isPromoted = periods.slice(at).some((period) => promotes(period) && mayNow(period.cause?.who));
  if (at < 0 || isPromoted) return at >= 0;
  // A dependency also needs the authority of whoever named it.
  const isBrought = ({ written }: Period): boolean =>
    Object.values(written.subscriptions).some(
      (found) =>
        found &&
        selectedBy(written, found).some(
          (template) =>
            (found.feed === template.name || (found.feed === 'released' && template.released)) &&
            (template.name === name || (template.uses === name && mayNow(template.writer))),
        ),
    );
  return mayNow(periods[at]?.written.templates[name]?.writer) && (periods.some(isBrought) || periods.some(promotes));
}

/** Since the value that the cluster has was written, someone with rights dropped it, or stood behind a drop by someone without. */
export function mayRemove(
  periods: readonly Period[],
  cluster: ClusterName,
  name: TemplateName,
  value: string | undefined,
): boolean {
  const sends = (written: Written, subscription: SubscriptionName): boolean[] => {
    const found = written.subscriptions[subscription];
    if (!found) return [false, false];
    return [chooses(written, found, cluster), selectedBy(written, found).some((template) => template.name === name)];
  };
  const drops = ({ cause, written }: Period): boolean =>
    cause !== undefined &&
    SUBSCRIPTIONS.some((subscription) =>
      sends(cause.before, subscription).some((did, at) => did && !sends(written, subscription)[at]),
    );
  const standsBehind = ({ cause }: Period): boolean => {
    if (cause?.do === 'edit') return isDeployment(cause.name) && !isDeployment(name);
    if (cause?.do === 'delete') return cause.name === name || (isDeployment(cause.name) && !isDeployment(name));
    return cause?.do === 'promote' || cause?.do === 'force' || cause?.do === 'subscribe';
  };
  // An earlier drop can take effect after a restore, or once a tenant's Subscription that sent the value loses its say.
  const anyDropCounts = periods
    .slice(1)
    .some(
      ({ cause, written }) => !cause || Object.values(written.subscriptions).some((found) => found?.owner === 'tenant'),
    );
  const since = periods.slice(
    anyDropCounts ? 0 : periods.findIndex(({ written }) => written.templates[name]?.value === value),
  );
  const first = since.findIndex(drops);
  return (
    // With no leader, edits still go to a cluster that has been relabelled away.
    someAuthorized(
      periods,
      cluster,
      (period) => period.cause?.do === 'undo' || (period.cause?.do === 'relabel' && drops(period)),
    ) ||
    someAuthorized(since, cluster, drops) ||
    (first >= 0 && someAuthorized(since.slice(first), cluster, standsBehind))
  );
}
