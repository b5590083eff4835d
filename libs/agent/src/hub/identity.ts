import { generateKeyPairSync } from 'node:crypto';
import { AGENT_NAMESPACE } from '@umbra/api';
import type { Client } from '@umbra/client';
import { hasCode, objectOrEmpty, type KubeObject } from '@umbra/kube';

/** What an agent keeps across restarts: one key of its Secret each. This is a stored form. */
export type Remembered = {
  /** The private key, which never leaves the cluster. */
  'tls.key': string;
  'tls.crt'?: string;
  'ca.crt'?: string;
  /** What the hub has since said to trust, and a digest of the configured CA that this replaces. */
  'rotated-ca.crt'?: string;
  'rotated-from'?: string;
  /** When the certificate was issued, in epoch milliseconds. */
  'issued-at'?: string;
  /** A digest of the token that it joined with, which is never tried again. */
  'joined-with'?: string;
  'store-id'?: string;
  /** The latest revision of that store that it has had orders from. */
  revision?: string;
  /** Why it distrusts the hub, until an administrator accepts it. */
  hold?: string;
  /** The same, kept while it meets other stores, if it is the store that it knows that went back in time. */
  'rolled-back'?: string;
  /** The Jobs that finished here and may be gone, as JSON. */
  'finished-jobs'?: string;
};

const REF = { apiVersion: 'v1', kind: 'Secret', namespace: AGENT_NAMESPACE, name: 'umbra-agent' };

function toSecret(remembered: Remembered): KubeObject {
  const pairs = Object.entries(remembered as Record<string, string | undefined>).flatMap(([key, text]) =>
    text === undefined ? [] : [[key, Buffer.from(text).toString('base64')] as const],
  );
  return {
    apiVersion: REF.apiVersion,
    kind: REF.kind,
    metadata: { name: REF.name, namespace: REF.namespace },
    data: Object.fromEntries(pairs),
  };
}

function fromSecret({ data }: KubeObject): Partial<Remembered> {
  return Object.fromEntries(
    Object.entries(objectOrEmpty(data) as Record<string, string>).map(([key, encoded]) => [
      key,
      Buffer.from(encoded, 'base64').toString(),
    ]),
  );
}

const ignoring =
  (code: number) =>
  (error: unknown): undefined => {
    if (!hasCode(error, code)) throw error;
  };

export class Identity {
  readonly #cluster: Client;
  #remembered: Remembered;
  #saving: Promise<unknown> = Promise.resolve();

  private constructor(cluster: Client, remembered: Remembered) {
    this.#cluster = cluster;
    this.#remembered = remembered;
  }

  /** The key is stored before it is first used, so an agent that dies while joining can carry on with the same token. */
  static async load(cluster: Client): Promise<Identity> {
    const secret = await cluster.get(REF).catch(ignoring(404));
    const stored = secret ? fromSecret(secret) : {};
    const key =
      stored['tls.key'] ??
      generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();
    const identity = new Identity(cluster, { ...stored, 'tls.key': key });
    if (!stored['tls.key']) await identity.save({});
    return identity;
  }

  /** Takes in what another agent stored while this one waited. A certificate that is older than its own is not taken. */
  async reload(): Promise<void> {
    const secret = await this.#cluster.get(REF).catch(ignoring(404));
    const stored = secret ? fromSecret(secret) : {};
    const { 'tls.key': key, 'tls.crt': certificate, 'issued-at': issuedAt } = this.#remembered;
    const isNewer = Number(stored['issued-at']) > Number(issuedAt);
    if (stored['tls.key'] === key || isNewer)
      this.#remembered = {
        'tls.key': key,
        ...stored,
        ...(!isNewer && { 'tls.crt': certificate, 'issued-at': issuedAt }),
      };
  }

  get remembered(): Readonly<Remembered> {
    return this.#remembered;
  }

  /** The change holds in memory at once, and resolves when it is stored. */
  save(change: Partial<Remembered>): Promise<unknown> {
    this.#remembered = { ...this.#remembered, ...change };
    const write = (): Promise<unknown> => this.#write(toSecret(this.#remembered));
    return (this.#saving = this.#saving.then(write, write));
  }

  async #write(secret: KubeObject): Promise<void> {
    const cluster = this.#cluster;
    if ((await cluster.update(secret).catch(ignoring(404))) ?? (await cluster.create(secret).catch(ignoring(404))))
      return;
    await cluster
      .create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: AGENT_NAMESPACE } })
      .catch(ignoring(409));
    await cluster.create(secret);
  }
}
