import { AGENT_NAMESPACE, ANNOTATION, VERSION, type Facts, type Room } from '@umbra/api';
import type { Client } from '@umbra/client';
import { amountOf, holds, podRequests, textAt, textsAt } from '@umbra/interpreter';
import { hasCode, messageOf, valueAt, type KubeObject } from '@umbra/kube';
import { sleep } from '@umbra/runtime';
import type { Abilities } from '../abilities.js';

type Node = { ready: boolean; /** Absent if it takes no ordinary pod. */ room?: Room };

const PROBE = { everyMs: 4000, timeoutMs: 8000, slowMs: 2000 };
/** For an agent that may not watch nodes. */
const RELIST_NODES_MS = 30_000;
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
  readonly #abilities: Abilities;
  #nodes = new Map<string, Node>();
  #version = '';
  #trouble: string | undefined;
  #probeMs = 0;
  #isFrozen = false;

  constructor(cluster: Client, abilities: Abilities) {
    this.#cluster = cluster;
    this.#abilities = abilities;
  }

  /** Whether the API server answers late even what no webhook has a part in. */
  get isSlow(): boolean {
    return this.#probeMs > PROBE.slowMs;
  }

  get isDown(): boolean {
    return this.#trouble !== undefined;
  }

  get facts(): Facts {
    const readyNodes = [...this.#nodes.values()].filter(({ ready }) => ready).length;
    return {
      kubernetesVersion: this.#version,
      agentVersion: VERSION,
      nodes: this.#nodes.size,
      readyNodes,
      trouble: this.#trouble,
      frozen: this.#isFrozen || undefined,
    };
  }

  /** Resolves once the first facts are in, and keeps them current until `signal` aborts. */
  async start(signal: AbortSignal): Promise<void> {
    await this.#probe(signal);
    await new Promise<void>((listed) => void this.#keepFollowingNodes(listed, signal));
    void (async () => {
      while ((await sleep(PROBE.everyMs, signal), !signal.aborted)) await this.#probe(signal);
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
    const startedAt = performance.now();
    const call = { signal, timeoutMs: PROBE.timeoutMs };
    try {
      const [{ gitVersion }] = await Promise.all([
        this.#cluster.request<{ gitVersion: string }>({ path: '/version', ...call }),
        // An API server gives its version from memory. An object it must read from etcd.
        this.#cluster.request({ path: '/api/v1/namespaces/kube-system', ...call }),
        this.#readFreeze(call),
      ]);
      [this.#version, this.#trouble] = [gitVersion.slice(0, 128), undefined];
    } catch (error) {
      this.#trouble ??= `The agent cannot reach its API server: ${messageOf(error).slice(0, 500)}`;
    }
    this.#probeMs = performance.now() - startedAt;
  }

  async #readFreeze(call: { signal: AbortSignal; timeoutMs: number }): Promise<void> {
    try {
      const path = `/api/v1/namespaces/${AGENT_NAMESPACE}`;
      const freeze = (await this.#cluster.request<KubeObject>({ path, ...call })).metadata.annotations?.[
        ANNOTATION.freeze
      ];
      this.#isFrozen = freeze !== undefined && freeze !== 'false';
      this.#abilities.regain('Freeze');
    } catch (error) {
      if (hasCode(error, 403)) this.#abilities.lose('Freeze', error);
      else if (hasCode(error, 404)) this.#isFrozen = false;
      else throw error;
    }
  }

  async #keepFollowingNodes(onListed: () => void, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await this.#followNodes(onListed, signal);
      await sleep(RELIST_NODES_MS, signal);
    }
  }

  /** An agent that may not list nodes reports none. */
  async #followNodes(onListed: () => void, signal: AbortSignal): Promise<void> {
    let nodes = this.#nodes;
    // No event says that a watch was allowed, but a refusal comes right after the list.
    let allowed: NodeJS.Timeout | undefined;
    try {
      for await (const event of this.#cluster.watch(
        { apiVersion: 'v1', kind: 'Node' },
        { signal, relist: true, onError: onListed },
      )) {
        if (event.type === 'RESYNC') nodes = new Map();
        else if (event.type === 'SYNCED') this.#nodes = nodes;
        else if (event.type === 'DELETED') nodes.delete(event.object.metadata.name);
        else nodes.set(event.object.metadata.name, toNode(event.object));
        if (event.type !== 'SYNCED') continue;
        allowed ??= setTimeout(() => this.#abilities.regain('NodeWatch'), PROBE.timeoutMs).unref();
        onListed();
      }
    } catch (error) {
      clearTimeout(allowed);
      this.#nodes = nodes;
      this.#abilities.lose('NodeWatch', error);
    }
    onListed();
  }
}
