import { createHash, randomBytes, X509Certificate } from 'node:crypto';
import { ANNOTATION, caHashOf, digestOf } from '@umbra/api';
import { Client } from '@umbra/client';
import { messageOf, StatusError } from '@umbra/kube';
import { SetupError, sleep } from '@umbra/runtime';
import type { Logger } from 'pino';
import { mayPass } from '../errors.js';
import { requestCertificate } from './certificate.js';
import type { Identity } from './identity.js';
import { certificatesIn, describeUnreachable, fetchPinnedAuthority, proxyFor, type Route } from './route.js';

export type EnrolmentOptions = { hubUrl: string; ca?: string; caHash?: string; token?: string; name: string };

/** How long a first contact keeps trying, which is enough for a hub to restart. */
const PATIENCE_MS = 5000;
const RETRY_MS = 500;

/** Gets and renews the certificate by which the hub knows this cluster. */
export class Enrolment {
  constructor(
    readonly options: EnrolmentOptions,
    readonly agent: { identity: Identity; clusterId: string; log: Logger; signal: AbortSignal },
  ) {}

  async findRoute(): Promise<Route> {
    const { hubUrl: url } = this.options;
    const agent = proxyFor(url);
    const configuredCa = await this.#configuredCa(agent);
    const { 'rotated-ca.crt': rotated, 'rotated-from': from } = this.agent.identity.remembered;
    // Whoever gives the agent another CA or a new token knows better, as after the restore of a backup with an older CA.
    const isRotated = rotated !== undefined && from === digestOf(configuredCa) && !this.hasFreshToken;
    return { url, agent, configuredCa, ca: isRotated ? rotated : configuredCa };
  }

  /** Trusts only these certificates from now on. They come from a hub that was verified by those trusted so far. */
  async followRotation(route: Route, trust: string | undefined): Promise<void> {
    const { identity, log } = this.agent;
    // A hub that the configured CA verifies, and that knows of no rotation, has been restored to before one.
    if (trust === undefined && route.ca !== route.configuredCa) return;
    if (trust !== undefined && certificatesIn(trust).length === 0) return;
    route.ca = trust ?? route.ca;
    const from = trust === undefined ? undefined : digestOf(route.configuredCa);
    if (trust === identity.remembered['rotated-ca.crt'] && from === identity.remembered['rotated-from']) return;
    await identity.save({ 'rotated-ca.crt': trust, 'rotated-from': from }).then(
      () => log.info("took up the hub's CA"),
      (error: unknown) => log.warn({ reason: messageOf(error) }, "cannot store the hub's CA"),
    );
  }

  async #configuredCa(agent: Route['agent']): Promise<string> {
    const { hubUrl: url, ca, caHash } = this.options;
    const known = this.agent.identity.remembered['ca.crt'];
    if (ca) return ca;
    if (known && (caHash ?? caHashOf(known)) === caHashOf(known)) return known;
    if (!caHash) throw new SetupError('give --ca-file or --ca-hash, as `kubectl umbra token create --join` prints it');
    return this.#patiently(() => fetchPinnedAuthority(url, agent, caHash));
  }

  /** A token that has been used is not tried again, or deleting a Cluster would not keep its agent out. */
  get hasFreshToken(): boolean {
    return (
      this.options.token !== undefined && digestOf(this.options.token) !== this.agent.identity.remembered['joined-with']
    );
  }

  async join(route: Route): Promise<void> {
    const { identity, clusterId, log, signal } = this.agent;
    const { token, name: cluster } = this.options;
    if (!token)
      throw new SetupError('this cluster has not joined yet; give --token, from `kubectl umbra token create --join`');
    const key = identity.remembered['tls.key'];
    const name = `join-${cluster}-${createHash('sha256')
      .update(key + token)
      .digest('hex')
      .slice(0, 10)}`;
    const annotations = { [ANNOTATION.joinName]: cluster, [ANNOTATION.joinId]: clusterId };
    const onPending = (): void =>
      log.info({ command: `kubectl certificate approve ${name}` }, 'waiting for an administrator to approve the join');
    const hub = Client.fromServer({ server: route.url, ca: route.ca, agent: route.agent, token });
    const certificate = await this.#patiently(() =>
      requestCertificate(hub, { name, key, annotations, onPending, signal }),
    ).finally(() => hub.close());
    await identity.save({
      'tls.crt': certificate,
      'ca.crt': route.configuredCa,
      'issued-at': String(Date.now()),
      'joined-with': digestOf(token),
    });
    log.info({ cluster }, 'joined');
  }

  /** Renews at half of each certificate's life, until the agent stops. */
  async keepRenewing(route: Route): Promise<void> {
    const { identity, log, signal } = this.agent;
    while (!signal.aborted) {
      const { 'tls.key': key, 'tls.crt': cert = '', 'issued-at': issuedAt } = identity.remembered;
      const expiresAt = Date.parse(new X509Certificate(cert).validTo);
      const lifetime = expiresAt - Number(issuedAt ?? 0);
      let waitMs = expiresAt - lifetime / 2 - Date.now();
      if (waitMs <= 0) {
        const hub = Client.fromServer({ server: route.url, ca: route.ca, agent: route.agent, cert, key });
        try {
          const renewed = await requestCertificate(hub, {
            name: `renew-${randomBytes(10).toString('hex')}`,
            key,
            signal,
          });
          await identity.save({ 'tls.crt': renewed, 'issued-at': String(Date.now()) });
          log.info('renewed the certificate');
        } catch (error) {
          if (!signal.aborted) log.warn({ reason: messageOf(error) }, 'cannot renew the certificate');
          waitMs = Math.max(RETRY_MS, Math.min(60_000, lifetime / 20));
        } finally {
          hub.close();
        }
      }
      await sleep(waitMs, signal);
    }
  }

  async #patiently<T>(attempt: () => Promise<T>): Promise<T> {
    const { signal } = this.agent;
    for (let failedAt: number | undefined; ;) {
      const startedAt = performance.now();
      try {
        return await attempt();
      } catch (error) {
        if (error instanceof SetupError || signal.aborted) throw error;
        if (error instanceof StatusError && !mayPass(error))
          throw new SetupError(`the hub refused the join (${error.code}): ${error.message}`);
        const message =
          error instanceof StatusError
            ? `the hub cannot take a join now: ${error.message}`
            : describeUnreachable(this.options.hubUrl, error);
        // An attempt that waited long for approval was getting through until just now.
        if (failedAt === undefined || performance.now() - startedAt > 60_000) failedAt = performance.now();
        if (!mayPass(error) || performance.now() - failedAt > PATIENCE_MS) throw new SetupError(message);
        await sleep(RETRY_MS, signal);
      }
    }
  }
}
