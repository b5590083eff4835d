import { randomBytes } from 'node:crypto';
import type { SessionInfo } from '@umbra/api';
import type { Client } from '@umbra/client';
import { unauthorized } from '@umbra/kube';
import type { Backend } from './backend.js';

const LINK_LIFETIME_MS = 10 * 60_000;

const newSecret = (): string => randomBytes(32).toString('base64url');

/** Lets whoever first opens a link act through one client, until this process ends. */
export class OneTimeLinks implements Backend {
  readonly method = 'link';
  readonly #client: Client;
  readonly #sessions = new Set<string>();
  #link: { code: string; expiresAt: number } | undefined;

  constructor(
    client: Client,
    readonly info: SessionInfo,
  ) {
    this.#client = client;
  }

  /** It replaces any link that is unused. The code is in the fragment, which a browser sends to nobody. */
  issue(origin: string): string {
    this.#link = { code: newSecret(), expiresAt: Date.now() + LINK_LIFETIME_MS };
    return `${origin}/#code=${this.#link.code}`;
  }

  redeem(offered: string): string {
    if (offered !== this.#link?.code || Date.now() >= this.#link.expiresAt)
      throw unauthorized('this link has been used, or has expired');
    this.#link = undefined;
    const credential = newSecret();
    this.#sessions.add(credential);
    return credential;
  }

  clientFor(credential: string): Client {
    if (!this.#sessions.has(credential)) throw unauthorized('the session has ended');
    return this.#client;
  }

  forget(credential: string): void {
    this.#sessions.delete(credential);
  }
}
