import { keyOf, type Subscription } from '@umbra/api';
import type { ActionResult, ObjectClient } from '@umbra/client/portable';
import { conditionOf, counted, STEERING, type Steering } from '@umbra/overview';
import { Pause, Play, Undo2 } from 'lucide-react';
import type { ReactNode } from 'react';
import { nameOf } from '../../data/fleet.js';
import { useDenial } from '../../data/rights.js';
import { Action, WRITER, type Proposal } from '../../ui/action.js';
import { PlanView } from '../../ui/plan.js';
import { Chips } from '../../ui/text.js';
import { EditButton } from '../change/edit-button.js';

type Props = { subscription: Subscription };

const useSteeringDenial = ({ metadata: { namespace, name } }: Subscription): string | undefined =>
  useDenial({ verb: 'patch', group: 'apps.clusternet.io', resource: 'subscriptions', namespace, name });

/** Tries it first, and then does it to the Revision that the trial came to, whatever has been recorded since. */
async function tried(
  act: (options: { dryRun?: true; revision?: number }) => Promise<ActionResult>,
  about: (revision?: number) => string,
): Promise<Proposal> {
  const plan = await act({ dryRun: true });
  const effect = (
    <>
      <p>{about(plan.revision)}</p>
      <PlanView plan={plan} />
    </>
  );
  return { effect, run: async () => (await act({ revision: plan.revision })).message };
}

export function Promote({ subscription, wave, revision }: Props & { wave: string; revision: number }): ReactNode {
  const propose = (hub: ObjectClient): Promise<Proposal> =>
    tried(
      ({ dryRun }) => hub.promote(subscription, { wave, revision, dryRun }),
      () => `Revision ${revision} enters wave ${wave}.`,
    );
  return (
    <Action
      title={`Promote ${nameOf(subscription)} to ${wave}?`}
      verb="Promote"
      look="primary"
      denial={useSteeringDenial(subscription)}
      propose={propose}
    >
      Promote to {wave}
    </Action>
  );
}

/** Overrules an undo, or sends on the user's rights what its authors could not. */
function PromoteAll({ subscription, force }: Props & { force: boolean }): ReactNode {
  const about = force
    ? 'This overrules the undo, and sends the newest Revision again.'
    : 'This sends, on your rights, what its authors may not.';
  const propose = (hub: ObjectClient): Promise<Proposal> =>
    tried(
      (options) => hub.promote(subscription, { force, ...options }),
      () => about,
    );
  return (
    <Action
      title={`Promote ${nameOf(subscription)}?`}
      verb="Promote"
      denial={useSteeringDenial(subscription)}
      propose={propose}
    >
      {force ? 'Overrule the undo' : 'Send on my rights'}
    </Action>
  );
}

export function Undo({ subscription, to }: Props & { to?: number }): ReactNode {
  const isFirst = (subscription.status?.revision ?? 0) < 2 ? 'There is no earlier Revision to return to.' : undefined;
  const propose = (hub: ObjectClient): Promise<Proposal> =>
    tried(
      ({ dryRun, revision = to }) => hub.undo(subscription, { toRevision: revision, dryRun }),
      (revision) =>
        `Every cluster returns to Revision ${revision} at once, and the newer ones are rejected. The templates stay as they are.`,
    );
  return (
    <Action
      title={`Undo ${nameOf(subscription)}?`}
      verb="Undo"
      isDangerous
      denial={useSteeringDenial(subscription) ?? isFirst}
      propose={propose}
    >
      <Undo2 aria-hidden />
      {to === undefined ? 'Undo' : `Return to Revision ${to}`}
    </Action>
  );
}

function steered(
  hub: ObjectClient,
  subscription: Subscription,
  { decide }: Steering,
  about: string,
  clusters: string[],
): Proposal {
  const { annotations, spec, outcome } = decide(subscription, undefined);
  const effect = (
    <>
      <p>
        {about} in {counted(clusters.length, 'cluster')}.
      </p>
      <Chips items={clusters} />
    </>
  );
  const run = async (): Promise<string> => {
    await hub.patch(subscription, { metadata: { uid: subscription.metadata.uid, annotations }, spec }, WRITER);
    return `Subscription ${nameOf(subscription)} is ${outcome}`;
  };
  return { effect, run };
}

export function ApproveRemoval({ subscription }: Props): ReactNode {
  const clusters = subscription.status?.pendingRemoval?.clusters ?? [];
  return (
    <Action
      title={`Remove ${nameOf(subscription)} from ${counted(clusters.length, 'cluster')}?`}
      verb="Approve the removal"
      look="primary"
      isDangerous
      denial={useSteeringDenial(subscription)}
      propose={(hub) =>
        steered(
          hub,
          subscription,
          STEERING.approve,
          'The objects that wait for this, except claims, volumes and whatever else is kept, are deleted',
          clusters,
        )
      }
    >
      Review the removal
    </Action>
  );
}

export function SubscriptionActions({ subscription }: Props): ReactNode {
  const denial = useSteeringDenial(subscription);
  const { spec, status = {} } = subscription;
  const all = (status.bindingClusters ?? []).map((each) => each.slice(each.indexOf('/') + 1));
  const paused = spec.paused ? all : (spec.pausedClusters ?? []);
  const isForbidden = ['Applied', 'Ready'].some((type) => conditionOf(subscription, type)?.reason === 'Forbidden');
  const isUndone = status.rolledBackTo !== undefined;
  return (
    <>
      {(isUndone || isForbidden) && <PromoteAll subscription={subscription} force={isUndone} />}
      {!spec.paused && (
        <Action
          title={`Pause ${nameOf(subscription)}?`}
          verb="Pause"
          denial={denial}
          propose={(hub) =>
            steered(
              hub,
              subscription,
              STEERING.pause,
              'Until it is resumed, no change is sent and no drift is put back',
              all,
            )
          }
        >
          <Pause aria-hidden />
          Pause
        </Action>
      )}
      {(spec.paused || paused.length > 0) && (
        <Action
          title={`Resume ${nameOf(subscription)}?`}
          verb="Resume"
          denial={denial}
          propose={(hub) =>
            steered(
              hub,
              subscription,
              STEERING.resume,
              'Changes that have waited are sent, and any hotfix is overwritten,',
              paused,
            )
          }
        >
          <Play aria-hidden />
          Resume
        </Action>
      )}
      <Undo subscription={subscription} />
      <EditButton objectKey={keyOf(subscription)} />
    </>
  );
}
