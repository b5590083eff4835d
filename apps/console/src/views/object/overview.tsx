import { keyOf, type Explanation } from '@umbra/api';
import type { Ref } from '@umbra/client/portable';
import type { KubeObject } from '@umbra/kube';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { boundStanding, clusterOf, textAt } from '../../data/bound.js';
import { useHere } from '../../data/params.js';
import { findingsStanding, useBound } from '../../data/template.js';
import { subscriptionUrl } from '../../routes.js';
import { Health } from '../../ui/health.js';
import { Card, Empty, Table } from '../../ui/layout.js';
import { ClusterLink, Message, ObjectLink } from '../../ui/text.js';
import { worstFirst } from '../fleet/survey.js';

function SubscriptionLink({ to }: { to: string }): ReactNode {
  const [namespace, name = ''] = to.split('/');
  return (
    <div>
      <Link href={subscriptionUrl({ namespace, name })}>{to}</Link>
    </div>
  );
}

function Why({ clusters }: Explanation): ReactNode {
  const here = useHere();
  if (clusters.length === 0) return <Empty>You have no clusters.</Empty>;
  return (
    <Table
      label="In each cluster"
      headings={['Cluster', 'Health', 'Sent by', 'Why']}
      items={clusters.map((each) => ({ ...findingsStanding(each.findings), ...each })).sort(worstFirst)}
      keyOf={({ cluster }) => cluster}
      cells={({ cluster, findings, ...standing }) => [
        <Link href={here({ tab: 'live', cluster })}>{cluster}</Link>,
        <Health {...standing} />,
        <div>
          {[...new Set(findings.flatMap(({ subscription }) => subscription ?? []))].map((to) => (
            <SubscriptionLink key={to} to={to} />
          ))}
        </div>,
        <div>
          {findings.map(({ message }, at) => (
            <p key={at}>
              <Message text={message} />
            </p>
          ))}
        </div>,
      ]}
    />
  );
}

const detailOf = (object: KubeObject): string =>
  ['spec.capacity.storage', 'status.capacity.storage', 'spec.storageClassName', 'spec.nodeName']
    .flatMap((path) => textAt(object, path) ?? [])
    .join(' · ');

function Bound({ template }: { template: Ref }): ReactNode {
  const items = useBound(template).data?.items ?? [];
  if (items.length === 0) return null;
  const title = items.every(({ kind }) => kind === 'PersistentVolume') ? 'Volumes' : 'Bound resources';
  return (
    <Card title={title}>
      <Table
        label={title}
        headings={['Cluster', 'Name', 'Health', 'Detail']}
        items={items.toSorted((a, b) => clusterOf(a).localeCompare(clusterOf(b)))}
        keyOf={keyOf}
        cells={(object) => [
          <ClusterLink name={clusterOf(object)} />,
          <ObjectLink to={keyOf(object)} />,
          <Health {...boundStanding(object)} />,
          <Message text={detailOf(object)} />,
        ]}
      />
    </Card>
  );
}

export function Overview({ template, why }: { template: Ref; why: Explanation }): ReactNode {
  return (
    <>
      <Card title="In each cluster">
        <Why {...why} />
      </Card>
      <Bound template={template} />
      {why.dependencies.length > 0 && (
        <Card title="It brings along">
          <ul className="lines">
            {why.dependencies.map((key) => (
              <li key={key}>
                <ObjectLink to={key} />
              </li>
            ))}
          </ul>
        </Card>
      )}
    </>
  );
}
