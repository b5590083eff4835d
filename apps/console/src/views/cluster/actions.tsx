import { useMutation } from '@tanstack/react-query';
import type { Cluster, DrainItem, DrainPlan } from '@umbra/api';
import type { ObjectClient } from '@umbra/client/portable';
import { mergePatch, type JsonObject, type KubeObject } from '@umbra/kube';
import { CLUSTER_VERBS, fateOf, parseLabelling } from '@umbra/overview';
import { useState, type ReactNode } from 'react';
import { Link } from 'wouter';
import { authored, planOf } from '../../data/plan.js';
import { useAdministratorsOnly } from '../../data/rights.js';
import { capitalized } from '../../data/text.js';
import { useConnection } from '../../data/watch.js';
import { subscriptionUrl } from '../../routes.js';
import { Action, Confirm, WRITER, type Proposal } from '../../ui/action.js';
import { Button, Field } from '../../ui/controls.js';
import { Dialog } from '../../ui/dialog.js';
import { Empty, Failure, Table } from '../../ui/layout.js';
import { PlanView } from '../../ui/plan.js';
import { Message } from '../../ui/text.js';

type Patch = { spec?: JsonObject; metadata?: JsonObject };

/** The UID keeps it from a cluster that has since taken the name. */
async function change(
  hub: ObjectClient,
  cluster: Cluster,
  { spec, metadata }: Patch,
  outcome: string,
): Promise<string> {
  await hub.patch(cluster, { metadata: { ...metadata, uid: cluster.metadata.uid }, spec }, WRITER);
  return `Cluster ${cluster.metadata.name} is ${outcome}`;
}

async function planned(
  hub: ObjectClient,
  cluster: Cluster,
  patch: Patch,
  outcome: string,
  about?: string,
): Promise<Proposal> {
  const plan = await planOf(hub, [mergePatch(authored(cluster), patch) as KubeObject], true);
  const effect = (
    <>
      {about && <p>{about}.</p>}
      <PlanView plan={plan} />
    </>
  );
  return { effect, run: () => change(hub, cluster, patch, outcome) };
}

const ABOUT: Record<keyof typeof CLUSTER_VERBS, (name: string) => string> = {
  cordon: (name) => `No new Subscription comes to ${name}. Those that are there stay, and are kept up to date`,
  uncordon: (name) => `${name} goes back in service, and any drain of it stops`,
  freeze: (name) => `${name} stays at its Revisions, and gets no change until it is thawed. Drift is still put back`,
  thaw: (name) => `${name} catches up with what it has missed`,
};

function Verb({ cluster, verb }: { cluster: Cluster; verb: keyof typeof CLUSTER_VERBS }): ReactNode {
  const { name } = cluster.metadata;
  const { spec, outcome } = CLUSTER_VERBS[verb];
  return (
    <Action
      title={`${capitalized(verb)} ${name}?`}
      verb={capitalized(verb)}
      denial={useAdministratorsOnly(`${verb} clusters`)}
      propose={(hub) => planned(hub, cluster, { spec }, outcome, ABOUT[verb](name))}
    >
      {capitalized(verb)}
    </Action>
  );
}

export function DrainTable({ items }: { items: DrainItem[] }): ReactNode {
  if (items.length === 0) return <Empty>No Subscription is in the cluster.</Empty>;
  return (
    <Table
      label="What the drain does"
      headings={['Subscription', 'Outcome', 'Notes']}
      items={items}
      keyOf={({ namespace, name }) => `${namespace}/${name}`}
      cells={(item) => [
        <Link href={subscriptionUrl(item)}>{`${item.namespace}/${item.name}`}</Link>,
        `It ${fateOf(item)}.`,
        <Message text={[item.waitsFor ?? [], item.notes].flat().join(' ')} />,
      ]}
    />
  );
}

function Drain({ cluster }: { cluster: Cluster }): ReactNode {
  const { metadata, spec, status } = cluster;
  const frozen = spec.frozen || status?.frozen ? 'It is frozen, so nothing can leave it. Thaw it first.' : undefined;
  const propose = async (hub: ObjectClient): Promise<Proposal> => {
    const { items } = await hub.get<DrainPlan>(cluster, { subresource: 'drain' });
    const effect = (
      <>
        <p>{metadata.name} is cordoned, and each Subscription leaves it once the clusters that replace it are ready.</p>
        <DrainTable items={items} />
      </>
    );
    return { effect, run: () => change(hub, cluster, { spec: { unschedulable: true, drain: {} } }, 'being drained') };
  };
  return (
    <Action
      title={`Drain ${metadata.name}?`}
      verb="Drain"
      isDangerous
      denial={useAdministratorsOnly('drain clusters') ?? frozen}
      propose={propose}
    >
      Drain
    </Action>
  );
}

function LabelDialog({ cluster, onClose }: { cluster: Cluster; onClose: () => void }): ReactNode {
  const { hub } = useConnection();
  const { name } = cluster.metadata;
  const [text, setText] = useState('');
  const { mutate, reset, data, error } = useMutation({
    mutationFn: async () => {
      const words = text.split(/[\s,]+/).filter(Boolean);
      if (words.length === 0 || words.some((word) => !/=|-$/.test(word)))
        throw new Error('Write KEY=VALUE to set a label, or KEY- to remove one.');
      return planned(hub, cluster, { metadata: { labels: parseLabelling([name, ...words]).labels } }, 'labeled');
    },
  });
  const edit = (value: string): void => {
    setText(value);
    reset();
  };
  return (
    <Dialog title={`Label ${name}`} onClose={onClose}>
      <div className="dialog-body">
        <p className="muted">
          Subscriptions and Grants select clusters by label, so this can add or remove what runs there.
        </p>
        <form
          className="row end"
          onSubmit={(event) => {
            event.preventDefault();
            mutate();
          }}
        >
          <Field label="KEY=VALUE to set, KEY- to remove" value={text} onChange={edit} placeholder="env=prod canary-" />
          <button>Plan</button>
        </form>
        {error && <Failure error={error} />}
        {data?.effect}
      </div>
      <Confirm
        verb="Label"
        denial={data ? undefined : 'See the plan first.'}
        run={data && (() => data.run())}
        onClose={onClose}
      />
    </Dialog>
  );
}

export function ClusterActions({ cluster }: { cluster: Cluster }): ReactNode {
  const [isLabelling, setIsLabelling] = useState(false);
  const { unschedulable, drain, frozen } = cluster.spec;
  return (
    <>
      <Button denial={useAdministratorsOnly('label clusters')} onClick={() => setIsLabelling(true)}>
        Label
      </Button>
      {isLabelling && <LabelDialog cluster={cluster} onClose={() => setIsLabelling(false)} />}
      <Verb cluster={cluster} verb={unschedulable || drain ? 'uncordon' : 'cordon'} />
      <Verb cluster={cluster} verb={frozen ? 'thaw' : 'freeze'} />
      {!drain && <Drain cluster={cluster} />}
    </>
  );
}
