import { readFile } from 'node:fs/promises';
import type { Agent } from 'node:http';
import type { RequestOptions } from 'node:https';
import type { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { messageOf } from '@umbra/kube';
import { proxyUrlFor } from '@umbra/runtime';
import { CredentialPlugin } from './credential-plugin.js';
import { parseServer, pooledAgent, TRUST, type Credentials, type Endpoint, type TlsOptions } from './endpoint.js';
import { ConfigError } from './errors.js';
import { loadKubeconfig, type FullUser } from './kubeconfig-file.js';

export interface KubeconfigOptions {
  /** The default is $KUBECONFIG, then ~/.kube/config, then the service account of the pod that this runs in. */
  path?: string;
  context?: string;
  /** Honours HTTPS_PROXY and NO_PROXY as kubectl does, unless the kubeconfig has a `proxy-url`. */
  proxyFromEnvironment?: boolean;
}

/** Token files and certificates rotate on disk, and what a credential plugin gave expires. */
const CREDENTIALS_TTL_MS = 30_000;

export class KubeconfigEndpoint implements Endpoint {
  readonly server: string;
  readonly namespace: string | undefined;
  readonly #config: KubeConfig;
  readonly #plugin: CredentialPlugin | undefined;
  #cached: { credentials: Promise<Credentials>; expiresAt: number } | undefined;
  #pool: { identity: string; agent: Agent } | undefined;
  readonly #retired = new Set<Agent>();

  constructor({ path, context, proxyFromEnvironment }: KubeconfigOptions) {
    const config = loadKubeconfig(path);
    const name = context ?? config.currentContext;
    const chosen = config.getContextObject(name);
    if (!chosen) {
      const known = config.contexts.map((each) => each.name).join(', ') || 'none';
      throw new ConfigError(
        `the kubeconfig has no ${name ? `context "${name}"` : 'current context'}; it has: ${known}`,
      );
    }
    const cluster = config.getCluster(chosen.cluster);
    if (!cluster) throw new ConfigError(`the kubeconfig's context "${name}" names a cluster that it does not define`);
    config.setCurrentContext(name);
    const { plugin }: Partial<FullUser> = config.getCurrentUser() ?? {};
    this.#plugin = plugin ? new CredentialPlugin(plugin, cluster) : undefined;
    if (proxyFromEnvironment && !cluster.proxyUrl)
      config.clusters = [{ ...cluster, proxyUrl: proxyUrlFor(parseServer(cluster.server)) }];
    this.#config = config;
    this.server = cluster.server;
    this.namespace = chosen.namespace?.trim() || undefined;
  }

  credentials(): Promise<Credentials> {
    if (!this.#cached || this.#cached.expiresAt < Date.now()) {
      const credentials = this.#read().catch((cause: unknown) => {
        this.#cached = undefined;
        throw new ConfigError(`cannot get credentials for ${this.server}: ${messageOf(cause).trim()}`, { cause });
      });
      this.#cached = { credentials, expiresAt: Date.now() + CREDENTIALS_TTL_MS };
    }
    return this.#cached.credentials;
  }

  invalidate(): boolean {
    this.#cached = undefined;
    this.#plugin?.forget();
    return true;
  }

  close(): void {
    for (const agent of this.#retired) agent.destroy();
    this.#pool?.agent.destroy();
  }

  async #read(): Promise<Credentials> {
    const options: RequestOptions = {};
    await this.#config.applyToHTTPSOptions(options);
    const headers: Credentials['headers'] = {};
    for (const [name, value] of Object.entries(options.headers ?? {}))
      headers[name.toLowerCase()] = String(value).trim();
    if (options.auth) headers.authorization = `Basic ${Buffer.from(options.auth).toString('base64')}`;
    const { tokenFile, impersonateGroups }: Partial<FullUser> = this.#config.getCurrentUser() ?? {};
    if (tokenFile) headers.authorization = `Bearer ${(await readFile(tokenFile, 'utf8')).trim()}`;
    if (impersonateGroups) headers['impersonate-group'] = impersonateGroups;
    // As in kubectl, a token or password in the kubeconfig itself wins over its plugin.
    const given = headers.authorization ? undefined : await this.#plugin?.status();
    if (given?.token) headers.authorization = `Bearer ${given.token.trim()}`;
    const { ca, servername, rejectUnauthorized = true } = options;
    const { clientCertificateData: cert = options.cert, clientKeyData: key = options.key } = given ?? {};
    const tls = { ca, cert, key, rejectUnauthorized, ...(servername && { servername }) };
    if (this.#config.getCurrentCluster()?.proxyUrl)
      return { headers, connection: { ...TRUST, ...tls, agent: options.agent as Agent } };
    return { headers, connection: { agent: this.#agentFor(tls) } };
  }

  /** Connections are kept until the certificates change. Even then, requests under way are left to finish. */
  #agentFor(tls: TlsOptions): Agent {
    const identity = JSON.stringify([tls.ca, tls.cert]);
    if (this.#pool?.identity === identity) return this.#pool.agent;
    if (this.#pool) this.#retired.add(this.#pool.agent);
    for (const agent of this.#retired) {
      if (Object.keys(agent.sockets).length > 0) continue;
      agent.destroy();
      this.#retired.delete(agent);
    }
    this.#pool = { identity, agent: pooledAgent(this.server, tls) };
    return this.#pool.agent;
  }
}
