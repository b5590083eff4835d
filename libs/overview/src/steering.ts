import { ANNOTATION, listSome, type Subscription } from '@umbra/api';

/** A merge patch for a Subscription, and what to tell the user. */
export interface Decision {
  annotations?: Record<string, string>;
  spec?: { paused?: true | null; pausedClusters?: string[] | null };
  outcome: string;
}

export interface Steering {
  description: string;
  /** The meaning of --cluster-id, if it takes one. */
  clusters?: string;
  decide: (subscription: Subscription, clusters: string[] | undefined) => Decision;
}

export const STEERING = {
  pause: {
    description: "Leave a Subscription's objects alone, so that a hotfix survives",
    clusters: 'only in these clusters',
    decide: ({ spec }, clusters) =>
      clusters
        ? { spec: { pausedClusters: union(spec.pausedClusters, clusters) }, outcome: `paused in ${listSome(clusters)}` }
        : { spec: { paused: true }, outcome: 'paused' },
  },
  resume: {
    description: 'Deliver a paused Subscription again',
    clusters: 'only in these clusters',
    decide: ({ spec }, clusters) => {
      if (!clusters) return { spec: { paused: null, pausedClusters: null }, outcome: 'resumed' };
      if (spec.paused) throw new Error('it is paused in every cluster: resume it without --cluster-id');
      const rest = (spec.pausedClusters ?? []).filter((name) => !clusters.includes(name));
      return { spec: { pausedClusters: rest.length > 0 ? rest : null }, outcome: `resumed in ${listSome(clusters)}` };
    },
  },
  approve: {
    description: 'Let a large removal go ahead',
    decide: ({ status }) => {
      if (!status?.pendingRemoval) throw new Error('it has no removal that waits for approval');
      const { approval, clusters } = status.pendingRemoval;
      const outcome = `approved for removal from ${listSome(clusters, 20)}`;
      return { annotations: { [ANNOTATION.approveRemoval]: approval }, outcome };
    },
  },
  abandon: {
    description: 'Stop waiting for offline clusters to confirm a removal',
    clusters: 'only these (default: all that it waits for)',
    decide: ({ metadata, status }, clusters = status?.removingFrom ?? []) => {
      if (clusters.length === 0) throw new Error('it waits for no cluster to confirm a removal');
      const earlier = metadata.annotations?.[ANNOTATION.abandon]?.split(',');
      const annotations = { [ANNOTATION.abandon]: union(earlier, clusters).join(',') };
      return { annotations, outcome: `abandoned in ${listSome(clusters, 20)}, where its objects may remain` };
    },
  },
} satisfies Record<string, Steering>;

function union(earlier: string[] = [], added: string[]): string[] {
  return [...new Set([...earlier, ...added])].filter(Boolean).sort();
}
