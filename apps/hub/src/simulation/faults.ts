import { World } from '../testing/world.js';

export const FAULT_MS = 9000;
const LATE_REPORT_MS = 3000;

export type AgentFault = { do: 'stop agent' | 'start agent' | 'disconnect' | 'delay reports'; cluster: string };
export type ReplicaFault = { do: 'crash leader' | 'restart replica' | 'lag replica' | 'stall replica' };

/** `index` is that of the replica which a fault strikes. */
export async function strike(world: World, fault: AgentFault | ReplicaFault, index: number): Promise<void> {
  switch (fault.do) {
    case 'stop agent':
      return world.agent(fault.cluster).stop();
    case 'start agent':
      return world.agent(fault.cluster).start();
    case 'disconnect':
      return world.agent(fault.cluster).disconnect();
    case 'delay reports':
      world.agent(fault.cluster).reportDelayMs = LATE_REPORT_MS;
      return;
    case 'restart replica':
      world.crash(index);
      return world.startReplica(index);
    case 'crash leader': {
      const { leader } = world;
      await world.startReplica((leader + 1) % world.replicaCount);
      world.crash(leader);
      return world.replicaCount === 1 ? world.startReplica(0) : undefined;
    }
    case 'lag replica':
      if (world.store.shared) world.replica(index).connection.lagsUntil = Date.now() + FAULT_MS;
      return;
    case 'stall replica':
      world.replica(index).connection.stallsUntil = Date.now() + FAULT_MS;
  }
}

/** Starts every replica and agent that is down. */
export async function mend(world: World): Promise<void> {
  for (let index = 0; index < world.replicaCount; index++) await world.startReplica(index);
  for (const agent of world.agents.values()) {
    agent.reportDelayMs = 1;
    agent.start();
  }
}
