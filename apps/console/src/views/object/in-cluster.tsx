import type { Sent } from '@umbra/api';
import type { Ref } from '@umbra/client/portable';
import { jsonEqual, type KubeObject } from '@umbra/kube';
import type { ReactNode } from 'react';
import { textAt } from '../../data/bound.js';
import { useDenial } from '../../data/rights.js';
import { useSubresource } from '../../data/template.js';
import { visible } from '../../data/text.js';
import { fieldValue, useLive, useWatch } from '../../data/watch.js';
import { Health } from '../../ui/health.js';
import { Card, Empty, Loaded, Loading, Note, Table } from '../../ui/layout.js';
import { Chips, Message, Sentence, When } from '../../ui/text.js';
import { Diff, Yaml } from '../../ui/yaml.js';

type Props = { target: Ref; cluster: string; /** Chooses another cluster. */ choice?: ReactNode };

export function SentTo({ target, cluster, choice }: Props): ReactNode {
  const sent = useSubresource<Sent>(target, 'sent', { cluster });
  return (
    <Card title={`Sent to ${cluster}`} aside={choice}>
      <Loaded query={sent}>
        {({ object, template, overrides, note }) => (
          <>
            {note && (
              <Note>
                <Message text={note} />
              </Note>
            )}
            {!object && <Empty>It is not sent there.</Empty>}
            {overrides.length > 0 && (
              <p className="muted">
                Overrides, in order: <Chips items={overrides} />
              </p>
            )}
            {object && !jsonEqual(template, object) && (
              <>
                <h3>How it differs from its template</h3>
                <Diff before={template} after={object} />
                <h3>In full</h3>
              </>
            )}
            {object && <Yaml object={object} />}
          </>
        )}
      </Loaded>
    </Card>
  );
}

const EVENTS = { apiVersion: 'v1', kind: 'Event' };
const timeOf = (event: KubeObject): string =>
  textAt(event, 'series.lastObservedTime') ?? textAt(event, 'lastTimestamp') ?? textAt(event, 'eventTime') ?? '';

function Events({ target: { kind, namespace, name }, cluster }: Props): ReactNode {
  const denial = useDenial({ verb: 'list', group: '', resource: 'events', namespace }, cluster);
  const fieldSelector = `involvedObject.kind=${fieldValue(kind)},involvedObject.name=${fieldValue(name)}`;
  const { items, failures } = useWatch(EVENTS, denial ? undefined : [{ cluster, namespace }], { fieldSelector });
  const obstacle = denial ?? failures[0]?.message;
  if (obstacle)
    return (
      <Empty>
        <Sentence text={obstacle} />
      </Empty>
    );
  if (!items) return <Loading />;
  if (items.length === 0) return <Empty>The cluster has no recent event about it.</Empty>;
  return (
    <Table
      label="Events"
      headings={['Reason', 'When', 'Message']}
      items={items.toSorted((a, b) => timeOf(b).localeCompare(timeOf(a)))}
      keyOf={({ metadata }) => metadata.uid ?? ''}
      cells={(event) => [
        <Health tone={event.type === 'Warning' ? 'failing' : 'idle'} label={visible(textAt(event, 'reason') ?? '')} />,
        <When time={timeOf(event)} />,
        <Message text={textAt(event, 'message')} />,
      ]}
    />
  );
}

/** The object itself, through the proxy. Where that is refused or fails, what the cluster last reported. */
export function LiveIn({ target, cluster, choice }: Props): ReactNode {
  const fieldSelector = `metadata.name=${fieldValue(target.name)}`;
  const live = useWatch(target, [{ cluster, namespace: target.namespace }], { fieldSelector });
  const [failure] = live.failures;
  const report = useLive(failure && target, { cluster, via: 'shadow' });
  const object = failure ? report.object : live.items?.[0];
  const isLoading = failure ? report.isLoading : !live.items;
  return (
    <>
      <Card title={`Events in ${cluster}`} aside={choice}>
        <Events target={target} cluster={cluster} />
      </Card>
      <Card title={failure ? `Last reported by ${cluster}` : `Live in ${cluster}`}>
        {failure && (
          <Note>
            <Message text={`It cannot be read live: ${failure.message}`} />
          </Note>
        )}
        {object ? (
          <Yaml object={object} />
        ) : isLoading ? (
          <Loading />
        ) : (
          <Empty>{failure ? 'There is no report that you may read.' : 'The cluster does not have it.'}</Empty>
        )}
      </Card>
    </>
  );
}
