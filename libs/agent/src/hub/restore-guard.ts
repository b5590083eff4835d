import { digestOf, type Facts } from '@umbra/api';
import type { Logger } from 'pino';
import type { Identity } from './identity.js';

const SAVE_DELAY_MS = 2000;

/** Remembers how far the hub's store has got, so as to notice a hub that has lost its past. */
export class RestoreGuard {
  readonly #identity: Identity;
  readonly #log: Logger;
  #latest = { storeId: '', revision: 0 };
  #timer: NodeJS.Timeout | undefined;

  constructor(identity: Identity, log: Logger) {
    this.#identity = identity;
    this.#log = log;
  }

  /** It names this hub's store too, so that accepting one hub does not accept the next. */
  get hold(): Facts['hold'] {
    const { hold, 'store-id': storeId, revision } = this.#identity.remembered;
    return hold === undefined
      ? undefined
      : { reason: hold, challenge: digestOf(`${storeId} ${revision} ${this.#latest.storeId}`) };
  }

  /** A hold lasts until it is accepted, even if the hub's revisions catch up. Only the store that it knew ends one. */
  async meet(storeId: string, revision: number): Promise<void> {
    await this.flush();
    const { 'store-id': knownId, revision: seen = '0', hold, 'rolled-back': rolledBack } = this.#identity.remembered;
    this.#latest = { storeId, revision };
    let reason: string | undefined;
    if (knownId === undefined) await this.#identity.save({ 'store-id': storeId, revision: String(revision) });
    else if (knownId !== storeId) reason = 'The hub has another store than before, as after a restore';
    else if (revision < Number(seen)) reason = `The hub's store is at revision ${revision}, but was at ${seen}`;
    else reason = rolledBack;
    if (reason) this.#log.warn({ reason }, 'holding everything until an administrator runs `kubectl umbra accept`');
    if (reason !== hold)
      await this.#identity.save({ hold: reason, 'rolled-back': knownId === storeId ? reason : rolledBack });
  }

  /** Takes an administrator's acceptance of the hub, and says whether it ended a hold. */
  async accept(challenge: string | undefined): Promise<boolean> {
    if (challenge === undefined || challenge !== this.hold?.challenge) return false;
    await this.#identity.save({
      'store-id': this.#latest.storeId,
      revision: String(this.#latest.revision),
      hold: undefined,
      'rolled-back': undefined,
    });
    this.#log.info('an administrator accepted the hub');
    return true;
  }

  note(revision: number): void {
    this.#latest.revision = Math.max(this.#latest.revision, revision);
    this.#timer ??= setTimeout(() => void this.flush(), SAVE_DELAY_MS).unref();
  }

  async flush(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const { hold, revision, 'store-id': storeId } = this.#identity.remembered;
    if (hold !== undefined || storeId !== this.#latest.storeId || this.#latest.revision <= Number(revision)) return;
    await this.#identity
      .save({ revision: String(this.#latest.revision) })
      .catch((err: unknown) => this.#log.debug({ err }, 'cannot store the revision'));
  }
}
