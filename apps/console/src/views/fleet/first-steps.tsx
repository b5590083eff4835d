import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { useAccess } from '../../data/rights.js';
import { changeUrl } from '../../routes.js';
import { Health } from '../../ui/health.js';
import { Card, Note } from '../../ui/layout.js';
import { JoinButton } from '../cluster/join.js';

const DONE = <Health tone="healthy" label="Done" />;

export function FirstSteps({
  hasClusters,
  hasSubscriptions,
}: {
  hasClusters: boolean;
  hasSubscriptions: boolean;
}): ReactNode {
  const access = useAccess().data;
  if (!hasClusters && !access?.isAdministrator)
    return (
      <Note>
        No Grant gives you a cluster yet. An administrator gives you one with <code>kubectl umbra grant</code>, and this
        page then fills by itself.
      </Note>
    );
  return (
    <Card title="Get started">
      <ol className="lines steps">
        <li>
          <div className="grow">
            <h3>Join a cluster</h3>
            <p className="cause">Its agent dials out to this hub, so the hub needs none of its credentials.</p>
          </div>
          {hasClusters ? DONE : <JoinButton look="primary" />}
        </li>
        <li>
          <div className="grow">
            <h3>Send it something</h3>
            <p className="cause">
              A Subscription says which objects go to which clusters. You see the plan before anything is stored.
            </p>
          </div>
          {hasSubscriptions ? (
            DONE
          ) : (
            <Link href={changeUrl({ example: true })} className={hasClusters ? 'button primary' : 'button'}>
              Start from an example
            </Link>
          )}
        </li>
      </ol>
    </Card>
  );
}
