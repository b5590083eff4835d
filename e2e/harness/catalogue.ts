/** A file that a program's makers publish. */
export interface Release {
  url: string;
  /** Holds its SHA-256, alone or on a line with its name. */
  checksumUrl: string;
  /** The program's path inside it, if it is an archive. */
  member?: string;
}

export interface Tool {
  program: string;
  versionArgs: string[];
  /** What the right version prints. */
  accepts: RegExp;
  /** The conda-forge packages, with spaces between them. */
  conda: string;
  release?: Release;
}

const KUBERNETES = '1.34.3';
/** Another version for the clusters, such as 1.25.3. kubectl keeps its own, as it also talks to the hub. */
const CLUSTERS = process.env.UMBRA_E2E_KUBERNETES || undefined;
export const CLUSTERS_MINOR = Number((CLUSTERS ?? KUBERNETES).split('.')[1]);
const ETCD = '3.5.21';
const OS = process.platform;
const ARCH = process.arch === 'x64' ? 'amd64' : process.arch;

function kubernetes(program: string, part: 'client' | 'server' | 'node'): Tool {
  const chosen = part === 'client' ? undefined : CLUSTERS;
  const version = chosen ?? '1.34';
  const url = `https://dl.k8s.io/release/v${chosen ?? KUBERNETES}/bin/${OS}/${ARCH}/${program}`;
  return {
    program,
    versionArgs: part === 'client' ? ['version', '--client'] : ['--version'],
    accepts: new RegExp(`(Kubernetes|Client Version:) v${version.replaceAll('.', '\\.')}\\b`),
    conda: `kubernetes-${part}=${version}`,
    release: part === 'client' || OS === 'linux' ? { url, checksumUrl: `${url}.sha256` } : undefined,
  };
}

function helm(major: number, version: string): Tool {
  const url = `https://get.helm.sh/helm-v${version}-${OS}-${ARCH}.tar.gz`;
  return {
    program: 'helm',
    versionArgs: ['version', '--short'],
    accepts: new RegExp(`^v${major}\\.`),
    conda: `kubernetes-helm=${major}`,
    release: { url, checksumUrl: `${url}.sha256sum`, member: `${OS}-${ARCH}/helm` },
  };
}

function etcd(): Tool {
  const folder = `https://github.com/etcd-io/etcd/releases/download/v${ETCD}`;
  const name = `etcd-v${ETCD}-linux-${ARCH}`;
  const release = { url: `${folder}/${name}.tar.gz`, checksumUrl: `${folder}/SHA256SUMS`, member: `${name}/etcd` };
  return {
    program: 'etcd',
    versionArgs: ['--version'],
    accepts: /etcd Version: 3\.[4-6]\./,
    conda: 'etcd>=3.4,<3.7',
    release: OS === 'linux' ? release : undefined,
  };
}

export const TOOLS = {
  etcd: etcd(),
  'kube-apiserver': kubernetes('kube-apiserver', 'server'),
  'kube-controller-manager': kubernetes('kube-controller-manager', 'server'),
  'kube-scheduler': kubernetes('kube-scheduler', 'server'),
  kubelet: kubernetes('kubelet', 'node'),
  kubectl: kubernetes('kubectl', 'client'),
  helm: helm(4, '4.2.0'),
  helm3: helm(3, '3.19.0'),
  postgres: {
    program: 'postgres',
    versionArgs: ['--version'],
    accepts: /\(PostgreSQL\) (1[4-9]|[2-9]\d)/,
    conda: 'postgresql>=14',
  },
  flux: { program: 'flux', versionArgs: ['--version'], accepts: /^flux version 2\./, conda: 'flux=2.8' },
  /** One on PATH never serves, since the provider has to lie beside it. */
  tofu: {
    program: 'tofu',
    versionArgs: ['version'],
    accepts: /(?!)/,
    conda: 'opentofu=1.11 terraform-provider-kubernetes=3.1',
  },
  /** A Python that has the Kubernetes client. */
  python: {
    program: 'python3',
    versionArgs: ['-c', 'import kubernetes; print(kubernetes.__version__)'],
    accepts: /^3[4-9]\./,
    conda: 'python-kubernetes=35',
  },
  /** The language in which Argo CD runs health checks. */
  lua: { program: 'lua', versionArgs: ['-e', 'print(_VERSION)'], accepts: /^Lua 5\./, conda: 'lua=5' },
  /** The image's Node.js. */
  node24: { program: 'node', versionArgs: ['--version'], accepts: /^v24\./, conda: 'nodejs=24' },
} satisfies Record<string, Tool>;

export type ToolName = keyof typeof TOOLS;
