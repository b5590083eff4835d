import { listSome } from '@umbra/api';

export interface Node {
  name: string;
  role: 'subscription' | 'cluster' | 'template' | 'dependency' | 'bound';
  health?: string;
  message?: string;
  /** Of a cluster: the Revision that it is ordered to run, and the last that was healthy there. */
  revision?: number;
  currentRevision?: number;
  children: Node[];
}

export const MAX_DRAWN = 20;

/** What clusters that are alike have in common. Bound resources have other names in each, and messages other times. */
function likenessOf({ name, role, health, revision, currentRevision, children }: Node): unknown[] {
  const what = role === 'cluster' ? '' : role === 'bound' ? name.split(' ')[0] : name;
  return [what, health, revision, currentRevision, children.map(likenessOf)];
}

/** In a large fleet, the first of the clusters that are alike stands for them all. Those that are not Ready come first. */
export function folded(clusters: readonly Node[]): Node[] {
  if (clusters.length <= MAX_DRAWN) return [...clusters];
  const groups = new Map<string, { first: Node; others: string[] }>();
  for (const cluster of clusters) {
    const likeness = JSON.stringify(likenessOf(cluster));
    const group = groups.get(likeness);
    if (group) group.others.push(cluster.name);
    else groups.set(likeness, { first: cluster, others: [] });
  }
  const drawn = [...groups.values()].sort(
    (a, b) => Number(a.first.health === 'Ready') - Number(b.first.health === 'Ready'),
  );
  const nodes = drawn
    .slice(0, MAX_DRAWN)
    .map(({ first, others }) =>
      others.length === 0 ? first : { ...first, name: `${first.name} (and likewise ${listSome(others, 2)})` },
    );
  const left = drawn.slice(MAX_DRAWN).reduce((count, { others }) => count + 1 + others.length, 0);
  return left === 0
    ? nodes
    : [...nodes, { name: `and ${left} more, which --all draws`, role: 'cluster', children: [] }];
}
