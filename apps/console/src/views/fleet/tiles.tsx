import type { CSSProperties, ReactNode } from 'react';
import { Link } from 'wouter';
import { describeTally, marksOf, tallyOf } from '../../data/standing.js';
import { visible } from '../../data/text.js';
import { clusterUrl } from '../../routes.js';
import { Health, TallyBar } from '../../ui/health.js';
import { Card, Empty, usePaged } from '../../ui/layout.js';
import type { Group } from './survey.js';

/** A group of no more than this is taken in at a glance, and has no room for totals. */
const SMALL_GROUP = 2;

function TileGroup({ name, tiles, step }: Group & { step: number }): ReactNode {
  const [shown, more] = usePaged(tiles, step);
  const tally = tallyOf(tiles.map(({ tone }) => tone));
  return (
    <div className="group" style={{ '--tiles': tiles.length } as CSSProperties}>
      <div className="row">
        <h3>{visible(name)}</h3>
        {tiles.length > SMALL_GROUP && (
          <>
            <span className="muted small grow">{describeTally(tally)}</span>
            <TallyBar tally={tally} />
          </>
        )}
      </div>
      <ul className="tiles">
        {shown.map((tile) => (
          <li key={tile.name}>
            <Link href={clusterUrl(tile.name)} className={`tile ${tile.tone}`}>
              <strong>{tile.name}</strong>
              <Health {...tile} />
              <span className="muted small">
                {visible(
                  [tile.cluster.status?.kubernetesVersion, ...marksOf(tile.cluster)].filter(Boolean).join(' · '),
                )}
              </span>
            </Link>
          </li>
        ))}
      </ul>
      {more}
    </div>
  );
}

/** In each group the worst come first. */
export function Tiles({ groups }: { groups: Group[] }): ReactNode {
  const [shown, more] = usePaged(groups, 20);
  return (
    <Card title="Clusters">
      {shown.length === 0 && <Empty>No cluster matches.</Empty>}
      <div className="groups">
        {shown.map((group) => (
          <TileGroup key={group.name} {...group} step={groups.length > 3 ? 18 : 48} />
        ))}
      </div>
      {more}
    </Card>
  );
}
