import { describeKey, keyOf, LABEL, parseBoundName, parseKey } from '@umbra/api';
import type { Contents, Explanation, ObjectKey } from '@umbra/api';
import type { Delivery, Ref } from '@umbra/client';
import { hasCode, type KubeObject } from '@umbra/kube';
import {
  boundReadiness,
  describeProgress,
  isDelivered,
  isSubscription,
  mainFinding,
  mapBounded,
  readinessOf,
  type Finding,
} from '@umbra/overview';
import type { Command } from 'commander';
import { Hub } from '../hub.js';
import { folded, MAX_DRAWN, type Node } from './tree-folding.js';
import { drawTree, type Branch } from '../terminal/branches.js';
import { outputOption, show, type OutputOptions } from '../terminal/output.js';
import { withProgress } from '../terminal/progress.js';
import { paint, printable } from '../terminal/text.js';
import { examples } from './examples.js';

/** What the hub knows of one template. A dependency that the user may not read has neither part. */
interface Survey {
  /** Both are by the cluster's name. */
  findings: Map<string, Finding[]>;
  bound: Map<string | undefined, KubeObject[]>;
}
type Surveys = Map<ObjectKey, Survey>;

const GOOD = ['Ready', 'Bound', 'Running', 'Succeeded', 'Active'];

export function addTree(program: Command): void {
  const command = program
    .command('tree')
    .description('Draw a Subscription or template with its clusters, dependencies and bound resources')
    .argument('<object...>', 'as KIND/NAME')
    .option('--all', `draw every cluster, even where there are more than ${MAX_DRAWN}`)
    .addOption(outputOption())
    .addHelpText('after', examples('tree sub/shop', 'tree pvc/data -o json'))
    .action((words: string[], options: OutputOptions & { all?: boolean }) =>
      Hub.use(command, async (hub) => {
        const object = await hub.find(words);
        const root = await withProgress('Reading', () =>
          (isSubscription(object) ? subscriptionTree : templateTree)(hub, object),
        );
        show(options, root, () =>
          drawTree(branchOf(options.all ? root : { ...root, children: folded(root.children) })),
        );
      }),
    );
}

async function subscriptionTree(hub: Hub, subscription: KubeObject): Promise<Node> {
  const [{ items }, deliveries] = await Promise.all([
    hub.client.get<Contents>(subscription, { subresource: 'contents' }),
    hub.client.deliveries(subscription),
  ]);
  const surveys: Surveys = new Map(
    await mapBounded(
      items,
      async ({ object, apiVersion }) => [object, await survey(hub, { ...parseKey(object), apiVersion })] as const,
    ),
  );
  const following = (via: ObjectKey | undefined, cluster: string): Node[] =>
    items
      .filter((item) => item.via === via)
      .map(({ object }) =>
        objectNode(object, cluster, surveys, via ? 'dependency' : 'template', following(object, cluster)),
      );
  const children = deliveries.items.map((delivery): Node => {
    const { cluster } = delivery.spec;
    return {
      name: cluster,
      role: 'cluster',
      health: readinessOf(delivery).health,
      ...revisionsOf(delivery),
      children: following(undefined, cluster),
    };
  });
  return { name: describeKey(keyOf(subscription)), role: 'subscription', ...readinessOf(subscription), children };
}

async function templateTree(hub: Hub, template: KubeObject): Promise<Node> {
  const key = keyOf(template);
  const explanation = await hub.explain(template);
  const bound = await hub.client.bound(template);
  const surveys: Surveys = new Map([[key, surveyOf(explanation, bound.items)]]);
  await mapBounded(explanation.dependencies, async (dependency) => {
    const parts = parseKey(dependency);
    surveys.set(dependency, await survey(hub, { ...parts, apiVersion: await versionOf(hub, parts.group) }));
  });
  const deliveries = await deliveriesBehind(hub, explanation);
  const children = explanation.clusters.map(({ cluster }): Node => {
    const dependencies = findingsOf(surveys.get(key), cluster).some(isDelivered) ? explanation.dependencies : [];
    const nodes = dependencies.map((each) => objectNode(each, cluster, surveys, 'dependency', []));
    return {
      ...objectNode(key, cluster, surveys, 'cluster', nodes),
      name: cluster,
      ...revisionsOf(deliveries.get(cluster)),
    };
  });
  return { name: describeKey(key), role: 'template', children };
}

