import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import { isatty } from 'node:tty';
import { parseOrUndefined } from './errors.js';
import type { ExecConfig, FullCluster } from './kubeconfig-file.js';

/** The status of an ExecCredential. */
export type ExecStatus = {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
  expirationTimestamp?: string;
};

/** What `provideClusterInfo` asks for. */
async function describeCluster(cluster: FullCluster): Promise<object> {
  return {
    server: cluster.server,
    'tls-server-name': cluster.tlsServerName,
    'insecure-skip-tls-verify': cluster.skipTLSVerify || undefined,
    'certificate-authority-data': cluster.caFile ? await readFile(cluster.caFile, 'base64') : cluster.caData,
    'proxy-url': cluster.proxyUrl,
    config: cluster.execConfig ?? null,
  };
}

/** Runs a kubeconfig's `exec` as kubectl does. The kubeconfig library gives it no terminal and no KUBERNETES_EXEC_INFO. */
export class CredentialPlugin {
  readonly #exec: ExecConfig;
  readonly #cluster: FullCluster;
  #known: ExecStatus | undefined;
  #running: Promise<ExecStatus> | undefined;

  constructor(exec: ExecConfig, cluster: FullCluster) {
    this.#exec = exec;
    this.#cluster = cluster;
  }

  /** A person may have to answer it, so it runs once at a time, and not again until its answer expires or is refused. */
  async status(): Promise<ExecStatus> {
    const hasExpired = Date.parse(this.#known?.expirationTimestamp ?? '') <= Date.now();
    if (!this.#known || hasExpired)
      this.#known = await (this.#running ??= this.#run().finally(() => (this.#running = undefined)));
    return this.#known;
  }

  forget(): void {
    this.#known = undefined;
  }

  async #run(): Promise<ExecStatus> {
    const { apiVersion, command, args, env, interactiveMode, provideClusterInfo, installHint } = this.#exec;
    const plugin = `the credential plugin ${command}`;
    const interactive = interactiveMode !== 'Never' && isatty(0);
    if (interactiveMode === 'Always' && !interactive) throw new Error(`${plugin} needs a terminal on standard input`);
    const cluster = provideClusterInfo ? await describeCluster(this.#cluster) : undefined;
    const child = spawn(command, args ?? [], {
      stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
      env: {
        ...process.env,
        ...Object.fromEntries((env ?? []).map(({ name, value }) => [name, value])),
        KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion, spec: { cluster, interactive } }),
      },
    });
    const [output] = await Promise.all([text(child.stdout), once(child, 'close')]).catch((cause: unknown) => {
      const { code } = cause as NodeJS.ErrnoException;
      if (code !== 'ENOENT') throw new Error(`cannot run ${plugin} (${code})`, { cause });
      throw new Error(`${plugin} was not found. ${installHint ?? ''}`, { cause });
    });
    if (child.exitCode !== 0)
      throw new Error(`${plugin} ended with ${child.signalCode ?? `exit code ${child.exitCode}`}`);
    const { status } = (parseOrUndefined(output) ?? {}) as { status?: ExecStatus | null };
    // The output is not repeated, as it may hold a secret.
    if (!status?.token && !(status?.clientCertificateData && status.clientKeyData))
      throw new Error(`${plugin} did not print an ExecCredential with a token, or with a certificate and its key`);
    return status;
  }
}
