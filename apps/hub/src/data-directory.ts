import { X509Certificate } from 'node:crypto';
import { access, constants, mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { MASTERS, type Authority } from '@umbra/access';
import { textAt } from '@umbra/interpreter';
import { parseYaml, toYaml, valueAt, type Json } from '@umbra/kube';
import { ENCRYPTED } from '@umbra/registry';
import { SetupError } from '@umbra/runtime';
import type { Encryption } from '@umbra/store';
import type { StoreFlags } from './flags.js';

const YEAR_MS = 365 * 86_400_000;

export function storeLocation({ dataDir, store, encryptionKeyFile }: StoreFlags): Encryption & { url: string } {
  return {
    url: store ?? `sqlite:${resolve(dataDir, 'umbra.db')}`,
    encryptionKeyFile: encryptionKeyFile ?? resolve(dataDir, 'encryption.key'),
    encrypted: ENCRYPTED,
  };
}

export async function prepareDirectory(dataDir: string): Promise<void> {
  try {
    await mkdir(dataDir, { recursive: true, mode: 0o700 });
    await access(dataDir, constants.R_OK | constants.W_OK | constants.X_OK);
  } catch (error) {
    throw new SetupError(
      `cannot use the data directory ${dataDir} (${(error as NodeJS.ErrnoException).code}); fix its permissions, or choose another with --data-dir`,
    );
  }
}

async function replaceFile(path: string, text: string, mode: number): Promise<void> {
  if ((await readFile(path, 'utf8').catch(() => undefined)) === text) return;
  await writeFile(`${path}.new`, text, { mode });
  await rename(`${path}.new`, path);
}

const base64 = (text: string): string => Buffer.from(text).toString('base64');

/** The credentials in an earlier kubeconfig, if they are this hub's and have at least half of their life left. */
async function lastingCredentials(path: string, authority: Authority): Promise<Json | undefined> {
  try {
    const [entry] = valueAt(parseYaml(await readFile(path, 'utf8')), ['users']) as Json[];
    const certificate = new X509Certificate(Buffer.from(textAt(entry, 'user.client-certificate-data') ?? '', 'base64'));
    const sound = authority.wouldIssue(certificate) && Date.parse(certificate.validTo) - Date.now() > YEAR_MS / 2;
    return sound ? valueAt(entry, ['user']) : undefined;
  } catch {
    return undefined;
  }
}

export async function writeCredentials(
  dataDir: string,
  { url, authority, trust }: { url: string; authority: Authority; trust: string },
): Promise<void> {
  const path = join(dataDir, 'admin.kubeconfig');
  let user = await lastingCredentials(path, authority);
  if (!user) {
    const { cert, key } = await authority.issue({
      subject: { commonName: 'admin', organizations: [MASTERS] },
      lifetimeMs: YEAR_MS,
    });
    user = { 'client-certificate-data': base64(cert), 'client-key-data': base64(key) };
  }
  const kubeconfig = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'umbra', cluster: { server: url, 'certificate-authority-data': base64(trust) } }],
    users: [{ name: 'umbra-admin', user }],
    contexts: [{ name: 'umbra', context: { cluster: 'umbra', user: 'umbra-admin' } }],
    'current-context': 'umbra',
  };
  await replaceFile(join(dataDir, 'ca.crt'), trust, 0o644);
  await replaceFile(path, toYaml(kubeconfig), 0o600);
}
