import { describeProgress } from '@umbra/overview';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { nameOf } from '../../data/fleet.js';
import { describeTally, tallyOf } from '../../data/standing.js';
import { visible } from '../../data/text.js';
import { subscriptionUrl } from '../../routes.js';
import { Health, TallyBar, ToneIcon } from '../../ui/health.js';
import { Card, Empty, usePaged } from '../../ui/layout.js';
import { groupsOf, type Group, type Row } from './survey.js';

const MAX_COLUMNS = 16;

/** A column for each cluster or, if there are too many, for each group, or else one for all. */
function columnsOf(groups: Group[]): { columns: Group[]; areClusters: boolean } {
  const tiles = groups.flatMap((group) => group.tiles);
  if (tiles.length > MAX_COLUMNS)
    return { columns: groups.length > MAX_COLUMNS ? groupsOf(tiles, '') : groups, areClusters: false };
  const inOrder = groups.flatMap((group) =>
    group.tiles.toSorted((a, b) => a.name.localeCompare(b.name, 'en', { numeric: true })),
  );
  return { columns: inOrder.map((tile) => ({ name: tile.name, tiles: [tile] })), areClusters: true };
}

function Absent(): ReactNode {
  return (
    <span className="muted" role="img" aria-label="Not sent">
      –
    </span>
  );
}

function InCluster({ row, cluster }: { row: Row; cluster: string }): ReactNode {
  const cell = row.cells.get(cluster);
  if (!cell) return <Absent />;
  const { status = {} } = cell.delivery;
  const progress = status.revision === undefined ? '' : describeProgress(status).replace('->', '→');
  const label = `${nameOf(row.subscription)} in ${cluster}: ${cell.label}${progress && `, Revision ${progress}`}`;
  return (
    <Link
      href={subscriptionUrl(row.subscription.metadata, { tab: 'objects', cluster })}
      className={`cell ${cell.tone}`}
      aria-label={label}
      title={label}
    >
      <ToneIcon tone={cell.tone} />
      {progress}
    </Link>
  );
}

function InGroup({ row, group }: { row: Row; group: Group }): ReactNode {
  const tally = tallyOf(group.tiles.flatMap(({ name }) => row.cells.get(name)?.tone ?? []));
  const words = describeTally(tally);
  if (words === '') return <Absent />;
  return (
    <div className="tally">
      <TallyBar tally={tally} />
      <span className="muted small">{words}</span>
    </div>
  );
}

export function Matrix({ rows, groups }: { rows: Row[]; groups: Group[] }): ReactNode {
  const [shown, more] = usePaged(rows, 25);
  const { columns, areClusters } = columnsOf(groups);
  return (
    <Card
      title="Subscriptions"
      aside={areClusters && shown.length > 0 && <span className="muted small">with the Revision in each cluster</span>}
    >
      {shown.length === 0 ? (
        <Empty>No Subscription to show.</Empty>
      ) : (
        <div className="scroll" tabIndex={0} role="group" aria-label="Subscriptions against clusters">
          <table className="matrix">
            <thead>
              <tr>
                <th scope="col">Subscription</th>
                <th scope="col">Status</th>
                {columns.map(({ name }) => (
                  <th key={name} scope="col">
                    {visible(name)}
                  </th>
                ))}
              </tr>
            </thead>
            <tbody>
              {shown.map((row) => (
                <tr key={row.subscription.metadata.uid}>
                  <th scope="row">
                    <Link href={subscriptionUrl(row.subscription.metadata)}>{nameOf(row.subscription)}</Link>
                  </th>
                  <td>
                    <Health {...row} />
                  </td>
                  {columns.map((column) => (
                    <td key={column.name}>
                      {areClusters ? (
                        <InCluster row={row} cluster={column.name} />
                      ) : (
                        <InGroup row={row} group={column} />
                      )}
                    </td>
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      )}
      {more}
    </Card>
  );
}
