import type { Cluster } from '@umbra/api';
import { isQuantity, parseQuantity, type KubeObject } from '@umbra/kube';
import type { ReactNode } from 'react';
import { textAt } from '../../data/bound.js';
import { useDenial } from '../../data/rights.js';
import { useWatch } from '../../data/watch.js';
import { Card, Facts } from '../../ui/layout.js';
import { Message } from '../../ui/text.js';

const NODES = { apiVersion: 'v1', kind: 'Node' };

function allocatable(nodes: KubeObject[], resource: string, unit = 1): string {
  const amounts = nodes.map((node) => textAt(node, `status.allocatable.${resource}`) ?? '').filter(isQuantity);
  return (amounts.reduce((sum, amount) => sum + parseQuantity(amount), 0) / unit).toLocaleString('en', {
    maximumFractionDigits: 1,
  });
}

/** The hub counts nodes. What they offer is read live, by whoever may. */
export function Capacity({ cluster: { metadata, status = {} } }: { cluster: Cluster }): ReactNode {
  const denial = useDenial({ verb: 'list', group: '', resource: 'nodes' }, metadata.name);
  const { items, failures } = useWatch(NODES, denial ? undefined : [{ cluster: metadata.name }]);
  const obstacle = denial ?? failures[0]?.message;
  const offered = items &&
    !obstacle && {
      CPU: `${allocatable(items, 'cpu')} cores`,
      Memory: `${allocatable(items, 'memory', 2 ** 30)} GiB`,
      Pods: allocatable(items, 'pods'),
    };
  return (
    <Card title="Capacity">
      <Facts facts={{ Nodes: `${status.readyNodes ?? 0} of ${status.nodes ?? 0} ready`, ...offered }} />
      <p className="muted small">
        {obstacle ? (
          <Message text={`CPU and memory are read live from the cluster. ${obstacle}`} />
        ) : (
          'What its nodes can allocate to pods.'
        )}
      </p>
    </Card>
  );
}
