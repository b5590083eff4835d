import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { tool } from './tools.js';
import type { ToolName } from './catalogue.js';
import { messageOf } from '@umbra/kube';
import { isBuilt, whyNotInHistory, type Release } from './releases.js';
import { programsOnPath } from './run.js';

/** Where distributions put the network plugins. */
export function cniFolder(): string | undefined {
  return ['/usr/lib/cni', '/usr/libexec/cni', '/opt/cni/bin'].find((folder) => existsSync(join(folder, 'ptp')));
}

/** A kubelet and its pods change mounts and network devices, so they run only inside sandbox.sh. */
export function whyNoSandbox(): string | undefined {
  if (process.env.UMBRA_E2E_SANDBOX) return undefined;
  return 'they need namespaces of their own: run `npm test` as root on Linux, with iproute2 installed';
}

export function hasContainerRuntime(): boolean {
  const hasPrograms = ['containerd', 'ctr', 'runc', 'busybox'].every((name) => programsOnPath(name).length > 0);
  return hasPrograms && cniFolder() !== undefined;
}

export function whyNoPods(): string | undefined {
  if (hasContainerRuntime()) return whyNoSandbox();
  return 'run `apt-get install containerd runc busybox-static containernetworking-plugins iproute2 iptables`, then `npm test` as root';
}

/** For `describe.runIf`. Where pods cannot run it says how to change that, and in CI it throws. */
export function canRunPods(): boolean {
  return unlessMissing('tests with real pods', whyNoPods());
}

/** As `canRunPods`, for tests that mount a file system. */
export function canMount(): boolean {
  return unlessMissing('tests that mount a file system', whyNoSandbox());
}

/** As `canRunPods`, for tests of a program that not every system can install. */
export async function canUse(name: ToolName): Promise<boolean> {
  return unlessMissing(`tests with ${name}`, await tool(name).then(() => undefined, messageOf));
}

/** As `canRunPods`, for tests of a release's programs. */
export async function canRunRelease(release: Release): Promise<boolean> {
  const unbuilt = isBuilt(release) ? undefined : 'it is not built: `npm test` builds it first, or says why it cannot';
  return unlessMissing(`tests with release ${release.version}`, (await whyNotInHistory(release)) ?? unbuilt);
}

function unlessMissing(tests: string, remedy: string | undefined): boolean {
  if (remedy === undefined) return true;
  if (process.env.CI) throw new Error(`${tests} cannot run, and CI skips nothing: ${remedy}`);
  process.stderr.write(`SKIPPING ${tests}: ${remedy}\n`);
  return false;
}

/** As `canRunPods`, for tests that serve charts from an OCI registry. */
export function canRunRegistry(): boolean {
  const isThere = programsOnPath('docker-registry').length > 0;
  return unlessMissing('tests with an OCI registry', isThere ? undefined : 'run `apt-get install docker-registry`');
}

/** As `canRunPods`, for tests of the alerts and the dashboard. conda-forge's Prometheus comes without promtool. */
export function canRunPrometheus(): boolean {
  const isThere = ['prometheus', 'promtool'].every((name) => programsOnPath(name).length > 0);
  return unlessMissing('tests with Prometheus', isThere ? undefined : 'install prometheus and promtool with apt-get');
}

export function canRunPgBouncer(): boolean {
  const isThere = programsOnPath('pgbouncer').length > 0;
  return unlessMissing(
    'tests with PgBouncer',
    isThere ? undefined : 'run `apt-get install pgbouncer`, and put /usr/sbin on PATH',
  );
}

export function canRunBrowser(): boolean {
  const isThere = programsOnPath('chromium').length > 0;
  return unlessMissing('tests in a browser', isThere ? undefined : 'run `apt-get install chromium fonts-dejavu-core`');
}
