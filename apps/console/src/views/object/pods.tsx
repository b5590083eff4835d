import { listSome } from '@umbra/api';
import { arrayOrEmpty, valueAt, type KubeObject } from '@umbra/kube';
import { SquareTerminal } from 'lucide-react';
import { lazy, Suspense, useState, type ReactNode } from 'react';
import type { View } from '../../api/mirror.js';
import { boundStanding, clusterOf, textAt } from '../../data/bound.js';
import { useParam } from '../../data/params.js';
import { useDenial } from '../../data/rights.js';
import { useWatch, type Selectors } from '../../data/watch.js';
import { Button, Choice } from '../../ui/controls.js';
import { Health } from '../../ui/health.js';
import { Card, Empty, Loading, Note, Table } from '../../ui/layout.js';
import { ClusterLink, Message, When } from '../../ui/text.js';
import { Logs } from './logs.js';
import { PODS } from './pods-of.js';

const Terminal = lazy(() => import('./terminal.js'));

/** Each is a watch through that cluster's agent. */
const MAX_CLUSTERS = 20;

function TerminalButton({ pod, onOpen }: { pod: KubeObject; onOpen: () => void }): ReactNode {
  const { namespace, name } = pod.metadata;
  const denial = useDenial(
    { verb: 'create', group: '', resource: 'pods', subresource: 'exec', namespace, name },
    clusterOf(pod),
  );
  return (
    <Button
      denial={denial ?? (textAt(pod, 'status.phase') === 'Running' ? undefined : 'It is not running.')}
      onClick={onOpen}
    >
      <SquareTerminal aria-hidden />
      Terminal
    </Button>
  );
}

const restartsOf = (pod: KubeObject): number =>
  arrayOrEmpty(valueAt(pod, ['status', 'containerStatuses'])).reduce<number>(
    (sum, status) => sum + (Number(valueAt(status, ['restartCount'])) || 0),
    0,
  );

function PodTable({ pods }: { pods: KubeObject[] }): ReactNode {
  const [opened, setOpened] = useState<KubeObject>();
  return (
    <>
      <Table
        label="Pods"
        headings={['Cluster', 'Pod', 'Health', 'Restarts', 'Created', 'Shell']}
        items={pods}
        keyOf={(pod) => `${clusterOf(pod)}/${pod.metadata.name}`}
        cells={(pod) => [
          <ClusterLink name={clusterOf(pod)} />,
          <Message text={pod.metadata.name} />,
          <Health {...boundStanding(pod)} />,
          restartsOf(pod),
          <When time={pod.metadata.creationTimestamp} />,
          <TerminalButton pod={pod} onOpen={() => setOpened(pod)} />,
        ]}
      />
      <Suspense>{opened && <Terminal pod={opened} onClose={() => setOpened(undefined)} />}</Suspense>
    </>
  );
}

/** One note, however many clusters cannot be read. */
function Unread({ failures }: Pick<View, 'failures'>): ReactNode {
  const [first] = failures;
  return (
    first && (
      <Note>
        <Message
          text={`Pods are read live, and not from ${listSome(failures.map(({ source }) => source.cluster ?? ''))}: ${first.message}`}
        />
      </Note>
    )
  );
}

type Props = { show: 'Pods' | 'Logs'; namespace: string | undefined; selectors: Selectors; clusters: string[] };

export function Pods({ show, namespace, selectors, clusters }: Props): ReactNode {
  const chosen = useParam('only') ?? '';
  const watched = chosen ? [chosen] : clusters.slice(0, MAX_CLUSTERS);
  const { items, failures } = useWatch(
    PODS,
    watched.map((cluster) => ({ cluster, namespace, isLabelled: true })),
    selectors,
  );
  const all = clusters.length > MAX_CLUSTERS ? `The first ${MAX_CLUSTERS}` : 'All';
  const choice = (
    <Choice
      param="only"
      label="Cluster"
      value={chosen}
      options={[['', all], ...clusters.map((name): [string, string] => [name, name])]}
    />
  );
  return (
    <Card title={show} aside={clusters.length > 1 && choice}>
      <Unread failures={failures} />
      {!items && <Loading />}
      {items?.length === 0 && failures.length < Math.max(1, watched.length) && <Empty>It has no pods.</Empty>}
      {items?.[0] && (show === 'Pods' ? <PodTable pods={items} /> : <Logs pods={items} />)}
    </Card>
  );
}