/** By cluster, the Delivery of the Subscription that sends a template there, if the user may read it. */
async function deliveriesBehind({ client }: Hub, { clusters }: Explanation): Promise<Map<string, Delivery>> {
  const senders = new Map(
    clusters.map(({ cluster, findings }) => [cluster, mainFinding(findings.filter(isDelivered))?.subscription]),
  );
  const subscriptions = [...new Set(senders.values())].filter((each) => each !== undefined);
  const found = await mapBounded(subscriptions, async (subscription) => {
    const [namespace, name = ''] = subscription.split('/');
    try {
      const { items } = await client.deliveries({ namespace, name });
      return items.filter(({ spec }) => senders.get(spec.cluster) === subscription);
    } catch (error) {
      if (hasCode(error, 403) || hasCode(error, 404)) return [];
      throw error;
    }
  });
  return new Map(found.flat().map((delivery) => [delivery.spec.cluster, delivery]));
}

function revisionsOf(delivery: Delivery | undefined): Pick<Node, 'revision' | 'currentRevision'> {
  return { revision: delivery?.status?.revision, currentRevision: delivery?.status?.currentRevision };
}

async function versionOf({ client }: Hub, group: string): Promise<string> {
  if (group === '') return 'v1';
  type Group = { preferredVersion: { groupVersion: string } };
  return (await client.request<Group>({ path: `/apis/${encodeURIComponent(group)}` })).preferredVersion.groupVersion;
}

async function survey({ client }: Hub, template: Ref): Promise<Survey> {
  try {
    const explanation = await client.get<Explanation>(template, { subresource: 'why' });
    return surveyOf(explanation, (await client.bound(template)).items);
  } catch (error) {
    if (hasCode(error, 403) || hasCode(error, 404)) return surveyOf(undefined, []);
    throw error;
  }
}

function findingsOf(found: Survey | undefined, cluster: string): Finding[] {
  return found?.findings.get(cluster) ?? [];
}

function surveyOf(explanation: Explanation | undefined, objects: KubeObject[]): Survey {
  const bound: Survey['bound'] = new Map();
  for (const object of objects) {
    const cluster = object.metadata.labels?.[LABEL.cluster];
    bound.set(cluster, [...(bound.get(cluster) ?? []), object]);
  }
  return { findings: new Map(explanation?.clusters.map(({ cluster, findings }) => [cluster, findings])), bound };
}

function objectNode(key: ObjectKey, cluster: string, surveys: Surveys, role: Node['role'], dependencies: Node[]): Node {
  const found = surveys.get(key);
  const { reason, message } = mainFinding(findingsOf(found, cluster)) ?? {};
  const bound = found?.bound.get(cluster) ?? [];
  const children = [...dependencies, ...bound.map(boundNode)];
  return { name: describeKey(key), role, health: reason, message: reason === 'Ready' ? undefined : message, children };
}

function boundNode(object: KubeObject): Node {
  const { name } = object.metadata;
  return {
    name: `${object.kind} ${parseBoundName(name)?.name ?? name}`,
    role: 'bound',
    ...boundReadiness(object),
    children: [],
  };
}

function branchOf(node: Node): Branch {
  const { name, role, health, message, revision, children } = node;
  const parts = [
    role === 'cluster' ? paint('cyan', printable(name)) : printable(name),
    (role === 'dependency' || role === 'bound') && paint('dim', `(${role})`),
    health && paint(GOOD.includes(health) ? 'green' : 'yellow', printable(health)),
    revision !== undefined && `Revision ${describeProgress(node)}`,
    message && paint('dim', printable(message)),
  ];
  return { label: parts.filter(Boolean).join('  '), children: children.map(branchOf) };
}
