import { useMutation } from '@tanstack/react-query';
import type { Token } from '@umbra/api';
import type { ObjectClient } from '@umbra/client/portable';
import { dnsLabelRule } from '@umbra/kube';
import { joinCommands, parseLabelling, TOKENS } from '@umbra/overview';
import { Plus } from 'lucide-react';
import { useState, type ReactNode } from 'react';
import { readSession } from '../../api/session.js';
import { useClusters } from '../../data/fleet.js';
import { setParams, useParam } from '../../data/params.js';
import { useAdministratorsOnly } from '../../data/rights.js';
import { useConnection } from '../../data/watch.js';
import { Button, Command, Field, type ButtonProps } from '../../ui/controls.js';
import { Dialog } from '../../ui/dialog.js';
import { Health } from '../../ui/health.js';
import { Failure } from '../../ui/layout.js';
import { ClusterLink, When } from '../../ui/text.js';

type Invitation = ReturnType<typeof joinCommands> & { name: string; expiresAt?: string };

async function invite(hub: ObjectClient, name: string, words: string[]): Promise<Invitation> {
  const problem = dnsLabelRule(name);
  if (problem) throw new Error(`The name is not valid: ${problem}`);
  const stray = words.find((word) => !word.includes('='));
  if (stray) throw new Error(`Write each label as KEY=VALUE, which ${stray} is not.`);
  const labels = words.length > 0 ? parseLabelling([name, ...words]).labels : undefined;
  // Read first: a failure after the create would lose the only copy of the secret.
  const { caHash = '', agentChart: chart = 'deploy/charts/umbra-agent' } = await readSession();
  const { status = {} } = (await hub.create({
    ...TOKENS,
    metadata: { generateName: 'join-' },
    spec: { join: { labels } },
  })) as Token;
  const { token: secret = '', hubUrl = '', expiresAt } = status;
  return { name, expiresAt, ...joinCommands({ hubUrl, secret, caHash, name, chart }) };
}

function Commands({ name, expiresAt, helm, process: agent }: Invitation): ReactNode {
  const hasJoined = useClusters().items?.some(({ metadata }) => metadata.name === name);
  return (
    <div className="dialog-body">
      <p>
        Run one of these with the kubeconfig of {name}. The token works once, is shown only now, and expires{' '}
        <When time={expiresAt} />.
      </p>
      <Command label="With Helm" text={helm.join('\n')} />
      <Command label="As a process" text={agent.join('\n')} />
      <p className="row" role="status">
        {hasJoined ? <Health tone="healthy" label="Joined" /> : <Health tone="busy" label="Waiting for its agent" />}
        {hasJoined && <ClusterLink name={name} />}
      </p>
    </div>
  );
}

function JoinDialog({ onClose }: { onClose: () => void }): ReactNode {
  const { hub } = useConnection();
  const clusters = useClusters().items;
  const [name, setName] = useState('');
  const [labels, setLabels] = useState('');
  const { mutate, data, error, isPending } = useMutation({
    mutationFn: async () => {
      if (clusters?.some(({ metadata }) => metadata.name === name.trim()))
        throw new Error(`There is a cluster named ${name.trim()} already.`);
      return invite(hub, name.trim(), labels.split(/[\s,]+/).filter(Boolean));
    },
  });
  return (
    <Dialog title="Join a cluster" onClose={onClose}>
      {data ? (
        <Commands {...data} />
      ) : (
        <form
          onSubmit={(event) => {
            event.preventDefault();
            if (!isPending) mutate();
          }}
        >
          <div className="dialog-body">
            <p className="muted">
              This makes a token with which one cluster can join in the next hour. It then gets every Subscription that
              selects its labels.
            </p>
            <Field label="Name" value={name} onChange={setName} placeholder="edge-1" />
            <Field label="Labels" value={labels} onChange={setLabels} placeholder="env=dev region=eu" />
          </div>
          <div className="dialog-foot">
            {error && <Failure error={error} />}
            <div className="row">
              <Button onClick={onClose}>Cancel</Button>
              <button className="primary">Get the command</button>
            </div>
          </div>
        </form>
      )}
    </Dialog>
  );
}

/** It is drawn apart from its button, since the first cluster's arrival takes that away. */
export function Join(): ReactNode {
  return useParam('join') !== undefined && <JoinDialog onClose={() => setParams({ join: undefined }, 'replace')} />;
}

export function JoinButton({ look }: Pick<ButtonProps, 'look'>): ReactNode {
  return (
    <Button look={look} denial={useAdministratorsOnly('join clusters')} onClick={() => setParams({ join: '' })}>
      <Plus aria-hidden />
      Join a cluster
    </Button>
  );
}
