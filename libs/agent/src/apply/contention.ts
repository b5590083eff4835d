import { listSome, type ObjectKey } from '@umbra/api';

/** What a repair put back, and from whom. With no fields, the object had been deleted. */
export type Drift = { fields: string[]; managers: string[] };

type Fight = { repairs: number; lastAt: number; description: string };

/** So many repairs, with no calm between them, are a fight. It is over when a repair has stood for `holdsMs`. */
export const FIGHT = { repairs: 3, calmMs: 30_000, holdsMs: 5000 };

function describe({ fields, managers }: Drift): string {
  const names = managers.map((name) => JSON.stringify(name));
  const who = names.length > 0 ? listSome(names, 2) : 'something in the cluster';
  return `${who} keeps ${fields.length > 0 ? `changing ${listSome(fields, 3)}` : 'deleting it'}`;
}

/** Tells a fight with another controller from a change that was made once. Times are in milliseconds. */
export class Contention {
  readonly #fights = new Map<ObjectKey, Fight>();

  noteRepair(key: ObjectKey, drift: Drift, now: number): void {
    const repairs = (this.#recent(key, now)?.repairs ?? 0) + 1;
    this.#fights.set(key, { repairs, lastAt: now, description: describe(drift) });
  }

  /** The fight over an object, in a line, unless there is none. `intact` is whether the last repair still stands. */
  describe(key: ObjectKey, intact: boolean, now: number): string | undefined {
    const fight = this.#recent(key, now);
    const isOn = fight && fight.repairs >= FIGHT.repairs && !(intact && now - fight.lastAt >= FIGHT.holdsMs);
    return isOn ? fight.description : undefined;
  }

  forget(key: ObjectKey): void {
    this.#fights.delete(key);
  }

  #recent(key: ObjectKey, now: number): Fight | undefined {
    if (now - (this.#fights.get(key)?.lastAt ?? now) > FIGHT.calmMs) this.#fights.delete(key);
    return this.#fights.get(key);
  }
}
