import { LABEL, listSome, type DrainItem } from '@umbra/api';
import { validateLabels, type JsonObject } from '@umbra/kube';

/** Each is a merge patch of a Cluster's spec. */
export const CLUSTER_VERBS = {
  cordon: {
    description: 'Keep new Subscriptions out of clusters; those that are there stay',
    spec: { unschedulable: true },
    outcome: 'cordoned',
  },
  uncordon: {
    description: 'Put cordoned or drained clusters back in service',
    spec: { unschedulable: null, drain: null },
    outcome: 'uncordoned',
  },
  freeze: {
    description: 'Keep clusters at their Revisions; drift is still put back',
    spec: { frozen: true },
    outcome: 'frozen',
  },
  thaw: { description: 'Let frozen clusters catch up', spec: { frozen: null }, outcome: 'thawed' },
} satisfies Record<string, { description: string; spec: JsonObject; outcome: string }>;

const OUTCOMES: Record<DrainItem['outcome'], (clusters: string) => string> = {
  Move: (clusters) => `moves to ${clusters}`,
  Remove: (clusters) => `is removed, and goes on running in ${clusters}`,
  Stop: () => 'has nowhere to go, and will run nowhere',
  Stay: () => 'stays, since it tolerates the drain',
};

/** What a drain does to a Subscription, to follow its name. */
export const fateOf = ({ outcome, clusters }: DrainItem): string => OUTCOMES[outcome](listSome(clusters));

/** Splits `c1 c2 env=prod tier-` as kubectl does. No cluster's name has `=` in it or ends with `-`. */
export function parseLabelling(words: string[]): { clusters: string[]; labels: Record<string, string | null> } {
  const isChange = (word: string): boolean => word.includes('=') || word.endsWith('-');
  const changes = words.filter(isChange).map((word): [string, string | null] => {
    const at = word.indexOf('=');
    return at < 0 ? [word.slice(0, -1), null] : [word.slice(0, at), word.slice(at + 1)];
  });
  const clusters = words.filter((word) => !isChange(word));
  if (clusters.length === 0 || changes.length === 0) throw new Error('name a cluster, and then KEY=VALUE or KEY-');
  for (const [key, value] of changes) {
    const [problem] = validateLabels({ [key]: value ?? '' }, 'labels');
    if (problem) throw new Error(problem.message);
    if (key === LABEL.clusterName || key === LABEL.clusterId) throw new Error(`only the hub sets ${key}`);
    if (changes.some((other) => other[0] === key && other[1] !== value)) throw new Error(`${key} is given twice`);
  }
  return { clusters, labels: Object.fromEntries(changes) };
}
