import { isIPv6 } from 'node:net';
import { parseRepositories } from '@umbra/charts';
import { messageOf } from '@umbra/kube';
import {
  addressArgument,
  commonSettings,
  countArgument,
  durationArgument,
  httpsUrlArgument,
  listArgument,
  setting,
} from '@umbra/runtime';
import { InvalidArgumentError, type Option } from 'commander';

export type StoreFlags = { dataDir: string; store?: string; encryptionKeyFile?: string };

export type ServeFlags = StoreFlags & {
  listen: { host: string; port: number };
  consoleListen?: { host: string; port: number };
  publicUrl?: string;
  peerUrl?: string;
  tlsSan: string[];
  tlsCertFile?: string;
  tlsKeyFile?: string;
  tlsCaFile?: string;
  auditLog?: string;
  oidcIssuerUrl?: string;
  oidcClientId?: string;
  oidcClientSecret?: string;
  oidcScopes: string[];
  oidcCaFile?: string;
  oidcUsernameClaim: string;
  oidcUsernamePrefix: string;
  oidcGroupsClaim: string;
  oidcGroupsPrefix: string;
  maxRequestsPerUser: number;
  maxStreamsPerUser: number;
  maxMibPerUser: number;
  maxObjectsPerNamespace: number;
  maxMibPerNamespace: number;
  divideStatusFrom: number;
  helm: string;
  chartRepositories: URL[];
  chartTimeout: number;
  agentCertLifetime: number;
  servingCertLifetime: number;
  keepAlive: number;
  logLevel: string;
};

const DAY_MS = 86_400_000;

function repositoriesArgument(text: string): URL[] {
  try {
    return parseRepositories(listArgument(text));
  } catch (error) {
    throw new InvalidArgumentError(`${messageOf(error)}.`);
  }
}

/** A pod spec can only write `https://$(POD_IP):8443`, which leaves an IPv6 address without its brackets. */
function peerUrlArgument(text: string): string {
  const [, host = '', port] = /^https:\/\/(.+):(\d+)$/.exec(text) ?? [];
  return httpsUrlArgument(isIPv6(host) ? `https://[${host}]:${port}` : text);
}

export function hubSettings(): Option[] {
  return [
    setting(
      '--data-dir <dir>',
      'holds ca.crt, admin.kubeconfig, and by default the store, its key and the audit log',
    ).default('umbra-data'),
    setting('--store <url>', 'sqlite:PATH, postgres://… or crd:[KUBECONFIG] (default: SQLite in the data directory)'),
    setting(
      '--encryption-key-file <file>',
      'the key for secrets at rest, which replicas share (default: made in the data directory)',
    ),
    setting('--listen <address>', 'the address to serve HTTPS on')
      .argParser(addressArgument)
      .default({ host: '127.0.0.1', port: 8443 }, '127.0.0.1:8443'),
    setting(
      '--console-listen <address>',
      'the address to serve the web console on, over HTTPS (default: none)',
    ).argParser(addressArgument),
    setting('--public-url <url>', 'how users and agents reach the hub (default: from --listen)').argParser(
      httpsUrlArgument,
    ),
    setting('--peer-url <url>', 'how other replicas reach this one (default: from --listen)').argParser(
      peerUrlArgument,
    ),
    setting('--tls-san <names>', "more names or addresses for the hub's own certificate")
      .argParser(listArgument)
      .default([], 'none'),
    setting('--tls-cert-file <file>', "a serving certificate to use in place of the hub's own"),
    setting('--tls-key-file <file>', 'its key'),
    setting('--tls-ca-file <file>', 'the authority that signed it, for clients to trust'),
    setting(
      '--audit-log <file>',
      'where to append audit events, or - for stdout (default: audit.log in the data directory)',
    ),
    setting('--oidc-issuer-url <url>', 'the OpenID Connect provider whose ID tokens to accept').argParser(
      httpsUrlArgument,
    ),
    setting('--oidc-client-id <id>', 'the audience that they must have'),
    setting(
      '--oidc-client-secret <secret>',
      "for the console's sign-in, if the provider wants one; best given as a variable",
    ),
    setting('--oidc-scopes <scopes>', "what the console's sign-in asks for, beside openid")
      .argParser(listArgument)
      .default(['email', 'profile'], 'email,profile'),
    setting('--oidc-ca-file <file>', "the provider's certificate authority (default: the system's)"),
    setting('--oidc-username-claim <claim>', "the claim with the user's name").default('sub'),
    setting('--oidc-username-prefix <text>', 'put before that name').default(''),
    setting('--oidc-groups-claim <claim>', "the claim with the user's groups").default('groups'),
    setting('--oidc-groups-prefix <text>', 'put before each group').default(''),
    setting('--max-requests-per-user <count>', 'requests that one user may have in flight')
      .argParser(countArgument)
      .default(200),
    setting('--max-streams-per-user <count>', 'watches, logs and other streams that one user may have open')
      .argParser(countArgument)
      .default(500),
    setting('--max-mib-per-user <count>', "what one user's bodies, unread replies and unread events may take up")
      .argParser(countArgument)
      .default(64),
    setting('--max-objects-per-namespace <count>', 'objects that users may keep in one namespace')
      .argParser(countArgument)
      .default(50_000),
    setting('--max-mib-per-namespace <count>', 'their size, with that of their Revisions and bound resources')
      .argParser(countArgument)
      .default(256),
    setting('--divide-status-from <count>', 'clusters from which replicas on PostgreSQL divide the counting of status')
      .argParser(countArgument)
      .default(200),
    setting('--helm <program>', 'the Helm that renders charts').default('helm', 'helm on PATH'),
    setting('--chart-repositories <urls>', 'where anyone but an administrator may fetch charts from')
      .argParser(repositoriesArgument)
      .default([], 'nowhere'),
    setting('--chart-timeout <duration>', 'how long fetching a chart may take, and how long rendering it')
      .argParser(durationArgument)
      .default(60_000, '1m'),
    setting('--agent-cert-lifetime <duration>', "how long an agent's certificate lasts")
      .argParser(durationArgument)
      .default(30 * DAY_MS, '30d'),
    setting('--serving-cert-lifetime <duration>', "how long the hub's own certificate lasts")
      .argParser(durationArgument)
      .default(30 * DAY_MS, '30d'),
    ...commonSettings(),
  ];
}
