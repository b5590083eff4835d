import { keyOf } from '@umbra/api';
import type { ObjectRecord } from '@umbra/apiserver';
import { ENTRIES, entryKey, KIND, LEDGERS, PAGED, storedKey } from '@umbra/delivery';
import { contentOf } from '../testing/manifests.js';
import type { Received, ScriptedAgent } from '../testing/scripted-agent.js';
import { mayApply, mayRemove } from './authority.js';
import { ensure } from './ensure.js';
import { wanting } from './expectation.js';
import { FAULT_MS } from './faults.js';
import { objectNamed, type Period, type Run } from './run.js';
import { TEMPLATES, type ClusterName, type TemplateName } from './steps.js';

/** An order is on its way for a moment, in which it cannot be called back. */
const IN_FLIGHT_MS = 5;
const NAMES = new Map(TEMPLATES.map((name) => [keyOf(objectNamed(name)), name]));

/** The rules that must hold however the steps fall. Each throws an error that starts with the rule. */
export class Checks {
  readonly #run: Run;
  /** How many of each agent's orders have been checked. */
  readonly #checked = new Map<string, number>();

  constructor(run: Run) {
    this.#run = run;
  }

  afterStep(): void {
    for (const [cluster, agent] of this.#agents()) {
      for (const received of agent.received.slice(this.#checked.get(cluster))) {
        const name = NAMES.get(received.order.key);
        if (this.#run.restores.some((at) => received.at <= at + IN_FLIGHT_MS)) continue;
        if (received.order.action === 'apply') this.#isInLedger(cluster, received);
        if (received.order.action === 'remove' && name) this.#isUnwanted(cluster, name, received);
        if (name) this.#isAuthorized(cluster, name, received);
      }
      this.#checked.set(cluster, agent.received.length);
      const writes = this.#run.unaccepted.get(cluster) ?? agent.writes.length;
      ensure(agent.writes.length === writes, 'agents hold until a restore is accepted', `${cluster} was written to`);
    }
    // Reading a record joins its pages, and throws if one is missing.
    for (const prefix of PAGED) this.#run.world.store.at(Infinity, prefix);
    const crashes = this.#run.world.warnings.filter((line) => /TypeError|RangeError|lost its page/.test(line));
    ensure(crashes.length === 0, 'the hub never throws', crashes.join());
  }

  /** To be called once everyone has every right. Only a tenant's loss of rights, or a restore, leaves objects behind. */
  atRest(): void {
    const { written, periods } = this.#run;
    const tenantHasOwned = periods.some((period) =>
      Object.values(period.written.subscriptions).some((found) => found?.owner === 'tenant'),
    );
    for (const [cluster, agent] of this.#agents()) {
      for (const name of TEMPLATES) {
        const object = objectNamed(name);
        const expected = wanting(written, name, cluster).length > 0 ? written.templates[name]?.value : undefined;
        const found = contentOf(agent.get(object));
        const isLeftBehind = !expected && (tenantHasOwned || this.#run.restores.length > 0) && !agent.orderFor(object);
        const isNamed =
          !expected &&
          [...agent.objects.values()].some((live) => JSON.stringify(live).includes(`Ref":{"name":"${name}"`));
        ensure(
          found === expected || isLeftBehind || (isNamed && agent.orderFor(object)?.action === 'hold'),
          'at rest, each cluster has what it should',
          `${cluster} has ${name} at ${found}, not ${expected}`,
        );
      }
    }
  }

  #agents(): [ClusterName, ScriptedAgent][] {
    return [...this.#run.world.agents] as [ClusterName, ScriptedAgent][];
  }

  #isInLedger(cluster: ClusterName, { order, revision }: Received): void {
    const { store } = this.#run.world;
    const { object } = JSON.parse(
      store.entries.get(storedKey(`${KIND.cluster}//${cluster}`))?.value ?? '',
    ) as ObjectRecord;
    const entries = store.at(revision, `${ENTRIES}/`);
    const isCovered = [...store.at(revision, `${LEDGERS}/`)].some(
      ([key, ledger]) =>
        ledger.includes(object.metadata.uid ?? '') && entries.has(entryKey(key.slice(LEDGERS.length + 1), order.key)),
    );
    ensure(isCovered, 'nothing is sent without its ledger entry', `${order.key} went to ${cluster}`);
  }

  #isUnwanted(cluster: ClusterName, name: TemplateName, { at }: Received): void {
    const isUnwanted = this.#periodsAt(at, IN_FLIGHT_MS).some(
      ({ written }) => wanting(written, name, cluster).length === 0,
    );
    ensure(isUnwanted, 'nothing still wanted is ordered removed', `${name} was, in ${cluster}`);
  }

  #isAuthorized(cluster: ClusterName, name: TemplateName, { order, at, had }: Received): void {
    if (order.action === 'hold' || (order.action === 'remove' && !had)) return;
    const periods = this.#run.periods.filter(({ from }) => from <= at);
    const lately = this.#periodsAt(at, this.#run.world.store.shared ? FAULT_MS + IN_FLIGHT_MS : IN_FLIGHT_MS);
    const isAuthorized =
      order.action === 'apply'
        ? mayApply({ periods, lately }, cluster, name, contentOf(order.object))
        : mayRemove(periods, cluster, name, contentOf(had));
    ensure(
      isAuthorized,
      'no cluster is changed without authority',
      `${cluster} was ordered to ${order.action} ${name}`,
    );
  }

  #periodsAt(at: number, earlierMs: number): Period[] {
    return this.#run.periods.filter(({ from, to }) => from <= at && to >= at - earlierMs);
  }
}
