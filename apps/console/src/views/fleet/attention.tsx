import { keyOf, listSome, objectKey } from '@umbra/api';
import { useMemo, type ReactNode } from 'react';
import { Health } from '../../ui/health.js';
import { Card, usePaged } from '../../ui/layout.js';
import { Message, ObjectLink } from '../../ui/text.js';
import { ApproveRemoval, Promote } from '../subscription/actions.js';
import { troublesOf, type Row, type Survey } from './survey.js';

export function Troubles({ survey }: { survey: Survey }): ReactNode {
  const troubles = useMemo(() => troublesOf(survey), [survey]);
  const [shown, more] = usePaged(troubles, 5);
  return (
    <Card
      title="Troubles"
      aside={
        shown.length === 0 ? (
          <Health tone="healthy" label="Nothing is failing or offline" />
        ) : (
          <span className="count">{troubles.length}</span>
        )
      }
    >
      {shown.length > 0 && (
        <ul className="lines">
          {shown.map((trouble) => {
            const key =
              'cluster' in trouble ? objectKey('Cluster.umbra.dev', '', trouble.cluster) : keyOf(trouble.subscription);
            return (
              <li key={key}>
                <div className="grow">
                  <ObjectLink to={key} />
                  <p className="cause">
                    <Message text={trouble.cause} />
                  </p>
                </div>
                <Health {...trouble} />
              </li>
            );
          })}
        </ul>
      )}
      {more}
    </Card>
  );
}

export function Approvals({ rows }: { rows: Row[] }): ReactNode {
  const approvals = rows.flatMap(({ subscription }) => {
    const { waves = [], pendingRemoval } = subscription.status ?? {};
    const promotions = waves.flatMap(({ name, next }) =>
      next?.reason === 'WaitingForApproval'
        ? {
            subscription,
            id: `wave ${name}`,
            text: `Revision ${next.revision} waits to enter wave ${name}.`,
            action: <Promote subscription={subscription} wave={name} revision={next.revision} />,
          }
        : [],
    );
    if (!pendingRemoval) return promotions;
    const text = `Its objects wait to be removed from ${listSome(pendingRemoval.clusters)}.`;
    return [
      ...promotions,
      { subscription, id: 'removal', text, action: <ApproveRemoval subscription={subscription} /> },
    ];
  });
  const [shown, more] = usePaged(approvals, 5);
  if (shown.length === 0) return null;
  return (
    <Card title="Waiting for approval" aside={<span className="count">{approvals.length}</span>}>
      <ul className="lines">
        {shown.map(({ subscription, id, text, action }) => (
          <li key={`${subscription.metadata.uid} ${id}`}>
            <div className="grow">
              <ObjectLink to={keyOf(subscription)} />
              <p className="cause">
                <Message text={text} />
              </p>
            </div>
            {action}
          </li>
        ))}
      </ul>
      {more}
    </Card>
  );
}
