import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Client } from '@umbra/client';
import { CLUSTERS_MINOR } from './catalogue.js';
import { Daemon } from './daemon.js';
import { freePort } from './ports.js';
import { answersReady } from './readiness.js';
import { tool } from './tools.js';

/** What the parts of one cluster share. The folder holds its certificates and `kubeconfig`. */
export interface Site {
  folder: string;
  client: Client;
}

export const AUDIT_LOG = 'audit.jsonl';

/** Trades memory for the processor, which is what several clusters on one machine run out of. */
const GO_RUNTIME = { GOGC: '200' };
/** For a component that has no peers and serves nothing. */
const SOLITARY = {
  kubeconfig: 'kubeconfig',
  'leader-elect': false,
  'secure-port': 0,
  // Old versions also serve plain HTTP on a fixed port, which two clusters cannot share.
  ...(CLUSTERS_MINOR < 23 && { port: 0 }),
  'kube-api-qps': 500,
  'kube-api-burst': 1000,
};

export function flagsOf(values: Record<string, string | number | boolean>): string[] {
  return Object.entries(values).map(([name, value]) => `--${name}=${value}`);
}

export async function etcd({ folder }: Site, url: string): Promise<Daemon> {
  const args = flagsOf({
    'data-dir': 'etcd',
    'listen-client-urls': url,
    'advertise-client-urls': url,
    'listen-peer-urls': `http://127.0.0.1:${await freePort()}`,
    // A lone member still waits out an election before it serves.
    'heartbeat-interval': 20,
    'election-timeout': 100,
    // An older etcd cannot be asked how far it has got, and the API server's cache waits to be told.
    'experimental-watch-progress-notify-interval': '500ms',
  });
  const ready = async (): Promise<boolean> => (await fetch(`${url}/health`)).ok;
  return new Daemon({ name: 'etcd', program: await tool('etcd'), args, folder, ready });
}

export async function apiServer(
  { folder, client }: Site,
  { etcdUrl, auditLog, flags }: { etcdUrl: string; auditLog: boolean; flags: string[] },
): Promise<Daemon> {
  const args = flagsOf({
    'etcd-servers': etcdUrl,
    'bind-address': '127.0.0.1',
    'advertise-address': '127.0.0.1',
    'secure-port': new URL(client.server).port,
    'endpoint-reconciler-type': 'none',
    'tls-cert-file': 'server.crt',
    'tls-private-key-file': 'server.key',
    'client-ca-file': 'ca.crt',
    'authorization-mode': 'RBAC',
    'service-account-issuer': 'https://localhost',
    'service-account-key-file': 'accounts.crt',
    'service-account-signing-key-file': 'accounts.key',
    'service-cluster-ip-range': '10.96.0.0/16',
    'kubelet-preferred-address-types': 'Hostname',
    'kubelet-client-certificate': 'admin.crt',
    'kubelet-client-key': 'admin.key',
    ...(CLUSTERS_MINOR < 20 && { 'insecure-port': 0 }),
    profiling: false,
  });
  if (auditLog) {
    const rules = [{ level: 'Metadata', omitStages: ['RequestReceived'] }];
    writeFileSync(
      join(folder, 'audit-policy.json'),
      JSON.stringify({ apiVersion: 'audit.k8s.io/v1', kind: 'Policy', rules }),
    );
    args.push(...flagsOf({ 'audit-policy-file': 'audit-policy.json', 'audit-log-path': AUDIT_LOG }));
  }
  return new Daemon({
    name: 'kube-apiserver',
    program: await tool('kube-apiserver'),
    args: [...args, ...flags],
    folder,
    env: GO_RUNTIME,
    ready: () => answersReady(client),
  });
}

export async function controllerManager({ folder, client }: Site): Promise<Daemon> {
  return new Daemon({
    name: 'kube-controller-manager',
    program: await tool('kube-controller-manager'),
    args: flagsOf({
      ...SOLITARY,
      'service-account-private-key-file': 'accounts.key',
      'root-ca-file': 'ca.crt',
      'flex-volume-plugin-dir': join(folder, 'volume-plugins'),
    }),
    folder,
    env: GO_RUNTIME,
    // No pod is admitted until its namespace has this.
    ready: () => client.get({ apiVersion: 'v1', kind: 'ServiceAccount', namespace: 'default', name: 'default' }),
  });
}

export async function scheduler({ folder }: Site): Promise<Daemon> {
  return new Daemon({ name: 'kube-scheduler', program: await tool('kube-scheduler'), args: flagsOf(SOLITARY), folder });
}
