import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cniFolder, whyNoPods } from './abilities.js';
import { CLUSTERS_MINOR } from './catalogue.js';
import { flagsOf, scheduler, type Site } from './control-plane.js';
import { Daemon } from './daemon.js';
import { BUSYBOX_IMAGE, busyboxImage, packImage, type Image } from './image.js';
import { freePort } from './ports.js';
import { conditionOf } from './readiness.js';
import { run, type RunResult } from './run.js';
import { allFinished } from './teardown.js';
import { tool } from './tools.js';

/** The API server dials a kubelet by its node's name. */
const NODE = { apiVersion: 'v1', kind: 'Node', name: 'localhost' };
/** sandbox.sh gives this address to a device. */
const NODE_IP = '10.200.0.1';

/** A scheduler, a kubelet and containerd, which together run real pods. There is no DNS or kube-proxy. */
export class Node {
  readonly #site: Site;
  readonly #socket: string;
  #containerd: Daemon | undefined;
  #components: Daemon[] = [];

  constructor(site: Site) {
    const obstacle = whyNoPods();
    if (obstacle) throw new Error(`cannot run pods: ${obstacle}`);
    this.#site = site;
    this.#socket = join(site.folder, 'containerd.sock');
  }

  /** Needs no API server, so it can overlap with starting one. */
  async startRuntime(): Promise<void> {
    const { folder } = this.#site;
    this.#configureRuntime();
    const args = ['--config', 'containerd.toml'];
    this.#containerd = new Daemon({
      name: 'containerd',
      program: 'containerd',
      args,
      folder,
      ready: () => this.#ctr('version'),
    });
    await this.#containerd.start();
    await this.loadImage(await busyboxImage(join(folder, 'busybox')));
  }

  async join(): Promise<void> {
    this.#components = [await scheduler(this.#site), await this.#kubelet()];
    await allFinished(this.#components.map((daemon) => daemon.start()));
  }

  async loadImage(image: Image | string): Promise<void> {
    if (typeof image === 'string') {
      await this.#ctr('images', 'import', image);
      return;
    }
    const archive = join(this.#site.folder, `${encodeURIComponent(image.name)}.tar`);
    await packImage(image, archive);
    await this.loadImage(archive).finally(() => rmSync(archive));
  }

  /** Pods outlive their kubelet and containerd, and their mounts would keep the folder from being removed. */
  async stop(): Promise<void> {
    await Promise.all(this.#components.map((daemon) => daemon.kill()));
    const tasks = await this.#ctr('tasks', 'list', '--quiet').then(
      ({ stdout }) => stdout.match(/\S+/g) ?? [],
      () => [],
    );
    // A task that ends by itself meanwhile is reported as an error.
    if (tasks.length > 0) await this.#ctr('tasks', 'delete', '--force', ...tasks).catch(() => undefined);
    await this.#containerd?.kill();
    const mounts = readFileSync('/proc/self/mounts', 'utf8')
      .split('\n')
      .map((line) => line.split(' ')[1] ?? '');
    const ours = mounts.filter((mount) => mount.startsWith(`${this.#site.folder}/`)).reverse();
    if (ours.length > 0) await run('umount', ['--lazy', ...ours], { check: false });
  }

  #ctr(...args: string[]): Promise<RunResult> {
    return run('ctr', ['--address', this.#socket, '--namespace', 'k8s.io', ...args]);
  }

  #configureRuntime(): void {
    const { folder } = this.#site;
    // The route is to the addresses of Services, which a test may serve.
    const ipam = {
      type: 'host-local',
      dataDir: join(folder, 'addresses'),
      subnet: claimSubnet(),
      routes: [{ dst: '10.96.0.0/16' }],
    };
    mkdirSync(join(folder, 'cni'));
    writeFileSync(
      join(folder, 'cni/pods.conflist'),
      JSON.stringify({ cniVersion: '0.4.0', name: 'pods', plugins: [{ type: 'ptp', ipam }] }),
    );
    const settings = [
      'version = 2',
      `root = "${folder}/containerd"`,
      `state = "${folder}/containerd-state"`,
      'disabled_plugins = ["io.containerd.internal.v1.opt"]',
      `grpc = { address = "${this.#socket}" }`,
      '[plugins."io.containerd.grpc.v1.cri"]',
      `sandbox_image = "${BUSYBOX_IMAGE}"`,
      `cni = { bin_dir = "${cniFolder()}", conf_dir = "${folder}/cni" }`,
      // The tests may themselves be in a container, which grants neither.
      'disable_cgroup = true',
      'restrict_oom_score_adj = true',
    ];
    writeFileSync(join(folder, 'containerd.toml'), `${settings.join('\n')}\n`);
  }

  async #kubelet(): Promise<Daemon> {
    const { folder, client } = this.#site;
    const config = {
      apiVersion: 'kubelet.config.k8s.io/v1beta1',
      kind: 'KubeletConfiguration',
      address: '127.0.0.1',
      port: await freePort(),
      healthzPort: 0,
      tlsCertFile: join(folder, 'server.crt'),
      tlsPrivateKeyFile: join(folder, 'server.key'),
      authentication: { x509: { clientCAFile: join(folder, 'ca.crt') } },
      containerRuntimeEndpoint: `unix://${this.#socket}`,
      podLogsDir: join(folder, 'pod-logs'),
      volumePluginDir: join(folder, 'volume-plugins'),
      // The machine is not the kubelet's own, so it must neither manage it nor take its state to heart.
      featureGates: CLUSTERS_MINOR < 22 ? {} : { KubeletInUserNamespace: true },
      cgroupsPerQOS: false,
      enforceNodeAllocatable: [],
      failSwapOn: false,
      makeIPTablesUtilChains: false,
      resolvConf: '',
      imageGCHighThresholdPercent: 100,
      evictionHard: { 'memory.available': '1Mi' },
    };
    writeFileSync(join(folder, 'kubelet.json'), JSON.stringify(config));
    const args = flagsOf({
      config: 'kubelet.json',
      kubeconfig: 'kubeconfig',
      'root-dir': join(folder, 'kubelet'),
      'cert-dir': join(folder, 'kubelet-certificates'),
      'hostname-override': NODE.name,
      'node-ip': NODE_IP,
      // Before 1.27 the runtime could be named only by flags.
      ...(CLUSTERS_MINOR < 27 && {
        'container-runtime': 'remote',
        'container-runtime-endpoint': `unix://${this.#socket}`,
      }),
    });
    const ready = async (): Promise<boolean> => conditionOf(await client.get(NODE), 'Ready')?.status === 'True';
    return new Daemon({ name: 'kubelet', program: await tool('kubelet'), args, folder, ready });
  }
}

/** All nodes in a sandbox share its routing table, so each needs pod addresses of its own. */
function claimSubnet(): string {
  const claims = join(process.env.UMBRA_E2E_SANDBOX ?? '', 'subnets');
  mkdirSync(claims, { recursive: true });
  for (let index = readdirSync(claims).length; ; index++) {
    // This gives the folder's path only to whoever made it.
    if (mkdirSync(join(claims, String(index)), { recursive: true }))
      return `10.${240 + (index >> 8)}.${index & 255}.0/24`;
  }
}
