import { ABILITIES, type Ability, type Facts } from '@umbra/api';
import { messageOf } from '@umbra/kube';
import type { Logger } from 'pino';

const MAX_REASON_CHARS = 500;

/** Keeps track of what the cluster does not let this agent do, so that the log and the hub can say so. */
export class Abilities {
  readonly #log: Logger;
  readonly #denied = new Map<Ability, string>();

  constructor(log: Logger) {
    this.#log = log;
  }

  get facts(): Pick<Facts, 'abilities' | 'denied'> {
    return {
      abilities: Object.keys(ABILITIES),
      denied: [...this.#denied].map(([name, reason]) => ({ name, reason })),
    };
  }

  lose(ability: Ability, error: unknown): void {
    if (this.#denied.has(ability)) return;
    const reason = messageOf(error).slice(0, MAX_REASON_CHARS);
    this.#denied.set(ability, reason);
    this.#log.warn({ ability, reason }, `carrying on without an ability: ${ABILITIES[ability]}`);
  }

  regain(ability: Ability): void {
    if (this.#denied.delete(ability)) this.#log.info({ ability }, 'an ability is back');
  }
}
