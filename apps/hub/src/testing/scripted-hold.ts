import { digestOf, type Facts } from '@umbra/api';

type Position = { storeId: string; revision: number };

/** When a scripted agent holds, by the rules of the real agent's `RestoreGuard`. It outlasts a restart of the agent. */
export class ScriptedHold {
  #trusted: Position | undefined;
  #met: Position = { storeId: '', revision: 0 };
  /** The trusted store itself was found at an older revision. Its catching up later does not end that hold. */
  #wentBack = false;

  get current(): Facts['hold'] {
    const [trusted, met] = [this.#trusted, this.#met];
    if (!trusted || (trusted.storeId === met.storeId && !this.#wentBack)) return undefined;
    return {
      reason: trusted.storeId === met.storeId ? "The hub's store is at an older revision" : 'The hub has another store',
      challenge: digestOf(`${trusted.storeId} ${trusted.revision} ${met.storeId}`),
    };
  }

  meet(storeId: string, revision: number): void {
    this.#met = { storeId, revision };
    this.#trusted ??= this.#met;
    this.#wentBack ||= storeId === this.#trusted.storeId && revision < this.#trusted.revision;
  }

  /** Orders have come that were decided at this revision. */
  note(revision: number): void {
    this.#met = { ...this.#met, revision: Math.max(this.#met.revision, revision) };
    if (!this.current) this.#trusted = this.#met;
  }

  /** Says whether that ended a hold. */
  accept(challenge: string | undefined): boolean {
    if (challenge === undefined || challenge !== this.current?.challenge) return false;
    this.#trusted = this.#met;
    this.#wentBack = false;
    return true;
  }
}
