import type { Entry } from '@umbra/store';
import type { Cached } from '../record.js';

/** A record that stays text until its value is first asked for. */
export class Unread implements Cached {
  readonly key: string;
  readonly revision: number;
  readonly size: number;
  #parse: ((key: string, text: string) => unknown) | undefined;
  #held: unknown;

  constructor({ key, value, revision }: Entry, parse: (key: string, text: string) => unknown) {
    this.key = key;
    this.revision = revision;
    this.size = value.length;
    this.#held = value;
    this.#parse = parse;
  }

  get isParsed(): boolean {
    return this.#parse === undefined;
  }

  get value(): unknown {
    if (this.#parse) this.#held = this.#parse(this.key, this.#held as string);
    this.#parse = undefined;
    return this.#held;
  }
}
