import type { Subscription, WaveStatus } from '@umbra/api';
import type { Delivery } from '@umbra/client/portable';
import { describeProgress, WAVE_TIMES } from '@umbra/overview';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { useHere } from '../../data/params.js';
import { deliveryStanding, describeTally, standingOf, tallyOf } from '../../data/standing.js';
import { visible } from '../../data/text.js';
import { Health, TallyBar } from '../../ui/health.js';
import { Empty, usePaged } from '../../ui/layout.js';
import { Message, When } from '../../ui/text.js';
import { worstFirst, type Cell } from '../fleet/survey.js';
import { Promote } from './actions.js';

function Clusters({ cells }: { cells: Cell[] }): ReactNode {
  const here = useHere();
  const [shown, more] = usePaged(cells, 8);
  return (
    <>
      <ul className="lines">
        {shown.map(({ delivery: { spec, status = {} }, ...standing }) => (
          <li key={spec.cluster}>
            <div className="row grow">
              <Link href={here({ tab: 'objects', cluster: spec.cluster })}>{spec.cluster}</Link>
              <span className="muted small">
                {status.revision === undefined
                  ? 'No Revision yet'
                  : `Revision ${describeProgress(status).replace('->', ' → ')}`}
              </span>
            </div>
            <Health {...standing} />
            {standing.cause && (
              <p className="cause whole">
                <Message text={standing.cause} />
              </p>
            )}
          </li>
        ))}
      </ul>
      {more}
    </>
  );
}

function Wave({
  subscription,
  wave,
  cells,
}: {
  subscription: Subscription;
  wave?: WaveStatus;
  cells: Cell[];
}): ReactNode {
  const tally = tallyOf(cells.map(({ tone }) => tone));
  const next = wave?.next;
  return (
    <li className="card wave">
      <div className="card-head">
        <h2>{wave ? visible(wave.name) : 'Clusters'}</h2>
        {wave && <Health {...standingOf(wave.state)} />}
      </div>
      {wave && (
        <p className="muted">
          <Message text={wave.message} />{' '}
          {wave.until && WAVE_TIMES[wave.state] && (
            <>
              {WAVE_TIMES[wave.state]} <When time={wave.until} />.
            </>
          )}
        </p>
      )}
      {next && (
        <div className="gate">
          <p>
            {next.reason === 'WaitingForApproval' ? (
              `Revision ${next.revision} waits for approval.`
            ) : (
              <Message text={next.message} />
            )}{' '}
            {next.until && (
              <>
                It opens <When time={next.until} />.
              </>
            )}
          </p>
          {next.reason === 'WaitingForApproval' && (
            <Promote subscription={subscription} wave={wave.name} revision={next.revision} />
          )}
        </div>
      )}
      <div className="tally">
        <TallyBar tally={tally} />
        <span className="muted small">{describeTally(tally)}</span>
      </div>
      <Clusters cells={cells} />
    </li>
  );
}

export function Pipeline({
  subscription,
  deliveries,
}: {
  subscription: Subscription;
  deliveries: Delivery[];
}): ReactNode {
  const { waves = [] } = subscription.status ?? {};
  if (deliveries.length === 0 && waves.length === 0) return <Empty>It has no cluster to show.</Empty>;
  const cells = deliveries
    .map((delivery): Cell => ({ ...deliveryStanding(delivery, waves), delivery }))
    .sort(worstFirst);
  // Those that it is leaving are in no wave.
  const others = cells.filter(({ delivery }) => !waves.some(({ name }) => name === delivery.status?.wave));
  return (
    <ol className="pipeline" aria-label="Waves">
      {waves.map((wave) => (
        <Wave
          key={wave.name}
          subscription={subscription}
          wave={wave}
          cells={cells.filter(({ delivery }) => delivery.status?.wave === wave.name)}
        />
      ))}
      {others.length > 0 && <Wave subscription={subscription} cells={others} />}
    </ol>
  );
}
