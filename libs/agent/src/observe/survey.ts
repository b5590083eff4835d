import { setTimeout as sleep } from 'node:timers/promises';
import { VERSION, type Facts, type Room } from '@umbra/api';
import type { Client } from '@umbra/client';
import { amountOf, holds, podRequests, textAt, textsAt } from '@umbra/interpreter';
import { hasCode, messageOf, valueAt, type KubeObject } from '@umbra/kube';

type Node = { ready: boolean; /** Absent if it takes no ordinary pod. */ room?: Room };

const PROBE_MS = 5000;
const MAX_NODES_REPORTED = 1000;

function toNode(node: KubeObject): Node {
  const ready = holds(node, 'Ready');
  const closed =
    valueAt(node, ['spec', 'unschedulable']) === true ||
    textsAt(node, 'spec.taints.*.effect').some((effect) => effect !== 'PreferNoSchedule');
  const allocatable = (resource: string): number => amountOf(valueAt(node, ['status', 'allocatable', resource]));
  return {
    ready,
    room:
      ready && !closed
        ? { cpu: allocatable('cpu'), memory: allocatable('memory'), pods: allocatable('pods') }
        : undefined,
  };
}

/** Knows the cluster's version and nodes, and whether its API server answers. */
export class Survey {
  readonly #cluster: Client;
  #nodes = new Map<string, Node>();
  #version = '';
  #trouble: string | undefined;

  constructor(cluster: Client) {
    this.#cluster = cluster;
  }

  get facts(): Facts {
    const readyNodes = [...this.#nodes.values()].filter(({ ready }) => ready).length;
    return {
      kubernetesVersion: this.#version,
      agentVersion: VERSION,
      nodes: this.#nodes.size,
      readyNodes,
      trouble: this.#trouble,
    };
  }

  /** Resolves once the first facts are in, and keeps them current until `signal` aborts. */
  async start(signal: AbortSignal): Promise<void> {
    await this.#probe(signal);
    await new Promise<void>((listed) => void this.#followNodes(listed, signal));
    void (async () => {
      while (await sleep(PROBE_MS, true, { signal }).catch(() => false)) await this.#probe(signal);
    })();
  }

  /** What is free on each node that takes pods. Pods are counted a page at a time, and none is kept. */
  async freeRoom(signal: AbortSignal): Promise<Room[]> {
    const free = new Map<string, Room>(
      [...this.#nodes].flatMap(([name, { room }]) => (room ? [[name, { ...room }] as const] : [])),
    );
    const fieldSelector = 'spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed';
    try {
      for await (const { items } of this.#cluster.pages({ apiVersion: 'v1', kind: 'Pod' }, { fieldSelector, signal })) {
        for (const pod of items) {
          const [room, taken] = [free.get(textAt(pod, 'spec.nodeName') ?? ''), podRequests(pod.spec ?? null)];
          if (room)
            for (const resource of ['cpu', 'memory', 'pods'] as const)
              room[resource] = Math.max(0, room[resource] - taken[resource]);
        }
      }
    } catch (error) {
      if (!hasCode(error, 403)) throw error;
      return [];
    }
    const rounded = [...free.values()].map((room) => ({ ...room, cpu: Math.round(room.cpu * 1000) / 1000 }));
    return rounded.sort((a, b) => b.cpu - a.cpu || b.memory - a.memory || b.pods - a.pods).slice(0, MAX_NODES_REPORTED);
  }

  async #probe(signal: AbortSignal): Promise<void> {
    try {
      const { gitVersion } = await this.#cluster.request<{ gitVersion: string }>({
        method: 'GET',
        path: '/version',
        signal,
        timeoutMs: PROBE_MS * 2,
      });
      [this.#version, this.#trouble] = [gitVersion.slice(0, 128), undefined];
    } catch (error) {
      this.#trouble ??= `The agent cannot reach its API server: ${messageOf(error).slice(0, 500)}`;
    }
  }

  /** An agent that may not list nodes reports none. */
  async #followNodes(onListed: () => void, signal: AbortSignal): Promise<void> {
    let nodes = this.#nodes;
    try {
      for await (const event of this.#cluster.watch(
        { apiVersion: 'v1', kind: 'Node' },
        { signal, onError: onListed },
      )) {
        if (event.type === 'RESYNC') nodes = new Map();
        else if (event.type === 'SYNCED') this.#nodes = nodes;
        else if (event.type === 'DELETED') nodes.delete(event.object.metadata.name);
        else nodes.set(event.object.metadata.name, toNode(event.object));
        if (event.type === 'SYNCED') onListed();
      }
    } catch {
      this.#nodes = nodes;
    }
    onListed();
  }
}
