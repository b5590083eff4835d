import type { ActionResult, Explanation, PlanStatus } from '@umbra/api';
import type { PageSizes } from '@umbra/apiserver';
import { conditionOf } from '@umbra/interpreter';
import type { Json, JsonObject, KubeObject, Labels } from '@umbra/kube';
import { expect, onTestFinished } from 'vitest';
import type { Caller } from './caller.js';
import { contentOf } from './manifests.js';
import type { ScriptedAgent } from './scripted-agent.js';
import { World } from './world.js';

/** Longer than every delay that the hub adds by itself, and shorter than any soak or timeout in a scenario. */
const SETTLE_MS = 10_000;

/** One person's commands. Each write is followed by a pause, in which the fleet comes to rest. */
export class Person {
  constructor(
    readonly world: World,
    readonly caller: Caller,
    readonly pauseMs = SETTLE_MS,
  ) {}

  /** The same person, going straight on to their next command. */
  get quickly(): Person {
    return new Person(this.world, this.caller, 0);
  }

  /** As one file would be applied: in order, and with no pause between the objects. */
  async apply(...objects: KubeObject[]): Promise<void> {
    for (const object of objects) await this.world.clock.finish(this.caller.apply(object));
    await this.#pause();
  }

  async delete(...objects: KubeObject[]): Promise<void> {
    for (const object of objects) await this.world.clock.finish(this.caller.delete(object));
    await this.#pause();
  }

  async patch(object: KubeObject, patch: JsonObject): Promise<void> {
    await this.world.clock.finish(this.caller.patch(object, patch));
    await this.#pause();
  }

  async replace(object: KubeObject): Promise<void> {
    await this.world.clock.finish(this.caller.replace(object));
    await this.#pause();
  }

  get(object: KubeObject): Promise<KubeObject | undefined> {
    return this.world.clock.finish(this.caller.get(object));
  }

  async status(object: KubeObject): Promise<Json | undefined> {
    return (await this.get(object))?.status;
  }

  /** `True`, or else the reason why not. */
  async condition(object: KubeObject, type = 'Ready'): Promise<Json | undefined> {
    const condition = conditionOf(await this.get(object), type);
    return condition?.status === 'True' ? 'True' : condition?.reason;
  }

  view(object: KubeObject, name: string, query?: string): Promise<Json | undefined> {
    return this.world.clock.finish(this.caller.view(object, name, query));
  }

  /** Runs `undo`, `promote` or `chown`. */
  async act(...request: Parameters<Caller['act']>): Promise<ActionResult> {
    const result = await this.world.clock.finish(this.caller.act(...request));
    await this.#pause();
    return result;
  }

  /** What `kubectl umbra why` finds in one cluster, as lines of reason and message. */
  async why(object: KubeObject, clusterName: string): Promise<string> {
    const { clusters } = (await this.view(object, 'why')) as Explanation;
    const findings = clusters.find((found) => found.cluster === clusterName)?.findings ?? [];
    return findings.map(({ reason, message }) => `${reason}: ${message}`).join('\n');
  }

  plan(...objects: KubeObject[]): Promise<PlanStatus> {
    return this.world.clock.finish(this.caller.plan(...objects));
  }

  #pause(): Promise<void> {
    return this.world.clock.advance(this.pauseMs);
  }
}

export type Scenario = {
  world: World;
  admin: Person;
  /** Has no rights until a Grant gives them some. */
  tenant: Person;
  agents: Record<string, ScriptedAgent>;
  wait: (seconds: number) => Promise<void>;
  /** The names of the clusters that have an object. */
  where: (object: KubeObject) => string[];
  /** What each cluster has of an object, by `contentOf`, in the order in which they joined. */
  contents: (object: KubeObject) => (string | undefined)[];
};

export const DEV_AND_PROD = { dev: { env: 'dev' }, prod: { env: 'prod' } };

/** Clusters named c1, c2 and so on, with the same labels. */
export const alike = (count: number, labels: Labels = {}): Record<string, Labels> =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`c${index + 1}`, labels]));

/** A hub with connected clusters, for the length of one test. The test fails if the hub logs that its own code threw. */
export async function startScenario(
  clusters: Record<string, Labels> = DEV_AND_PROD,
  replicas = 1,
  pageSizes?: PageSizes,
): Promise<Scenario> {
  const world = await World.create({ clusters, replicas, pageSizes });
  onTestFinished(async () => {
    await world.end();
    expect(world.warnings.filter((line) => /TypeError|RangeError/.test(line))).toEqual([]);
  });
  await world.clock.advance(SETTLE_MS);
  return {
    world,
    admin: new Person(world, world.caller('admin')),
    tenant: new Person(world, world.caller('tenant')),
    agents: Object.fromEntries(world.agents),
    wait: (seconds) => world.clock.advance(seconds * 1000),
    where: (object) => [...world.agents].flatMap(([name, agent]) => (agent.has(object) ? name : [])),
    contents: (object) => [...world.agents.values()].map((agent) => contentOf(agent.get(object))),
  };
}
