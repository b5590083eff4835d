import {
  compareVersions,
  isAgentOutdated,
  needsUpgrade,
  type AgentHealth,
  type Cluster,
  type HubHealth,
} from '@umbra/api';
import { formatAge } from '@umbra/kube';
import { conditionOf } from '@umbra/overview';

export const CHECKS = ['hub', 'store', 'versions', 'certificates', 'clocks', 'agents', 'rights'] as const;

export type Finding = {
  check: (typeof CHECKS)[number];
  /** An error needs mending now, and a warning soon. A note may be as intended. */
  severity: 'error' | 'warning' | 'note';
  problem: string;
  remedy: string;
};

/** An answer, and this machine's time just before the question and just after the answer. */
export type Timed<T> = { answer: T; askedAt: number; answeredAt: number };

const DAY_MS = 86_400_000;
const MAX_SKEW_MS = 30_000;
/** A lease that was last renewed longer ago than this is of a replica that has died. */
const MAX_LEASE_AGE_MS = 20_000;
const SLOW_READ_MS = 1000;
const SET_CLOCK = 'Run NTP there. Tokens, certificates, soaks and windows all go by the clock.';

const found = (check: Finding['check'], severity: Finding['severity'], problem: string, remedy: string): Finding => ({
  check,
  severity,
  problem,
  remedy,
});

/** The least and the most by which the answerer's clock can be ahead of this machine's. */
const leadOf = ({ answer, askedAt, answeredAt }: Timed<{ now: number }>): [number, number] => [
  answer.now - answeredAt,
  answer.now - askedAt,
];

/** A slow answer widens the range, and so is never taken for a wrong clock. */
function* skew(whose: string, [least, most]: [number, number]): Generator<Finding> {
  if (least > MAX_SKEW_MS || most < -MAX_SKEW_MS) {
    const by = least > 0 ? `${formatAge(least)} ahead of` : `${formatAge(-most)} behind`;
    yield found('clocks', 'warning', `The clock of ${whose} is ${by} the hub's.`, SET_CLOCK);
  }
}

function* expiry(what: string, leftMs: number, warnDays: number, remedy: string): Generator<Finding> {
  if (leftMs <= 0) yield found('certificates', 'error', `${what} has expired.`, remedy);
  else if (leftMs < warnDays * DAY_MS)
    yield found('certificates', 'warning', `${what} ends in ${formatAge(leftMs)}.`, remedy);
}

export function* hubFindings(timed: Timed<HubHealth>, pluginVersion: string): Generator<Finding> {
  const { version, now, store, hasLeader, peers, certificates, rotating } = timed.answer;
  if (!hasLeader)
    yield found('hub', 'error', 'No replica leads.', "If that lasts 10 s, see why in the replicas' logs.");
  if (store.error)
    yield found('store', 'error', `Writes fail: ${store.error}`, 'Bring the store back, or give it room.');
  if (store.readMs > SLOW_READ_MS)
    yield found('store', 'warning', `A read took ${store.readMs} ms.`, "Check the store's load, disk and network.");
  if (rotating.includes('key'))
    yield found(
      'store',
      'warning',
      'A rotation of the encryption key has not ended.',
      'Keep both keys, and run `kubectl umbra rotate key` again.',
    );
  if (compareVersions(pluginVersion, version) !== 0)
    yield found(
      'versions',
      'note',
      `This plugin is ${pluginVersion}, and the hub ${version}.`,
      "Install the hub's version of it.",
    );
  for (const peer of peers) {
    if (peer.version !== version)
      yield found(
        'versions',
        'warning',
        `The replica at ${peer.url} is ${peer.version ?? 'older'}, and this one ${version}.`,
        'Finish the upgrade.',
      );
    yield* skew(`the replica at ${peer.url}`, [peer.renewedAt - now, peer.renewedAt - now + MAX_LEASE_AGE_MS]);
  }
  const [least, most] = leadOf(timed);
  yield* skew('this machine', [-most, -least]);
  yield* expiry('The CA', certificates.ca - now, 365, 'Run `kubectl umbra rotate ca start`.');
  yield* expiry(
    'The serving certificate',
    certificates.serving - now,
    7,
    "Replace --tls-cert-file, or see in the hub's log why it cannot renew its own.",
  );
  if (rotating.includes('ca'))
    yield found(
      'certificates',
      'warning',
      'The old CA is still accepted.',
      'Once users have the new one, run `kubectl umbra rotate ca finish`.',
    );
}

const UNREADY_REMEDIES: Record<string, string> = {
  HubNotAccepted: 'Run `kubectl umbra accept`.',
  APIServerUnreachable: "Mend the cluster's control plane.",
};

/** What the hub's record of a cluster shows. */
export function* clusterFindings(cluster: Cluster, hub: Pick<HubHealth, 'version' | 'now'>): Generator<Finding> {
  const {
    metadata: { name },
    spec,
    status = {},
  } = cluster;
  const {
    status: isReady,
    reason = 'Joining',
    message = 'Its agent has never connected.',
  } = conditionOf(cluster, 'Ready') ?? {};
  if (isReady !== 'True') {
    const remedy =
      UNREADY_REMEDIES[reason] ??
      "Start its agent, or see in the agent's log why it cannot connect. If it is gone for good, run `kubectl umbra cluster retire`.";
    yield found('agents', spec.unschedulable ? 'note' : 'error', `${name} is not Ready: ${message}`, remedy);
  }
  if (isAgentOutdated(status, hub.version))
    yield found('versions', 'warning', `The agent of ${name} is older than the hub.`, 'Upgrade it.');
  if (status.agentVersion && compareVersions(status.agentVersion, hub.version) > 0)
    yield found(
      'versions',
      'warning',
      `The agent of ${name} is ${status.agentVersion}, and the hub only ${hub.version}.`,
      'Upgrade the hub.',
    );
  if (status.certificateExpiresAt) {
    const leftMs = Date.parse(status.certificateExpiresAt) - hub.now;
    const remedy =
      leftMs > 0
        ? 'Bring its agent online, and it renews.'
        : `Restart its agent with a token from \`kubectl umbra token create --join --cluster-id ${name}\`.`;
    yield* expiry(`The certificate of ${name}`, leftMs, 7, remedy);
  }
  for (const ability of status.missingAbilities ?? [])
    if (!needsUpgrade(ability)) yield found('rights', 'warning', `In ${name}, ${ability.reason}`, GIVE_RIGHTS);
}

const GIVE_RIGHTS = 'Give the agent the roles that its Helm chart has.';

/** What an agent has said of itself just now. */
export function* agentFindings(name: string, agent: Timed<AgentHealth>, hub: Timed<HubHealth>): Generator<Finding> {
  const { lacks, isNarrowed } = agent.answer;
  if (lacks.length > 0)
    yield found('rights', 'error', `The agent of ${name} may not ${lacks.join(', ')}.`, GIVE_RIGHTS);
  if (isNarrowed)
    yield found(
      'rights',
      'note',
      `The agent of ${name} has narrowed rights.`,
      "If a Delivery there is forbidden, add its namespace to the chart's `namespaces`.",
    );
  const [[agentLeast, agentMost], [hubLeast, hubMost]] = [leadOf(agent), leadOf(hub)];
  yield* skew(`the agent of ${name}`, [agentLeast - hubMost, agentMost - hubLeast]);
}
