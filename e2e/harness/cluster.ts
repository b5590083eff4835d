import { cpSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@umbra/client';
import { writeCertificates } from './certificates.js';
import { commandLine, writeKubeconfig, type CommandLine } from './command-line.js';
import { apiServer, AUDIT_LOG, controllerManager, etcd } from './control-plane.js';
import type { Daemon } from './daemon.js';
import type { Image } from './image.js';
import { temporaryFolder } from './leftovers.js';
import { Node } from './node.js';
import { freePort } from './ports.js';
import { allFinished, Teardown } from './teardown.js';

export interface ClusterOptions {
  /** Adds a node that runs real pods. Guard such tests with `canRunPods`. */
  nodes?: boolean;
  auditLog?: boolean;
  /** False leaves out kube-controller-manager, for tests that need only an API server. */
  controllers?: boolean;
  apiServerFlags?: string[];
}

export interface AuditEvent {
  stage: string;
  verb: string;
  requestURI: string;
  userAgent?: string;
  user: { username: string; groups?: string[] };
  impersonatedUser?: { username: string; groups?: string[] };
  objectRef?: { resource: string; subresource?: string; namespace?: string; name?: string };
  responseStatus?: { code: number };
}

export interface Cluster extends CommandLine {
  /** Holds its data, certificates and logs. */
  folder: string;
  server: string;
  caFile: string;
  /** The path of an administrator's kubeconfig. */
  kubeconfig: string;
  client: Client;
  /** To kill, restart, pause and resume. */
  apiServer: Daemon;
  etcd: Daemon;
  /** Takes a snapshot of etcd's files. What it gives puts them back, with etcd and the API server stopped meanwhile. */
  snapshotEtcd(): () => Promise<void>;
  /** Needs `auditLog`. */
  auditEvents(): AuditEvent[];
  /** Takes an image to pack, or the path of an archive. Needs `nodes`. */
  loadImage(image: Image | string): Promise<void>;
  /** Runs `action` first when the cluster stops. */
  beforeStop(action: () => unknown): void;
  stop(): Promise<void>;
}

/** A real, throw-away Kubernetes cluster on loopback. Without `nodes` it needs no root. */
export function startCluster(options: ClusterOptions = {}): Promise<Cluster> {
  const { nodes = false, auditLog = false, controllers = true, apiServerFlags: flags = [] } = options;
  return Teardown.onFailure(async (teardown) => {
    const { path: folder, remove } = temporaryFolder('cluster');
    teardown.add(remove);
    await writeCertificates(folder, {
      server: 'CN=server',
      admin: 'CN=admin, O=system:masters',
      accounts: 'CN=accounts',
    });
    const server = `https://127.0.0.1:${await freePort()}`;
    const caFile = join(folder, 'ca.crt');
    const user = { 'client-certificate': join(folder, 'admin.crt'), 'client-key': join(folder, 'admin.key') };
    const kubeconfig = writeKubeconfig(join(folder, 'kubeconfig'), { server, caFile, user });
    const client = Client.fromKubeconfig({ path: kubeconfig });
    teardown.add(() => client.close());

    const site = { folder, client };
    const start = async (daemon: Daemon): Promise<Daemon> => {
      teardown.add(() => daemon.kill());
      await daemon.start();
      return daemon;
    };
    const node = nodes ? new Node(site) : undefined;
    teardown.add(() => node?.stop());
    const etcdUrl = `http://127.0.0.1:${await freePort()}`;
    const database = await start(await etcd(site, etcdUrl));
    const api = await apiServer(site, { etcdUrl, auditLog, flags });
    await allFinished([start(api), node?.startRuntime()]);
    await allFinished([controllers ? controllerManager(site).then(start) : undefined, node?.join()]);

    return {
      ...commandLine(kubeconfig, folder),
      folder,
      server,
      caFile,
      kubeconfig,
      client,
      apiServer: api,
      etcd: database,
      snapshotEtcd: () => snapshotEtcd(join(folder, 'etcd'), database, api),
      auditEvents: () => readAuditLog(join(folder, AUDIT_LOG)),
      loadImage: (image) =>
        node?.loadImage(image) ?? Promise.reject(new Error('this cluster was started with no nodes')),
      beforeStop: (action) => teardown.add(action),
      stop: () => teardown.run(),
    };
  });
}

function snapshotEtcd(data: string, database: Daemon, api: Daemon): () => Promise<void> {
  const snapshot = mkdtempSync(`${data}-snapshot-`);
  database.pause();
  cpSync(data, snapshot, { recursive: true });
  database.resume();
  return async () => {
    await api.kill();
    await database.kill();
    rmSync(data, { recursive: true });
    cpSync(snapshot, data, { recursive: true });
    await database.start();
    await api.start();
  };
}

function readAuditLog(file: string): AuditEvent[] {
  // The last piece is empty, or a line that is still being written.
  const lines = readFileSync(file, 'utf8').split('\n').slice(0, -1);
  return lines.map((line) => JSON.parse(line) as AuditEvent);
}
