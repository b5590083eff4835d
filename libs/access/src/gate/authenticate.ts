import { X509Certificate } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import type { TLSSocket } from 'node:tls';
import { ANNOTATION, fingerprintOf, objectKey, type Token, type TokenStatus } from '@umbra/api';
import type { ObjectRecord } from '@umbra/apiserver';
import { AUTHORITY_KEY, KIND, storedKey, type DeliveryIndex } from '@umbra/delivery';
import { timestamp, unauthorized, type User } from '@umbra/kube';
import { LRUCache } from 'lru-cache';
import { AUTHENTICATED, identityOfSubject, type Identity } from '../identity.js';
import type { OidcVerifier } from '../oidc.js';
import { parseToken, secretMatches } from '../token.js';
import { Authority, type AuthorityRecord } from '../authority.js';

const JOINER_PREFIX = 'system:bootstrap:';
const AGENT_PREFIX = 'system:cluster:';

const after = (prefix: string, { name }: User): string | undefined =>
  name.startsWith(prefix) ? name.slice(prefix.length) : undefined;
export const joinTokenOf = (user: User): string | undefined => after(JOINER_PREFIX, user);
export const agentUidOf = (user: User): string | undefined => after(AGENT_PREFIX, user);

/** Finds out who is calling. */
export class Authenticator {
  readonly #index: DeliveryIndex;
  readonly #oidc: OidcVerifier | undefined;
  readonly #bySocket = new WeakMap<TLSSocket, Identity | null>();
  /** The certificate behind an identity, and the verdict on it by the CA as that last was. */
  readonly #certificates = new WeakMap<Identity, { der: Buffer; judgedBy?: Authority; isVoid?: boolean }>();
  /** Short-lived, so that a key that the provider withdraws soon stops working. */
  readonly #byToken = new LRUCache<string, Identity>({ max: 5000, ttl: 10_000 });

  constructor(index: DeliveryIndex, oidc: OidcVerifier | undefined) {
    this.#index = index;
    this.#oidc = oidc;
  }

  /** Throws a 401 that says what is wrong with the credential. */
  async identify({ socket, headers }: IncomingMessage): Promise<Identity> {
    const bearer = /^bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1];
    const identity = bearer === undefined ? this.#byCertificate(socket as TLSSocket) : await this.#byBearer(bearer);
    const lapse = this.lapseOf(identity);
    if (lapse) throw unauthorized(lapse);
    return identity;
  }

  /** The person whom a bearer token stands for. Throws a 401 for any other token. */
  async personWith(bearer: string): Promise<User> {
    const identity = await this.#byBearer(bearer);
    const lapse = identity.type === 'person' ? this.lapseOf(identity) : 'the token is only for joining';
    if (lapse) throw unauthorized(lapse);
    return identity.user;
  }

  /** Why a credential that was good no longer is. */
  lapseOf(identity: Identity): string | undefined {
    if (Date.now() >= identity.expiresAt) {
      const advice = identity.type === 'joiner' ? '; make another with `kubectl umbra token create --join`' : '';
      return `the ${'token' in identity ? 'token' : 'credential'} expired at ${timestamp(identity.expiresAt)}${advice}`;
    }
    if (this.#isVoidedByRotation(identity)) return 'the client certificate is from a CA that has been retired';
    if (identity.type === 'agent') {
      const annotations = this.#index.clusters.get(identity.clusterUid)?.record.value.object.metadata.annotations;
      return annotations?.[ANNOTATION.joinKey] === identity.joinKey
        ? undefined
        : 'the Cluster was deleted or taken over';
    }
    if (identity.type === 'replica' || !identity.token) return undefined;
    return this.#token(identity.token.name)?.object.metadata.uid === identity.token.uid
      ? undefined
      : 'the token was revoked';
  }

  /**
   * A retired CA proves nothing, since its key may have leaked. An agent is still let in if its key is the very one that
   * joined, so one that was away for a whole rotation can return.
   */
  #isVoidedByRotation(identity: Identity): boolean {
    const held = this.#certificates.get(identity);
    const record = held && this.#index.stored.get<AuthorityRecord>(AUTHORITY_KEY)?.value;
    if (!held || !record?.retired) return false;
    const authority = Authority.of(record);
    if (held.judgedBy !== authority) {
      const certificate = new X509Certificate(held.der);
      const hasJoinKey = identity.type === 'agent' && fingerprintOf(certificate.publicKey) === identity.joinKey;
      Object.assign(held, { judgedBy: authority, isVoid: !hasJoinKey && !authority.vouchesFor(certificate) });
    }
    return held.isVoid === true;
  }

  #token(name: string): ObjectRecord<Token> | undefined {
    const record = this.#index.stored.get<ObjectRecord<Token>>(storedKey(objectKey(KIND.token, '', name)))?.value;
    return record?.object.metadata.deletionTimestamp ? undefined : record;
  }

  #byCertificate(socket: TLSSocket): Identity {
    let identity = this.#bySocket.get(socket);
    if (identity === undefined) {
      const { subject, valid_to: validTo, raw } = socket.getPeerCertificate();
      const [commonName] = [subject?.CN ?? []].flat();
      identity =
        socket.authorized && commonName
          ? identityOfSubject({ commonName, organizations: [subject.O ?? []].flat() }, Date.parse(validTo))
          : null;
      this.#bySocket.set(socket, identity);
      if (identity) this.#certificates.set(identity, { der: raw });
    }
    if (identity) return identity;
    const presented = socket.getPeerX509Certificate() !== undefined;
    throw unauthorized(
      presented
        ? `the client certificate is not accepted: ${String(socket.authorizationError)}`
        : 'a client certificate or a bearer token is required',
    );
  }

  async #byBearer(bearer: string): Promise<Identity> {
    let identity = this.#byToken.get(bearer);
    if (!identity) {
      identity =
        this.#oidc && !bearer.startsWith('umbra_') ? await this.#oidc.verify(bearer) : this.#byHubToken(bearer);
      this.#byToken.set(bearer, identity);
    }
    return identity;
  }

  #byHubToken(bearer: string): Identity {
    const { name = '', secret = '' } = parseToken(bearer) ?? {};
    const record = this.#token(name);
    const hash = record?.notes?.hash;
    if (!record || typeof hash !== 'string' || !secretMatches(secret, hash))
      throw unauthorized('the token is not one of this hub, or was revoked');
    const {
      metadata,
      spec: { user },
    } = record.object;
    const credential = {
      token: { uid: metadata.uid ?? '', name },
      expiresAt: Date.parse((record.observed?.status as TokenStatus).expiresAt ?? '') || 0,
    };
    if (!user) return { type: 'joiner', user: { name: JOINER_PREFIX + name, groups: [AUTHENTICATED] }, ...credential };
    return {
      type: 'person',
      user: { name: user.name, groups: [...(user.groups ?? []), AUTHENTICATED] },
      ...credential,
    };
  }
}
