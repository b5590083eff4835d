import type { Labels } from '@umbra/kube';
import { startAgent, type Agent } from './agent.js';
import { startCluster, type Cluster, type ClusterOptions } from './cluster.js';
import { startHub, type Hub } from './hub.js';
import { allFinished, Teardown } from './teardown.js';

export interface FleetOptions extends ClusterOptions {
  /** How many, to be named c1, c2 and so on; or each one's labels, by name. */
  clusters: number | Record<string, Labels>;
  store?: string;
  hubFlags?: string[];
  agentFlags?: string[];
}

export interface Member extends Cluster {
  name: string;
  agent: Agent;
}

export interface Fleet {
  hub: Hub;
  clusters: Member[];
  /** Throws if there is none of that name. */
  cluster(name: string): Member;
  stop(): Promise<void>;
}

/** A hub, and real clusters whose agents have joined it. */
export function startFleet({ clusters, store, hubFlags, agentFlags, ...clusterOptions }: FleetOptions): Promise<Fleet> {
  const wanted: [string, Labels][] =
    typeof clusters === 'number'
      ? Array.from({ length: clusters }, (_, index) => [`c${index + 1}`, {}])
      : Object.entries(clusters);
  return Teardown.onFailure(async (teardown) => {
    const kept = <T extends { stop(): Promise<void> }>(started: T): T => {
      teardown.add(() => started.stop());
      return started;
    };
    const hub = kept(await startHub({ store, flags: hubFlags }));
    const members = await allFinished(
      wanted.map(async ([name, labels]): Promise<Member> => {
        const cluster = kept(await startCluster(clusterOptions));
        return { ...cluster, name, agent: kept(await startAgent({ hub, cluster, name, labels, flags: agentFlags })) };
      }),
    );
    const cluster = (name: string): Member => {
      const member = members.find((each) => each.name === name);
      if (!member) throw new Error(`the fleet has no cluster named ${name}`);
      return member;
    };
    return { hub, clusters: members, cluster, stop: () => teardown.run() };
  });
}
