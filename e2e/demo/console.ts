// The sandbox has a network of its own, and the user's browser is outside it. So the console's port is carried across,
// by a socket in a folder that both sides see.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type NetConnectOpts, type Server } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { builtProgram, temporaryFolder, type Teardown } from '../harness/index.js';

const HOST = '127.0.0.1';

const relayTo = (target: NetConnectOpts): Server =>
  createServer((near) => pipeline(near, connect(target), near, () => near.destroy()));

/** Outside the sandbox, before it starts. What it gives closes the bridge. */
export async function openBridge(): Promise<() => void> {
  const folder = temporaryFolder('bridge');
  const path = join(folder.path, 'console');
  const server = relayTo({ path }).listen(0, HOST);
  await once(server, 'listening');
  process.env.UMBRA_DEMO_BRIDGE = JSON.stringify({ path, port: (server.address() as AddressInfo).port });
  return () => {
    server.close();
    folder.remove();
  };
}

/** Runs the console in this terminal, where it prints its link. */
export async function offerConsole(kubeconfig: string, teardown: Teardown): Promise<void> {
  const { path, port = 0 } = JSON.parse(process.env.UMBRA_DEMO_BRIDGE ?? '{}') as { path?: string; port?: number };
  if (path) {
    const server = relayTo({ host: HOST, port }).listen(path);
    teardown.add(() => server.close());
    await once(server, 'listening');
  }
  const args = [
    builtProgram('kubectl-umbra'),
    'console',
    '--no-open',
    '--port',
    String(port),
    '--kubeconfig',
    kubeconfig,
  ];
  const plugin = spawn(process.execPath, args, { stdio: 'inherit' });
  teardown.add(() => plugin.kill());
}
