import { LABEL, listSome, UMBRA_API, type Subscription } from '@umbra/api';
import type { Delivery, Revision, RevisionChange } from '@umbra/client/portable';
import { counted, historyOf, type HistoryEntry } from '@umbra/overview';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { useHere, useParam } from '../../data/params.js';
import { useRead } from '../../data/read.js';
import { visible } from '../../data/text.js';
import { useWatch } from '../../data/watch.js';
import { Health } from '../../ui/health.js';
import { Card, Empty, Loaded, Loading, Note, usePaged } from '../../ui/layout.js';
import { Fold } from '../../ui/plan.js';
import { KeyName, Message, When } from '../../ui/text.js';
import { Diff } from '../../ui/yaml.js';
import { Undo } from './actions.js';

const REVISIONS = { apiVersion: UMBRA_API, kind: 'Revision' };
const ACTIONS: Record<RevisionChange['action'], string> = {
  Create: 'Added',
  Update: 'Changed',
  Remove: 'Removed',
  Chown: 'Taken over',
  Activate: 'Overridden',
};

const authorsOf = ({ changes }: HistoryEntry): string => listSome([...new Set(changes.map(({ user }) => user))], 3);

function Changes({ subscription, entry }: { subscription: Subscription; entry: HistoryEntry }): ReactNode {
  const { revision, recordedAt, promotions, changes } = entry;
  const diff = useRead(
    ['diff', subscription.metadata.uid, revision],
    recordedAt ? (hub, signal) => hub.revisionDiff(subscription, revision, { signal }) : undefined,
  );
  const [shown, more] = usePaged(diff.data?.changes ?? [], 25);
  const { revision: newest = 0, rolledBackTo = newest } = subscription.status ?? {};
  return (
    <Card
      title={`Revision ${revision}`}
      aside={revision < rolledBackTo && !entry.rejected && <Undo subscription={subscription} to={revision} />}
    >
      {[...new Set(changes.flatMap(({ cause }) => cause || []))].map((cause) => (
        <p key={cause}>
          <Message text={cause} />
        </p>
      ))}
      {promotions.map(({ user, time, wave, forced }, at) => (
        <p key={at} className="muted">
          <Message text={`${user} promoted it${wave ? ` to wave ${wave}` : ''}${forced ? ', by force,' : ''}`} />{' '}
          <When time={time} />.
        </p>
      ))}
      <Loaded query={diff}>
        {({ omitted }) => (
          <>
            {shown.map(({ object, action, user, before, after }, at) => {
              const summary = (
                <>
                  <span className={`action ${action.toLowerCase()}`}>{ACTIONS[action]}</span>
                  <KeyName of={object} />
                  <span className="muted"> by {visible(user)}</span>
                </>
              );
              return (
                <Fold key={object} summary={summary} isOpen={action === 'Update' && at < 5}>
                  <Diff before={before} after={after} />
                </Fold>
              );
            })}
            {more}
            {omitted > 0 && (
              <Note>Left out: {counted(omitted, 'change')} that you may not read, or that did not fit.</Note>
            )}
            {shown.length + omitted === 0 && <Empty>No template or override changed.</Empty>}
          </>
        )}
      </Loaded>
    </Card>
  );
}

export function History({
  subscription,
  deliveries,
}: {
  subscription: Subscription;
  deliveries: Delivery[];
}): ReactNode {
  const { namespace, uid } = subscription.metadata;
  const { items, failures } = useWatch<Revision>(REVISIONS, [{ namespace }], {
    labelSelector: `${LABEL.subscription}=${uid}`,
  });
  const [here, chosen] = [useHere(), Number(useParam('revision'))];
  if (!items) return <Loading />;
  const entries = historyOf(subscription, items, deliveries).revisions.toReversed();
  const current = entries.find(({ revision }) => revision === chosen) ?? entries[0];
  if (!current || failures[0]?.isRefusal)
    return (
      <Note>
        <Message text={failures[0]?.message ?? 'No Revision is recorded yet.'} />
      </Note>
    );
  return (
    <div className="split">
      <nav className="card revisions" aria-label="Revisions">
        {entries.map((entry) => (
          <Link
            key={entry.revision}
            href={here({ revision: String(entry.revision) })}
            aria-current={entry === current || undefined}
          >
            <span className="row">
              <strong className="grow">Revision {entry.revision}</strong>
              {entry.rejected && <Health tone="failing" label="Rejected" />}
            </span>
            <span className="muted small">
              {entry.recordedAt ? <When time={entry.recordedAt} /> : 'Being recorded'}
              {entry.changes.length > 0 && visible(` by ${authorsOf(entry)}`)}
            </span>
            {entry.clusters.length > 0 && <span className="small">In {listSome(entry.clusters, 3)}</span>}
          </Link>
        ))}
      </nav>
      <Changes key={current.revision} subscription={subscription} entry={current} />
    </div>
  );
}
