import { useMutation } from '@tanstack/react-query';
import { keyOf, type ObjectKey, type PlanStatus } from '@umbra/api';
import { jsonEqual, type KubeObject } from '@umbra/kube';
import { counted } from '@umbra/overview';
import { useState, type ReactNode } from 'react';
import { navigate } from 'wouter/use-browser-location';
import { changeUrl } from '../../routes.js';
import { Button } from '../../ui/controls.js';
import { Card, Empty, Failure, Loading } from '../../ui/layout.js';
import { PlanView } from '../../ui/plan.js';
import { announce } from '../../ui/toast.js';

export type Planned = { objects: KubeObject[]; plan: PlanStatus };

type Props = {
  /** All that the plan depends on. One that was made for anything else is not shown. */
  subject: string;
  /** Why it cannot be planned. */
  obstacle?: string;
  plan: () => Promise<Planned>;
  store: (objects: KubeObject[]) => Promise<unknown>;
};

/** A URL has room for only so many. */
const MAX_WATCHED = 20;

/** Subscriptions first, since each sums up the rest. */
function watchedOf(objects: KubeObject[]): ObjectKey[] {
  const isOther = ({ kind }: KubeObject): number => Number(kind !== 'Subscription');
  return [...new Set(objects.toSorted((a, b) => isOther(a) - isOther(b)).map(keyOf))].slice(0, MAX_WATCHED);
}

/** Nothing is stored until its plan has been shown, and still holds. */
export function Review({ subject, obstacle, plan, store }: Props): ReactNode {
  const [last, setLast] = useState<Planned & { subject: string }>();
  const shown = last?.subject === subject ? last : undefined;
  const { mutate, isPending, error, variables } = useMutation({
    mutationFn: async ({ approved }: { approved?: Planned; subject: string }) => {
      if (!approved) setLast(undefined);
      const fresh = await plan();
      setLast({ ...fresh, subject });
      if (!approved) return;
      if (!jsonEqual(fresh.plan, approved.plan))
        throw new Error('The fleet has changed since the plan was made, so nothing was stored. This is the new plan.');
      await store(fresh.objects);
      announce(`${counted(fresh.objects.length, 'object')} stored on the hub`);
      navigate(changeUrl({ applied: watchedOf(fresh.objects) }));
    },
  });
  const failure = variables?.subject === subject && error;
  const busy = isPending ? '' : undefined;
  const buttons = (
    <>
      <Button look={shown ? undefined : 'primary'} denial={obstacle ?? busy} onClick={() => mutate({ subject })}>
        Plan
      </Button>
      <Button
        look={shown && 'primary'}
        denial={obstacle ?? (shown ? busy : 'See the plan first.')}
        onClick={() => mutate({ subject, approved: shown })}
      >
        Apply
      </Button>
    </>
  );
  return (
    <Card title="Plan" aside={buttons}>
      {failure && <Failure error={failure} />}
      {shown && (
        <>
          <p className="muted">Apply stores {counted(shown.objects.length, 'object')} on the hub.</p>
          <PlanView plan={shown.plan} />
        </>
      )}
      {!shown &&
        !failure &&
        (isPending ? <Loading /> : <Empty>A plan shows what would change in each cluster. It stores nothing.</Empty>)}
    </Card>
  );
}
