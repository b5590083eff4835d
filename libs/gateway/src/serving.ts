import { X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import type { Server } from 'node:https';
import { createSecureContext } from 'node:tls';
import { REPLICA_SUBJECT, type Authority, type KeyPairPem } from '@umbra/access';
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

type Certificates = {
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
    ...(files ? await readOwn(files) : { serving: await server([...hosts, PEER_HOST]), trust: authority.cert }),
    peerServer: await server([PEER_HOST]),
    peerClient: await authority.issue({ subject: REPLICA_SUBJECT, lifetimeMs }),
    renewAt: Date.now() + lifetimeMs / 2,
  };
}

/** The certificates that the hub shows. It renews its own, and rereads an operator's, with no restart. */
export class Serving {
  #current: Certificates;

  private constructor(
    readonly authority: Authority,
    readonly options: ServingOptions,
    first: Certificates,
  ) {
    this.#current = first;
  }

  static async load(authority: Authority, options: ServingOptions): Promise<Serving> {
    return new Serving(authority, options, await issue(authority, options));
  }

  /** The authority by which clients verify the hub. */
  get trust(): string {
    return this.#current.trust;
  }

  /** When each certificate ends, in epoch milliseconds. */
  get expiries(): { ca: number; serving: number } {
    const endOf = (pem: string): number => Date.parse(new X509Certificate(pem).validTo);
    return { ca: endOf(this.authority.cert), serving: endOf(this.#current.serving.cert) };
  }

  get tls(): KeyPairPem & { ca: string } {
    return { ...this.#current.serving, ca: this.authority.cert };
  }

  get peerClient(): KeyPairPem & { ca: string } {
    return { ...this.#current.peerClient, ca: this.authority.cert };
  }

  keepFresh(server: Server, log: Logger, signal: AbortSignal): void {
    const { files, lifetimeMs } = this.options;
    const install = (): void => {
      server.setSecureContext({ ...this.tls, minVersion: 'TLSv1.2' });
      // Replicas verify each other by the hub's own authority, whatever certificate users are shown.
      if (files) server.addContext(PEER_HOST, { ...this.#current.peerServer, ca: this.authority.cert });
    };
    const refresh = async (): Promise<void> => {
      const replaced = files && (await readOwn(files)).serving.cert !== this.#current.serving.cert;
      if (!replaced && Date.now() < this.#current.renewAt) return;
      this.#current = await issue(this.authority, this.options);
      install();
      log.info('renewed the serving certificate');
    };
    install();
    const timer = setInterval(
      () => void refresh().catch((err: unknown) => log.warn({ err }, 'cannot renew the serving certificate')),
      Math.min(FILE_POLL_MS, lifetimeMs / 8),
    );
    signal.addEventListener('abort', () => clearInterval(timer));
  }
}
