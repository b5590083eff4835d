import { keyOf } from '@umbra/api';
import type { ObjectRecord } from '@umbra/apiserver';
import { ENTRIES, entryKey, KIND, LEDGERS, storedKey } from '@umbra/delivery';
import { contentOf } from '../testing/manifests.js';
import type { Received, ScriptedAgent } from '../testing/scripted-agent.js';
import { wanting } from './expectation.js';
import { objectNamed, type Run } from './run.js';
import type { ClusterName, TemplateName } from './steps.js';

/** An order is on its way for a moment, in which it cannot be called back. */
const IN_FLIGHT_MS = 5;
const TEMPLATES: TemplateName[] = ['a', 'b', 'web', 'api'];
const NAMES = new Map(TEMPLATES.map((name) => [keyOf(objectNamed(name)), name]));

function ensure(holds: unknown, rule: string, detail: string): void {
  if (!holds) throw new Error(`${rule}: ${detail}`);
}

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
        if (received.order.action === 'apply') this.#isInLedger(cluster, received);
        if (received.order.action === 'remove' && name) this.#isUnwanted(cluster, name, received);
      }
      this.#checked.set(cluster, agent.received.length);
    }
    const crashes = this.#run.world.warnings.filter((line) => /TypeError|RangeError/.test(line));
    ensure(crashes.length === 0, 'the hub never throws', crashes.join());
  }

  /** To be called once everyone has every right. Only a tenant's loss of rights may have left objects behind. */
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
        const isLeftBehind = !expected && tenantHasOwned && !agent.orderFor(object);
        ensure(
          found === expected || isLeftBehind,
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
    const lately = this.#run.periods.filter(({ from, to }) => from <= at && to >= at - IN_FLIGHT_MS);
    const isUnwanted = lately.some(({ written }) => wanting(written, name, cluster).length === 0);
    ensure(isUnwanted, 'nothing still wanted is ordered removed', `${name} was, in ${cluster}`);
  }
}
