import { type PlannedChange, type PlanStatus } from '@umbra/api';
import { CHANGE_MEANINGS, counted, planTotals } from '@umbra/overview';
import { useState, type ReactNode } from 'react';
import { visible } from '../data/text.js';
import { Note, usePaged } from './layout.js';
import { Chips, KeyName } from './text.js';
import { Diff } from './yaml.js';

/** Its content is drawn only while it is open, since a diff costs something to work out. */
export function Fold({
  summary,
  isOpen = false,
  children,
}: {
  summary: ReactNode;
  isOpen?: boolean;
  children: ReactNode;
}): ReactNode {
  const [open, setOpen] = useState(isOpen);
  return (
    <details open={open} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>{summary}</summary>
      {open && <div className="stack">{children}</div>}
    </details>
  );
}

function Change({ change, isOpen }: { change: PlannedChange; isOpen: boolean }): ReactNode {
  const { object, action, before, after, overrides, note } = change;
  const summary = (
    <>
      <span className={`action ${action.toLowerCase()}`}>{action}</span>
      <KeyName of={object} /> <span className="muted">{CHANGE_MEANINGS[action]}</span>
      {note && <span className="muted">: {visible(note)}</span>}
    </>
  );
  if (!after && !before) return <p className="summary">{summary}</p>;
  return (
    <Fold summary={summary} isOpen={isOpen && action === 'Update'}>
      {overrides && (
        <p className="muted">
          Overrides, in order: <Chips items={overrides} />
        </p>
      )}
      <Diff before={before} after={action === 'Keep' ? before : after} />
    </Fold>
  );
}

function Group({ clusters, changes, isOpen }: PlanStatus['groups'][number] & { isOpen: boolean }): ReactNode {
  const [shown, more] = usePaged(changes, 25);
  return (
    <section className="plan-group">
      <div className="row">
        <h3>In {counted(clusters.length, 'cluster')}</h3>
        <Chips items={clusters} limit={8} />
      </div>
      {shown.map((change, at) => (
        <Change key={change.object} change={change} isOpen={isOpen && at < 5} />
      ))}
      {more}
    </section>
  );
}

/** What changes in each cluster, with alike clusters folded together. */
export function PlanView({ plan }: { plan: PlanStatus }): ReactNode {
  const [shown, more] = usePaged(plan.groups, 10);
  if (shown.length === 0) return <Note>No cluster would change.</Note>;
  return (
    <div className="stack">
      <p>
        <strong>{planTotals(plan)}</strong>
      </p>
      {shown.map((group, at) => (
        <Group key={group.clusters[0]} {...group} isOpen={at < 3} />
      ))}
      {more}
    </div>
  );
}
