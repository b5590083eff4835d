import { LABEL, type Cluster, type DrainPlan } from '@umbra/api';
import { describeProgress } from '@umbra/overview';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { ownerOf, useClusters, useDeliveries, useSubscriptions } from '../../data/fleet.js';
import { useFollowed } from '../../data/read.js';
import { useAccess } from '../../data/rights.js';
import { clusterStanding, deliveryStanding, marksOf } from '../../data/standing.js';
import { subscriptionUrl } from '../../routes.js';
import { Health } from '../../ui/health.js';
import { Absent, Card, Empty, Facts, Loaded, Loading, Note, Page, Table } from '../../ui/layout.js';
import { Chips, labelWords, Message, Sentence, When } from '../../ui/text.js';
import { worstFirst } from '../fleet/survey.js';
import { ClusterActions, DrainTable } from './actions.js';
import { Capacity } from './capacity.js';

function Runs({ name }: { name: string }): ReactNode {
  const [{ items: deliveries }, { items: subscriptions }] = [useDeliveries(), useSubscriptions()];
  if (!deliveries) return <Loading />;
  const waves = new Map(subscriptions?.map(({ metadata, status }) => [metadata.uid, status?.waves]));
  const rows = deliveries
    .filter(({ spec }) => spec.cluster === name)
    .map((delivery) => ({ ...deliveryStanding(delivery, waves.get(ownerOf(delivery))), delivery }));
  if (rows.length === 0) return <Empty>No Subscription of yours sends anything here.</Empty>;
  return (
    <Table
      label="Subscriptions"
      headings={['Subscription', 'Health', 'Revision', 'Objects', 'Cause']}
      items={rows.sort(worstFirst)}
      keyOf={({ delivery }) => ownerOf(delivery)}
      cells={({ delivery: { metadata, spec, status = {} }, ...standing }) => [
        <Link
          href={subscriptionUrl(
            { namespace: metadata.namespace, name: spec.subscription },
            { tab: 'objects', cluster: name },
          )}
        >{`${metadata.namespace}/${spec.subscription}`}</Link>,
        <Health {...standing} />,
        status.revision === undefined ? '–' : describeProgress(status).replace('->', ' → '),
        standing.tone === 'healthy' ? status.objects : `${status.ready ?? 0} of ${status.objects ?? 0} ready`,
        standing.cause && <Message text={standing.cause} />,
      ]}
    />
  );
}

function Draining({ cluster }: { cluster: Cluster }): ReactNode {
  const plan = useFollowed(
    ['drain', cluster.metadata.uid],
    (hub, signal) => hub.get<DrainPlan>(cluster, { subresource: 'drain', signal }),
    useDeliveries().items,
  );
  return (
    <Card title="Drain">
      <Loaded query={plan}>{({ items }) => <DrainTable items={items} />}</Loaded>
    </Card>
  );
}

export function ClusterPage({ name }: { name: string }): ReactNode {
  const { items } = useClusters();
  const isAdministrator = useAccess().data?.isAdministrator;
  const cluster = items?.find(({ metadata }) => metadata.name === name);
  if (!cluster)
    return <Absent kind="Cluster" title={name} live={{ object: undefined, isLoading: !items, refusal: undefined }} />;
  const { metadata, spec, status = {} } = cluster;
  const standing = clusterStanding(cluster);
  const { [LABEL.clusterId]: id, [LABEL.clusterName]: own, ...labels } = metadata.labels ?? {};
  const notes = [
    standing.cause,
    status.frozen && 'Its own operator has frozen it, with `umbra.dev/freeze` on the Namespace umbra-system.',
    ...(status.missingAbilities ?? []).map(({ name: ability, reason }) => `Its agent lacks ${ability}: ${reason}`),
  ].flatMap((note) => note || []);
  const taints = spec.taints?.map(({ key, value, effect }) => `${key}${value ? `=${value}` : ''}:${effect}`);
  return (
    <Page
      kind="Cluster"
      title={name}
      status={
        <>
          <Health {...standing} />
          <Chips items={marksOf(cluster)} />
        </>
      }
      actions={<ClusterActions cluster={cluster} />}
    >
      {notes.map((note) => (
        <Note key={note}>
          <Sentence text={note} />
        </Note>
      ))}
      <div className="columns">
        <Card title="About">
          <Facts
            facts={{
              Kubernetes: <Message text={status.kubernetesVersion ?? '–'} />,
              Agent: <Message text={status.agentVersion ?? '–'} />,
              Joined: <When time={metadata.creationTimestamp} />,
              'Last heard from': status.lastContact && <When time={status.lastContact} />,
              'Certificate ends': <When time={status.certificateExpiresAt} />,
              Labels: Object.keys(labels).length > 0 ? <Chips items={labelWords(labels)} /> : 'None',
              Taints: taints && <Chips items={taints} />,
            }}
          />
        </Card>
        <Capacity cluster={cluster} />
      </div>
      {spec.drain && isAdministrator && <Draining cluster={cluster} />}
      <Card title="What it runs">
        <Runs name={name} />
      </Card>
    </Page>
  );
}
