import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { isIPv4, isIPv6 } from 'node:net';
import { hostname, networkInterfaces } from 'node:os';
import { join, resolve } from 'node:path';
import { AuditLog } from '@umbra/access';
import { messageOf } from '@umbra/kube';
import { createLog, listenError, SetupError, stopSignal } from '@umbra/runtime';
import { openHubStore } from '@umbra/store';
import type { Logger } from 'pino';
import { prepareDirectory, storeLocation, writeCredentials } from './data-directory.js';
import type { ServeFlags } from './flags.js';
import { endStartUp } from './heap.js';
import { startHub, type HubOptions } from './hub.js';
import { favourMainThread } from './threads.js';

const isWildcard = (host: string): boolean => ['', '0.0.0.0', '::'].includes(host);
const urlOf = (host: string, port: number): string => `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;

/** Where others can reach a hub that listens on a wildcard, IPv4 first. A link-local address cannot stand in a URL. */
function ownAddresses(wildcard: string): string[] {
  const addresses = Object.values(networkInterfaces()).flatMap((found = []) =>
    found.filter(({ internal, scopeid }) => !internal && !scopeid).map(({ address }) => address),
  );
  return [...addresses.filter(isIPv4), ...(wildcard === '0.0.0.0' ? [] : addresses.filter(isIPv6))];
}

function servingOptions({
  listen,
  consoleListen,
  publicUrl,
  tlsSan,
  tlsCertFile: cert,
  tlsKeyFile: key,
  tlsCaFile: ca,
  servingCertLifetime,
}: ServeFlags): HubOptions['serving'] {
  if ((cert ?? key ?? ca) && !(cert && key && ca))
    throw new SetupError('give all of --tls-cert-file, --tls-key-file and --tls-ca-file, or none');
  const listening = [listen, consoleListen ?? listen].flatMap(({ host }) =>
    isWildcard(host) ? [hostname(), ...ownAddresses(host)] : [host],
  );
  const named = publicUrl ? [new URL(publicUrl).hostname.replace(/^\[|\]$/g, '')] : [];
  const hosts = [...new Set(['localhost', '127.0.0.1', '::1', ...listening, ...named, ...tlsSan])];
  return { hosts, lifetimeMs: servingCertLifetime, files: cert && key && ca ? { cert, key, ca } : undefined };
}

function oidcOptions(flags: ServeFlags): HubOptions['oidc'] {
  const { oidcIssuerUrl: issuerUrl, oidcClientId: clientId, oidcCaFile } = flags;
  if (!issuerUrl && !clientId) return undefined;
  if (!issuerUrl || !clientId) throw new SetupError('give both --oidc-issuer-url and --oidc-client-id, or neither');
  const claims = {
    usernameClaim: flags.oidcUsernameClaim,
    usernamePrefix: flags.oidcUsernamePrefix,
    groupsClaim: flags.oidcGroupsClaim,
    groupsPrefix: flags.oidcGroupsPrefix,
  };
  try {
    return { issuerUrl, clientId, ...claims, ca: oidcCaFile && readFileSync(oidcCaFile, 'utf8') };
  } catch (error) {
    throw new SetupError(`cannot read --oidc-ca-file: ${messageOf(error)}`);
  }
}

function openAuditLog({ auditLog, dataDir }: ServeFlags, log: Logger): AuditLog {
  try {
    return new AuditLog(auditLog ?? join(dataDir, 'audit.log'), (err) =>
      log.error({ err }, 'cannot write the audit log'),
    );
  } catch (error) {
    throw new SetupError(`cannot open the audit log (${messageOf(error)}); choose another with --audit-log`);
  }
}

export async function serve(flags: ServeFlags): Promise<void> {
  const { dataDir, listen } = flags;
  const stop = stopSignal();
  const log = createLog(flags.logLevel);
  const [serving, oidc] = [servingOptions(flags), oidcOptions(flags)];
  await prepareDirectory(dataDir);
  const audit = openAuditLog(flags, log);
  // What it has to say waits until the hub is up, so that a start that fails prints one line.
  const notices: Parameters<Logger['info']>[] = [];
  endStartUp();
  favourMainThread();
  const store = await openHubStore({
    ...storeLocation(flags),
    createKey: flags.encryptionKeyFile === undefined,
    log: { info: (fields, message) => void notices.push([fields, message]) },
  });
  try {
    const hub = await startHub({
      ...flags,
      store,
      log,
      audit,
      serving,
      oidc,
      console: flags.consoleListen && {
        listen: flags.consoleListen,
        clientSecret: flags.oidcClientSecret,
        scopes: flags.oidcScopes,
      },
      agentCertLifetimeMs: flags.agentCertLifetime,
      keepAliveMs: flags.keepAlive,
      urls: (port) => ({
        publicUrl:
          flags.publicUrl?.replace(/\/$/, '') ?? urlOf(isWildcard(listen.host) ? '127.0.0.1' : listen.host, port),
        peerUrl:
          flags.peerUrl ??
          urlOf(isWildcard(listen.host) ? (ownAddresses(listen.host)[0] ?? '127.0.0.1') : listen.host, port),
      }),
      onCertificates: (current) => writeCredentials(dataDir, current),
    }).catch((error: unknown) => {
      throw listenError(error, listen);
    });
    for (const notice of notices) log.info(...notice);
    if (hub.consolePort) log.info({ port: hub.consolePort }, 'serving the console');
    log.info({ url: hub.url, kubeconfig: resolve(dataDir, 'admin.kubeconfig') }, 'the hub is ready');
    if (!stop.aborted) await once(stop, 'abort');
    log.info('stopping');
    await hub.stop();
  } finally {
    await store.close();
  }
}
