import { counted } from '@umbra/overview';
import { useDeferredValue, useMemo, type ReactNode } from 'react';
import { useClusters, useDeliveries, useSubscriptions } from '../../data/fleet.js';
import { useParam } from '../../data/params.js';
import { useAccess } from '../../data/rights.js';
import { TONE_NAMES, TONES } from '../../data/standing.js';
import { Choice, Filter } from '../../ui/controls.js';
import { Failure, Loading, Page } from '../../ui/layout.js';
import { JoinButton } from '../cluster/join.js';
import { Approvals, Troubles } from './attention.js';
import { FirstSteps } from './first-steps.js';
import { Matrix } from './matrix.js';
import { groupsOf, labelKeysOf, matcherOf, surveyOf, type Survey } from './survey.js';
import { Tiles } from './tiles.js';

function Filtered({ survey }: { survey: Survey }): ReactNode {
  const keys = useMemo(() => labelKeysOf(survey.tiles.map(({ cluster }) => cluster)), [survey]);
  const [group, health] = [useParam('group') ?? keys[0] ?? '', useParam('health') ?? ''];
  const filter = useDeferredValue(useParam('q') ?? '');
  const views = useMemo(() => {
    const matches = matcherOf(filter);
    const [tiles, rows] = [
      survey.tiles.filter(({ cluster }) => matches(cluster)),
      survey.rows.filter(({ subscription }) => matches(subscription)),
    ];
    // A filter that names clusters keeps their Subscriptions, and one that names Subscriptions keeps their clusters.
    const shown = (
      tiles.length > 0 ? tiles : survey.tiles.filter(({ name }) => rows.some(({ cells }) => cells.has(name)))
    ).filter(({ tone }) => health === '' || tone === health);
    const isNarrowed = shown.length < survey.tiles.length || (filter !== '' && shown.length === 0);
    const theirs = survey.rows.filter(({ cells }) => !isNarrowed || shown.some(({ name }) => cells.has(name)));
    const groups = groupsOf(shown, group);
    return (
      <>
        <Tiles groups={groups} />
        <Matrix rows={rows.length > 0 && filter !== '' ? rows : theirs} groups={groups} />
      </>
    );
  }, [survey, filter, group, health]);
  return (
    <>
      <div className="row toolbar" role="search">
        <Filter param="q" label="Filter" placeholder="Filter by name, or label=value" />
        <Choice
          param="health"
          label="Health"
          value={health}
          options={[
            ['', 'Any'],
            ...TONES.filter((tone) => tone !== 'idle').map((tone): [string, string] => [tone, TONE_NAMES[tone]]),
          ]}
        />
        <Choice
          param="group"
          label="Group by"
          value={group}
          options={[
            ['', 'Nothing'],
            ...[...new Set([...keys, group])].filter(Boolean).map((key): [string, string] => [key, key]),
          ]}
        />
      </div>
      {views}
    </>
  );
}

export function FleetPage(): ReactNode {
  const views = [useClusters(), useSubscriptions(), useDeliveries()] as const;
  const [{ items: clusters }, { items: subscriptions }, { items: deliveries }] = views;
  const access = useAccess();
  const survey = useDeferredValue(
    useMemo(
      () => clusters && subscriptions && deliveries && surveyOf(clusters, subscriptions, deliveries),
      [clusters, subscriptions, deliveries],
    ),
  );
  const refusal = views.flatMap(({ failures }) => failures).find(({ isRefusal }) => isRefusal)?.message;
  if (!survey) return <Page title="Fleet">{access.error ? <Failure error={access.error} /> : <Loading />}</Page>;
  const { tiles, rows } = survey;
  return (
    <Page
      title="Fleet"
      about={`${counted(tiles.length, 'cluster')}, ${counted(rows.length, 'Subscription')}`}
      actions={tiles.length > 0 && <JoinButton />}
    >
      {refusal && <Failure error={refusal} />}
      {(tiles.length === 0 || rows.length === 0) && (
        <FirstSteps hasClusters={tiles.length > 0} hasSubscriptions={rows.length > 0} />
      )}
      {tiles.length + rows.length > 0 && (
        <>
          <Troubles survey={survey} />
          <Approvals rows={rows} />
          <Filtered survey={survey} />
        </>
      )}
    </Page>
  );
}
