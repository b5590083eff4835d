import { keyOf, parseBoundName, parseKey, type ObjectKey } from '@umbra/api';
import type { Ref } from '@umbra/client/portable';
import type { KubeObject } from '@umbra/kube';
import { isDelivered } from '@umbra/overview';
import type { ReactNode } from 'react';
import { boundStanding, clusterOf, realNameOf, textAt } from '../../data/bound.js';
import { useClusters } from '../../data/fleet.js';
import { isOfHub, useKinds } from '../../data/kinds.js';
import { useParam } from '../../data/params.js';
import { describeTally, tallyOf, TONES } from '../../data/standing.js';
import { findingsStanding, refOf, useWhy } from '../../data/template.js';
import { useLive } from '../../data/watch.js';
import { ClusterChoice } from '../../ui/controls.js';
import { Health } from '../../ui/health.js';
import { Absent, Card, Empty, Loaded, Page, Tabs, useTab } from '../../ui/layout.js';
import { ClusterLink, ObjectLink } from '../../ui/text.js';
import { Yaml } from '../../ui/yaml.js';
import { EditButton } from '../change/edit-button.js';
import { LiveIn, SentTo } from './in-cluster.js';
import { Overview } from './overview.js';
import { podSelectorsOf } from './pods-of.js';
import { Pods } from './pods.js';

type Props = { object: KubeObject; target: Ref; title: string };

const OF_PODS = ['Pods', 'Logs'] as const;

function Template({ object, target, title }: Props): ReactNode {
  const why = useWhy(target);
  const selectors = podSelectorsOf(object);
  const tabs = ['Overview', 'Template', 'Sent', 'Live', ...(selectors ? OF_PODS : [])] as const;
  const tab = useTab(tabs);
  const sentTo = why.data?.clusters.filter(({ findings }) => findings.some(isDelivered)) ?? [];
  // It may also be sent to clusters that the user cannot look into.
  const own = new Set(useClusters().items?.map(({ metadata }) => metadata.name));
  const names = sentTo.map(({ cluster }) => cluster).filter((name) => own.has(name));
  const cluster = useParam('cluster') ?? names[0];
  const tally = tallyOf(sentTo.map(({ findings }) => findingsStanding(findings).tone));
  const status = why.data && (
    <Health tone={TONES.find((tone) => tally[tone]) ?? 'idle'} label={describeTally(tally) || 'Not sent'} />
  );
  const InCluster = tab === 'Sent' ? SentTo : LiveIn;
  return (
    <Page kind={object.kind} title={title} status={status} actions={<EditButton objectKey={keyOf(object)} />}>
      <Tabs names={tabs} current={tab} />
      {tab === 'Template' ? (
        <Card title="As stored on the hub">
          <Yaml object={object} />
        </Card>
      ) : (
        <Loaded query={why}>
          {(explanation) => {
            if (tab === 'Overview') return <Overview template={target} why={explanation} />;
            if (cluster === undefined) return <Empty>It is sent to none of your clusters.</Empty>;
            if (selectors && (tab === 'Pods' || tab === 'Logs'))
              return <Pods show={tab} namespace={target.namespace} selectors={selectors} clusters={names} />;
            return (
              <InCluster
                key={cluster}
                target={target}
                cluster={cluster}
                choice={<ClusterChoice value={cluster} names={names} />}
              />
            );
          }}
        </Loaded>
      )}
    </Page>
  );
}

function BoundResource({ object, target, title }: Props): ReactNode {
  const cluster = clusterOf(object);
  const selectors = podSelectorsOf(object);
  const tabs = ['Report', 'Live', ...(selectors ? OF_PODS : [])] as const;
  const tab = useTab(tabs);
  const claim = textAt(object, 'spec.claimRef.name');
  const about = (
    <>
      In the cluster <ClusterLink name={cluster} />
      {claim && (
        <>
          , for <ObjectLink to={`PersistentVolumeClaim/${textAt(object, 'spec.claimRef.namespace')}/${claim}`} />
        </>
      )}
    </>
  );
  return (
    <Page kind={`${object.kind}, bound`} title={title} status={<Health {...boundStanding(object)} />} about={about}>
      <Tabs names={tabs} current={tab} />
      {tab === 'Report' && (
        <Card title={`Last reported by ${cluster}`}>
          <Yaml object={object} />
        </Card>
      )}
      {tab === 'Live' && <LiveIn target={{ ...target, name: realNameOf(object) }} cluster={cluster} />}
      {selectors && (tab === 'Pods' || tab === 'Logs') && (
        <Pods show={tab} namespace={target.namespace} selectors={selectors} clusters={[cluster]} />
      )}
    </Page>
  );
}

function HubObject({ object, title }: Props): ReactNode {
  return (
    <Page kind={object.kind} title={title} actions={<EditButton objectKey={keyOf(object)} />}>
      <Card title="As stored on the hub">
        <Yaml object={object} />
      </Card>
    </Page>
  );
}

export function ObjectPage({ objectKey }: { objectKey: ObjectKey }): ReactNode {
  const { groupKind, kind, namespace, name } = parseKey(objectKey);
  const kinds = useKinds();
  const served = kinds.data?.get(groupKind);
  const target = served && refOf(objectKey, served.apiVersion);
  const live = useLive(target);
  const bound = parseBoundName(name);
  const title = (namespace && `${namespace}/`) + (bound?.name ?? name);
  if (!target || !live.object)
    return (
      <Absent
        kind={kind}
        title={title}
        live={target ? live : { ...live, isLoading: !kinds.data || kinds.isFetching }}
      />
    );
  const View = bound && clusterOf(live.object) ? BoundResource : isOfHub(served) ? HubObject : Template;
  return <View object={live.object} target={target} title={title} />;
}
