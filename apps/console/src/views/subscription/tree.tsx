import { keyOf, parseKey, type Contents, type Subscription } from '@umbra/api';
import type { Delivery } from '@umbra/client/portable';
import type { ReactNode } from 'react';
import { boundStanding, clusterOf } from '../../data/bound.js';
import { useKinds } from '../../data/kinds.js';
import { useParam } from '../../data/params.js';
import { useDenial } from '../../data/rights.js';
import type { Standing } from '../../data/standing.js';
import { findingsStanding, refOf, useBound, useSubresource, useWhy } from '../../data/template.js';
import { ClusterChoice } from '../../ui/controls.js';
import { Health } from '../../ui/health.js';
import { Card, Empty, Loaded, usePaged } from '../../ui/layout.js';
import { KeyName, Message, ObjectLink } from '../../ui/text.js';

type Item = Contents['items'][number];
type Branch = { items: Item[]; cluster: string | undefined };

function Line({ children, role, standing }: { children: ReactNode; role?: string; standing?: Standing }): ReactNode {
  return (
    <div className="node">
      <span className="grow">
        {children} {role && <span className="chip">{role}</span>}
      </span>
      {standing && <Health {...standing} />}
      {standing?.cause && (
        <p className="cause whole">
          <Message text={standing.cause} />
        </p>
      )}
    </div>
  );
}

function Node({ item, items, cluster }: Branch & { item: Item }): ReactNode {
  const ref = refOf(item.object, item.apiVersion);
  const findings = useWhy(ref).data?.clusters.find((each) => each.cluster === cluster)?.findings;
  const [bound, more] = usePaged(useBound(ref).data?.items.filter((object) => clusterOf(object) === cluster) ?? [], 10);
  const hasBranches = bound.length > 0 || items.some(({ via }) => via === item.object);
  return (
    <li>
      <Line role={item.via && 'dependency'} standing={findings && findingsStanding(findings)}>
        <ObjectLink to={item.object} query={{ cluster }} />
      </Line>
      {hasBranches && (
        <ul>
          <Nodes via={item.object} items={items} cluster={cluster} />
          {bound.map((object) => (
            <li key={keyOf(object)}>
              <Line role="bound" standing={boundStanding(object)}>
                <ObjectLink to={keyOf(object)} />
              </Line>
            </li>
          ))}
          {more && <li>{more}</li>}
        </ul>
      )}
    </li>
  );
}

/** A dependency that the user may not read is named, and no more. */
function NodeIfReadable(props: Branch & { item: Item }): ReactNode {
  const { object, via } = props.item;
  const { groupKind, group, namespace, name } = parseKey(object);
  const resource = useKinds().data?.get(groupKind)?.plural;
  if (!useDenial(resource ? { verb: 'get', group, resource, namespace, name } : undefined)) return <Node {...props} />;
  return (
    <li>
      <Line role={via && 'dependency'}>
        <KeyName of={object} />
      </Line>
    </li>
  );
}

function Nodes({ via, ...branch }: Branch & { via?: string }): ReactNode {
  const own = branch.items
    .filter((item) => item.via === via)
    .sort((a, b) => parseKey(a.object).kind.localeCompare(parseKey(b.object).kind));
  const [shown, more] = usePaged(own, 15);
  return (
    <>
      {shown.map((item) => (
        <NodeIfReadable key={item.object} item={item} {...branch} />
      ))}
      {more && <li>{more}</li>}
    </>
  );
}

export function Tree({ subscription, deliveries }: { subscription: Subscription; deliveries: Delivery[] }): ReactNode {
  const { apiVersion, kind, metadata } = subscription;
  const contents = useSubresource<Contents>(
    { apiVersion, kind, namespace: metadata.namespace, name: metadata.name },
    'contents',
  );
  const names = deliveries.map(({ spec }) => spec.cluster);
  const cluster = useParam('cluster') ?? names[0];
  return (
    <Card title="Objects" aside={cluster && <ClusterChoice value={cluster} names={names} />}>
      <Loaded query={contents}>
        {({ items }) =>
          items.length === 0 ? (
            <Empty>Its feeds match no template.</Empty>
          ) : (
            <ul className="tree">
              <Nodes items={items} cluster={cluster} />
            </ul>
          )
        }
      </Loaded>
    </Card>
  );
}
