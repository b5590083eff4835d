import type { HubState } from '@umbra/access';
import { describeKey, parseKey } from '@umbra/api';
import type { Call } from '@umbra/apiserver';
import { hasReportPods, mayOwnPods, type Template } from '@umbra/delivery';
import { matchesLabelSelector, parseLabelSelector, valueAt, withDefaults, type Labels } from '@umbra/kube';

/**
 * `kubectl logs deploy/web` and `kubectl exec` look for the workload's pods, find none, and watch for one until they time
 * out. kubectl prints a warning on that watch at once.
 */
export function warnOfUnlistedPods({ index, rights }: HubState, call: Call): void {
  const { info, query, user } = call;
  const text = query.get('labelSelector');
  if (info.verb !== 'watch' || info.namespace === '' || !text) return;
  const selector = parseLabelSelector(text);
  const workloads = index.templates.keysIn(info.namespace).flatMap((key) => {
    const template = mayOwnPods(index, key) && rights.mayRead(user, key) ? index.templates.get(key) : undefined;
    const labels = valueAt(template?.object, ['spec', 'template', 'metadata', 'labels']) as Labels | undefined;
    return template && (labels || template.object.kind === 'Job') ? template : [];
  });
  const selected = workloads.filter(({ object }) => {
    const shown = withDefaults(object, index.kinds.byType(object.apiVersion, object.kind)?.schema ?? {});
    return matchesLabelSelector(selector, valueAt(shown, ['spec', 'template', 'metadata', 'labels']) as Labels);
  });
  const arePodsListed = ({ key, object }: Template): boolean =>
    index.selections.wanting(key).some((id) => hasReportPods(index, id)) ||
    index.interpreters.bound(object, () => undefined).some(({ kind }) => kind === 'Pod');
  const [first] = selected;
  if (!first || selected.some(arePodsListed)) return;
  const { kind, name } = parseKey(first.key);
  call.warn(
    index.selections.wanting(first.key).length === 0
      ? `${describeKey(first.key)} has no pods, since no Subscription sends it to a cluster; see kubectl umbra subscribe --help`
      : `the hub does not list the pods of ${describeKey(first.key)}; set spec.reportPods: true on its Subscription, or go to a cluster: kubectl umbra logs ${kind.toLowerCase()}/${name} -n ${info.namespace} --all-clusters`,
  );
}
