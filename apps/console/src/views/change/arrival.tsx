import { keyOf, parseKey, type ObjectKey } from '@umbra/api';
import type { Ref } from '@umbra/client/portable';
import { isDelivered } from '@umbra/overview';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { useSubscriptions } from '../../data/fleet.js';
import { isOfHub, useKinds } from '../../data/kinds.js';
import { describeTally, subscriptionStanding, tallyOf } from '../../data/standing.js';
import { findingsStanding, refOf, useWhy } from '../../data/template.js';
import { changeUrl } from '../../routes.js';
import { Health, TallyBar } from '../../ui/health.js';
import { Card, Page } from '../../ui/layout.js';
import { Message, ObjectLink } from '../../ui/text.js';
import { worstFirst } from '../fleet/survey.js';

const STORED = <Health tone="idle" label="Stored on the hub" />;

function Cause({ text }: { text: string | undefined }): ReactNode {
  return (
    text && (
      <p className="cause whole">
        <Message text={text} />
      </p>
    )
  );
}

function OfTemplate({ target }: { target: Ref }): ReactNode {
  const why = useWhy(target).data;
  if (!why) return null;
  const sentTo = why.clusters.filter(({ findings }) => findings.some(isDelivered));
  const standings = sentTo
    .map(({ cluster, findings }) => ({ ...findingsStanding(findings), cluster }))
    .sort(worstFirst);
  const [worst] = standings;
  if (!worst || worst.tone === 'idle') return STORED;
  const tally = tallyOf(standings.map(({ tone }) => tone));
  return (
    <>
      <TallyBar tally={tally} />
      <Health tone={worst.tone} label={describeTally(tally)} />
      <Cause text={worst.cause && `${worst.cluster}: ${worst.cause}`} />
    </>
  );
}

function Progress({ of }: { of: ObjectKey }): ReactNode {
  const subscription = useSubscriptions().items?.find((each) => keyOf(each) === of);
  const served = useKinds().data?.get(parseKey(of).groupKind);
  if (!subscription) return served && !isOfHub(served) ? <OfTemplate target={refOf(of, served.apiVersion)} /> : STORED;
  const standing = subscriptionStanding(subscription);
  return (
    <>
      <Health {...standing} />
      <Cause text={standing.cause} />
    </>
  );
}

export function Arrival({ keys }: { keys: ObjectKey[] }): ReactNode {
  const another = (
    <Link href={changeUrl()} className="button">
      Make another change
    </Link>
  );
  return (
    <Page kind="Change" title="Applied" about="This page follows it into the clusters." actions={another}>
      <Card title="Arrival">
        <ul className="lines">
          {keys.map((key) => (
            <li key={key}>
              <span className="grow">
                <ObjectLink to={key} />
              </span>
              <Progress of={key} />
            </li>
          ))}
        </ul>
      </Card>
    </Page>
  );
}
