import { constants, X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import type { Server } from 'node:https';
import { createSecureContext } from 'node:tls';
import { REPLICA_SUBJECT, type Authority, type KeyPairPem } from '@umbra/access';
import type { WatchCache } from '@umbra/apiserver';
import { AUTHORITY_KEY } from '@umbra/delivery';
import { messageOf } from '@umbra/kube';
import type { Logger } from 'pino';
import { PEER_HOST } from './replicas/peers.js';

export type ServingOptions = {
  /** The names and addresses in the certificate that the hub makes for itself. */
  hosts: string[];
  lifetimeMs: number;
  /** An operator's own certificate, with the authority that clients should trust for it. */
  files?: { cert: string; key: string; ca: string };
};

type Upkeep = { cache: Pick<WatchCache, 'onChange'>; log: Logger; onRenewed: () => Promise<void> | void };

type Certificates = {
  authority: Authority;
  serving: KeyPairPem;
  trust: string;
  peerServer: KeyPairPem;
  peerClient: KeyPairPem;
  renewAt: number;
};

const FILE_POLL_MS = 2000;

async function readOwn({
  cert,
  key,
  ca,
}: NonNullable<ServingOptions['files']>): Promise<Pick<Certificates, 'serving' | 'trust'>> {
  try {
    const serving = { cert: await readFile(cert, 'utf8'), key: await readFile(key, 'utf8') };
    const trust = await readFile(ca, 'utf8');
    createSecureContext(serving);
    new X509Certificate(trust);
    return { serving, trust };
  } catch (error) {
    throw new Error(
      `cannot use ${cert}, ${key} and ${ca} as a PEM certificate, its key and its authority: ${messageOf(error)}`,
      { cause: error },
    );
  }
}

async function issue(authority: Authority, { hosts, lifetimeMs, files }: ServingOptions): Promise<Certificates> {
  const server = (names: string[]): Promise<KeyPairPem> =>
    authority.issue({ subject: { commonName: 'umbra-hub', organizations: [] }, hosts: names, lifetimeMs });
  return {
    ...(files ? await readOwn(files) : { serving: await server([...hosts, PEER_HOST]), trust: authority.trust }),
    authority,
    peerServer: await server([PEER_HOST]),
    peerClient: await authority.issue({ subject: REPLICA_SUBJECT, lifetimeMs }),
    renewAt: Date.now() + lifetimeMs / 2,
  };
}

/** The certificates that the hub shows. It renews its own, follows the CA and rereads an operator's, with no restart. */
export class Serving {
  #current: Certificates;
  #refreshing: Promise<unknown> = Promise.resolve();
  #onRenewed: () => Promise<void> | void = () => undefined;

  private constructor(
    readonly authority: () => Authority,
    readonly options: ServingOptions,
    first: Certificates,
  ) {
    this.#current = first;
  }

  static async load(authority: () => Authority, options: ServingOptions): Promise<Serving> {
    return new Serving(authority, options, await issue(authority(), options));
  }

  /** The authority by which clients verify the hub. */
  get trust(): string {
    return this.#current.trust;
  }

  /** When each certificate ends, in epoch milliseconds. */
  get expiries(): { ca: number; serving: number } {
    const endOf = (pem: string): number => Date.parse(new X509Certificate(pem).validTo);
    return { ca: endOf(this.#current.authority.trust), serving: endOf(this.#current.serving.cert) };
  }

  get tls(): KeyPairPem & { ca: string } {
    return { ...this.#current.serving, ca: this.#current.authority.known };
  }

  get peerClient(): KeyPairPem & { ca: string } {
    return { ...this.#current.peerClient, ca: this.#current.authority.trust };
  }

  /** Makes new certificates if any is due or the CA has changed. Calls take turns. */
  refresh(): Promise<void> {
    const run = async (): Promise<void> => {
      const { files } = this.options;
      const { serving, authority, renewAt } = this.#current;
      const replaced = files && (await readOwn(files)).serving.cert !== serving.cert;
      if (!replaced && Date.now() < renewAt && authority.trust === this.authority().trust) return;
      this.#current = await issue(this.authority(), this.options);
      await this.#onRenewed();
    };
    const turn = this.#refreshing.then(run, run);
    this.#refreshing = turn;
    return turn;
  }

  keepFresh(server: Server, { cache, log, onRenewed }: Upkeep, signal: AbortSignal): void {
    const { files, lifetimeMs } = this.options;
    const install = (): void => {
      // Neither kubectl nor an agent resumes a session, and tickets for that cost memory on every connection.
      server.setSecureContext({ ...this.tls, minVersion: 'TLSv1.2', secureOptions: constants.SSL_OP_NO_TICKET });
      // Replicas verify each other by the hub's own authority, whatever certificate users are shown.
      if (files) server.addContext(PEER_HOST, { ...this.#current.peerServer, ca: this.tls.ca });
    };
    this.#onRenewed = () => {
      install();
      log.info('renewed the serving certificate');
      return onRenewed();
    };
    install();
    const refresh = (): void =>
      void this.refresh().catch((err: unknown) => log.warn({ err }, 'cannot renew the serving certificate'));
    cache.onChange(({ key }) => key === AUTHORITY_KEY && refresh(), signal);
    const timer = setInterval(refresh, Math.min(FILE_POLL_MS, lifetimeMs / 8));
    signal.addEventListener('abort', () => clearInterval(timer));
  }
}
