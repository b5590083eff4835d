import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Client } from '@umbra/client';
import { builtProgram, commandLine, writeKubeconfig, type CommandLine } from './command-line.js';
import { Daemon } from './daemon.js';
import { temporaryFolder } from './leftovers.js';
import { freePort } from './ports.js';
import { startProgram, type Program } from './program.js';
import { answersReady } from './readiness.js';
import type { Release } from './releases.js';
import { Teardown } from './teardown.js';

export interface HubOptions {
  store?: string;
  /** One that is given is left in place when the hub stops. */
  dataDir?: string;
  /** To stand in for an earlier hub, whose agents dial this port. */
  port?: number;
  flags?: string[];
  env?: NodeJS.ProcessEnv;
  /** Runs the hub and the plugin of this release, instead of this checkout's. */
  release?: Release;
}

/** Somebody's way in to the hub. */
export interface Access extends CommandLine {
  /** A path. */
  kubeconfig: string;
  client: Client;
}

/** As `Access`, it is the administrator's. */
export interface Hub extends Program, Access {
  url: string;
  port: number;
  dataDir: string;
  caFile: string;
  /** The way in for the bearer of a token. */
  withToken(token: string): Access;
}

/** The built hub, as a process of its own on loopback. */
export function startHub(options: HubOptions = {}): Promise<Hub> {
  const { store, flags = [], env, release } = options;
  return Teardown.onFailure(async (teardown) => {
    const { path: folder, remove } = temporaryFolder('hub');
    teardown.add(remove);
    const dataDir = resolve(options.dataDir ?? join(folder, 'data'));
    const port = options.port ?? (await freePort());
    const url = `https://127.0.0.1:${port}`;
    const caFile = join(dataDir, 'ca.crt');
    const kubeconfig = join(dataDir, 'admin.kubeconfig');

    const args = [builtProgram('umbra-hub', release), '--data-dir', dataDir, '--listen', `127.0.0.1:${port}`];
    args.push(...(store ? ['--store', store] : []), ...flags);
    const ready = (): Promise<boolean> => {
      const probe = Client.fromServer({ server: url, ca: readFileSync(caFile) });
      return answersReady(probe).finally(() => probe.close());
    };
    const program = await startProgram(
      new Daemon({ name: 'hub', program: process.execPath, args, folder, env, ready }),
      teardown,
    );

    let users = 0;
    const accessBy = (path: string): Access => {
      const client = Client.fromKubeconfig({ path });
      teardown.add(() => client.close());
      return { ...commandLine(path, folder, release), kubeconfig: path, client };
    };
    const withToken = (token: string): Access =>
      accessBy(writeKubeconfig(join(folder, `user-${++users}.kubeconfig`), { server: url, caFile, user: { token } }));
    return Object.assign(program, accessBy(kubeconfig), { url, port, dataDir, caFile, withToken });
  });
}
