import { conflict, hasCode, type KubeObject } from '@umbra/kube';
import type { Caller } from '../testing/caller.js';
import {
  cluster,
  configMap,
  deployment,
  grant,
  labelled,
  subscription,
  toClusters,
  withLabels,
} from '../testing/manifests.js';
import type { World } from '../testing/world.js';
import { afterCommand, AT_FIRST, isDeployment, type Written } from './expectation.js';
import { FAULT_MS, mend, strike } from './faults.js';
import {
  SUBSCRIPTIONS,
  type Command,
  type Edit,
  type Step,
  type Subscribe,
  type TemplateName,
  type Who,
} from './steps.js';

/** What had been written, from just before one command until just after the next. */
export type Period = {
  written: Written;
  from: number;
  to: number;
  /** The command that began it, and what had been written before. A store that goes back begins one with neither. */
  cause?: Command & { who: Who; before: Written };
  /** The store's revision just before it began. */
  revision: number;
};

const NOTICE_MS = 1500;
/** Long enough for an election, a new leader's patience with absent agents, and every soak. */
const REST_MS = 45_000;

export const objectNamed = (name: TemplateName): KubeObject =>
  isDeployment(name) ? deployment(name) : configMap(name);

function manifestOf({ name, released, uses }: Edit, value: string): KubeObject {
  const object = isDeployment(name)
    ? deployment(name, { image: value, uses: uses ? [configMap(uses)] : [] })
    : configMap(name, value);
  return released ? labelled(object, { released: 'yes' }) : object;
}

function subscriptionOf({ name, to, feed, soakSeconds, historyLimit }: Subscribe): KubeObject {
  return subscription(name, [feed === 'released' ? withLabels({ released: 'yes' }) : objectNamed(feed)], {
    ...toClusters(to === 'all' ? {} : { env: to }),
    revisionHistoryLimit: historyLimit,
    ...(soakSeconds !== null && {
      rollout: { waves: [{ clusterSelector: { matchLabels: { env: 'dev' } } }], soakSeconds },
    }),
  });
}

/** Plays a story's steps on a world, and keeps what the checks need to know of them. */
export class Run {
  readonly periods: Period[] = [{ written: AT_FIRST, from: 0, to: Infinity, revision: 0 }];
  /** The times at which the store went back. */
  readonly restores: number[] = [];
  /** How many writes each agent had made by then, until that restore is accepted for it. */
  readonly unaccepted = new Map<string, number>();
  /** The periods that the store still holds. */
  #kept: Period[] = [];
  #edits = 0;

  constructor(readonly world: World) {}

  get written(): Written {
    return this.periods.at(-1)?.written ?? AT_FIRST;
  }

  async play(step: Step): Promise<void> {
    if ('who' in step) await this.command(step, step.who, step.replica);
    else if (step.do === 'store goes back') await this.#goBack(step.commands);
    else if (step.do === 'accept restore') await this.#accept();
    else await strike(this.world, step, step.replica % this.world.replicaCount);
  }

  /** A command that the hub refuses changes nothing. */
  async command(command: Command, who: Who = 'admin', replica = 0): Promise<void> {
    const [from, value, { revision }] = [Date.now(), `v${++this.#edits}`, this.world.store];
    try {
      await this.world.clock.finish(this.#send(command, this.world.caller(who, replica), value));
    } catch (error) {
      if ([403, 404, 409, 503].some((code) => hasCode(error, code))) return;
      throw error;
    }
    const cause = { ...command, who, before: this.written };
    this.#kept.push(this.#begin({ written: afterCommand(this.written, command, who, value), from, cause, revision }));
  }

  /** Ends every fault and pause, and waits until nothing more happens. */
  async rest(): Promise<void> {
    const { world } = this;
    await mend(world);
    for (const name of SUBSCRIPTIONS) await this.command({ do: 'pause', name, clusters: [] });
    for (let tries = 0; this.restores.length > 0 && tries < 2; tries++) {
      await world.clock.advance(FAULT_MS);
      await this.#accept();
    }
    await world.clock.advance(REST_MS);
  }

  /** Whether a replica would answer at once. */
  isResponsive(index: number): boolean {
    const { lagsUntil, stallsUntil } = this.world.replica(index).connection;
    return Math.max(lagsUntil, stallsUntil) < Date.now();
  }

  #begin(period: Omit<Period, 'to'>): Period {
    Object.assign(this.periods.at(-1) ?? {}, { to: Date.now() });
    this.periods.push({ ...period, to: Infinity });
    return this.periods.at(-1) as Period;
  }

  /** Only a replica that has seen the lost writes can notice, so this waits for a time when all have. */
  async #goBack(commands: number): Promise<void> {
    const { world } = this;
    const [lost] = this.#kept.slice(1).slice(-commands);
    const replicas = Array.from({ length: world.replicaCount }, (_, index) => index);
    if (!lost?.cause || lost.revision === world.store.revision || !replicas.every((index) => this.isResponsive(index)))
      return;
    await world.clock.advance(0);
    this.restores.push(Date.now());
    world.store.goBackTo(lost.revision);
    this.#kept = this.#kept.slice(0, this.#kept.indexOf(lost));
    this.#begin({ written: lost.cause.before, from: Date.now(), revision: lost.revision });
    // Orders that were already on their way still arrive.
    await world.clock.advance(1);
    for (const [name, agent] of world.agents)
      if (agent.received.length > 0) this.unaccepted.set(name, agent.writes.length);
    await world.clock.advance(NOTICE_MS);
    // A command that came before the new ID would take that with it, if it were lost in turn.
    this.#kept = this.#kept.slice(0, 1);
  }

  async #accept(): Promise<void> {
    for (const name of Object.keys(await this.world.acceptRestore())) this.unaccepted.delete(name);
  }

  async #send(command: Command, caller: Caller, value: string): Promise<void> {
    switch (command.do) {
      case 'edit':
        return caller.apply(manifestOf(command, value));
      case 'delete':
        return caller.delete(objectNamed(command.name));
      case 'subscribe': {
        const wanted = subscriptionOf(command);
        // The hub takes an edit of a Subscription that is being deleted, but nothing comes of it.
        if (!this.written.subscriptions[command.name] && (await caller.get(wanted)))
          throw conflict('it is being deleted');
        return caller.apply(wanted);
      }
      case 'unsubscribe':
        return caller.delete(subscription(command.name, []));
      case 'undo':
      case 'promote':
        return void (await caller.act(subscription(command.name, []), command.do));
      case 'force':
        return void (await caller.act(subscription(command.name, []), 'promote', { force: true }));
      case 'pause':
        return caller.patch(subscription(command.name, []), { spec: { pausedClusters: command.clusters } });
      case 'relabel':
        return caller.patch(cluster(command.cluster), { metadata: { labels: { env: command.env } } });
      case 'grant':
        return command.to === 'none'
          ? caller.delete(grant('tenant', {}))
          : caller.apply(grant('tenant', command.to === 'all' ? {} : { env: command.to }));
    }
  }
}
