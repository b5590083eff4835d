import { listSome } from '@umbra/api';
import { conditionOf, counted } from '@umbra/overview';
import { useMemo, type ReactNode } from 'react';
import { ownerOf, useDeliveries, useSubscriptions } from '../../data/fleet.js';
import { subscriptionStanding } from '../../data/standing.js';
import { Health } from '../../ui/health.js';
import { Absent, Card, Note, Page, Tabs, useTab } from '../../ui/layout.js';
import { Message } from '../../ui/text.js';
import { Yaml } from '../../ui/yaml.js';
import { ApproveRemoval, SubscriptionActions } from './actions.js';
import { History } from './history.js';
import { Pipeline } from './pipeline.js';
import { Tree } from './tree.js';

const TABS = ['Rollout', 'History', 'Objects', 'YAML'] as const;

export function SubscriptionPage({ namespace, name }: { namespace: string; name: string }): ReactNode {
  const [{ items }, { items: all }, tab] = [useSubscriptions(), useDeliveries(), useTab(TABS)];
  const subscription = items?.find(({ metadata }) => metadata.namespace === namespace && metadata.name === name);
  const uid = subscription?.metadata.uid;
  const deliveries = useMemo(() => all?.filter((delivery) => ownerOf(delivery) === uid), [all, uid]);
  const title = `${namespace}/${name}`;
  if (!subscription || !deliveries)
    return (
      <Absent
        kind="Subscription"
        title={title}
        live={{ object: undefined, isLoading: !items || !all, refusal: undefined }}
      />
    );
  const {
    revision,
    objects = 0,
    readyClusters = 0,
    desiredReleases = 0,
    pendingRemoval,
    notes = [],
  } = subscription.status ?? {};
  const standing = subscriptionStanding(subscription);
  const undone = conditionOf(subscription, 'RolledBack')?.message;
  // The pipeline and the removal's own note say more than the condition does.
  const isSaid =
    standing.tone === 'busy' ||
    ['WaitingForWave', 'AwaitingApproval'].includes(conditionOf(subscription, 'Ready')?.reason ?? '');
  const about = [
    revision && `Revision ${revision}`,
    counted(objects, 'object'),
    `ready in ${readyClusters} of ${counted(desiredReleases, 'cluster')}`,
  ];
  const shared = { subscription, deliveries };
  return (
    <Page
      kind="Subscription"
      title={title}
      status={<Health {...standing} />}
      about={about.filter(Boolean).join(' · ')}
      actions={<SubscriptionActions subscription={subscription} />}
    >
      {pendingRemoval && (
        <Note>
          <div className="row">
            <span className="grow">Its objects wait to be removed from {listSome(pendingRemoval.clusters)}.</span>
            <ApproveRemoval subscription={subscription} />
          </div>
        </Note>
      )}
      {[...new Set([isSaid ? undefined : standing.cause, undone, ...notes.slice(0, 5)])].map(
        (note) =>
          note && (
            <Note key={note}>
              <Message text={note} />
            </Note>
          ),
      )}
      <Tabs names={TABS} current={tab} />
      {tab === 'Rollout' && <Pipeline {...shared} />}
      {tab === 'History' && <History {...shared} />}
      {tab === 'Objects' && <Tree {...shared} />}
      {tab === 'YAML' && (
        <Card title="As stored on the hub">
          <Yaml object={subscription} />
        </Card>
      )}
    </Page>
  );
}
