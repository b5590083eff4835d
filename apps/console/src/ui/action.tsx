import { useMutation, useQuery } from '@tanstack/react-query';
import type { ObjectClient } from '@umbra/client/portable';
import { useId, useState, type ReactNode } from 'react';
import { useConnection } from '../data/watch.js';
import { Button, type ButtonProps } from './controls.js';
import { Dialog } from './dialog.js';
import { Failure, Loading } from './layout.js';
import { announce } from './toast.js';

export const WRITER = { fieldManager: 'umbra-console' };

/** What an action would do, and the way to do exactly that. */
export type Proposal = { effect: ReactNode; /** Gives what to tell the user. */ run(): Promise<string> };

type ConfirmProps = {
  verb: string;
  look?: ButtonProps['look'];
  denial?: string;
  run: Proposal['run'] | undefined;
  onClose: () => void;
};

/** The foot of a dialog. A refusal leaves the dialog open, with all that was typed in it. */
export function Confirm({ verb, look = 'primary', denial, run, onClose }: ConfirmProps): ReactNode {
  const { mutate, isPending, error } = useMutation({
    mutationFn: (work: Proposal['run']) => work(),
    onSuccess: (outcome) => {
      announce(outcome);
      onClose();
    },
  });
  return (
    <div className="dialog-foot">
      {error && <Failure error={error} />}
      <div className="row">
        <Button onClick={onClose}>Cancel</Button>
        <Button look={look} denial={isPending || !run ? (denial ?? '') : denial} onClick={() => run && mutate(run)}>
          {verb}
        </Button>
      </div>
    </div>
  );
}

type ActionProps = Pick<ButtonProps, 'denial' | 'look' | 'children'> & {
  title: string;
  verb: string;
  isDangerous?: boolean;
  /** Runs once, when the dialog opens, so what is confirmed is what was shown. */
  propose: (hub: ObjectClient) => Proposal | Promise<Proposal>;
};

/** A button that says what it will change, and where, before it does. */
export function Action(props: ActionProps): ReactNode {
  const [isOpen, setIsOpen] = useState(false);
  return (
    <>
      <Button denial={props.denial} look={props.look} onClick={() => setIsOpen(true)}>
        {props.children}
      </Button>
      {isOpen && <ActionDialog {...props} onClose={() => setIsOpen(false)} />}
    </>
  );
}

function ActionDialog({ onClose, ...current }: ActionProps & { onClose: () => void }): ReactNode {
  const { hub } = useConnection();
  // The view behind goes on changing, and the question must not.
  const [{ title, verb, isDangerous, propose }] = useState(current);
  const { data, error } = useQuery({
    queryKey: ['proposal', useId()],
    queryFn: async () => propose(hub),
    gcTime: 0,
    structuralSharing: false,
  });
  return (
    <Dialog title={title} onClose={onClose}>
      <div className="dialog-body" tabIndex={0} role="group" aria-label="What will change">
        {data ? data.effect : error ? <Failure error={error} /> : <Loading />}
      </div>
      <Confirm
        verb={verb}
        look={isDangerous ? 'danger' : 'primary'}
        run={data && (() => data.run())}
        onClose={onClose}
      />
    </Dialog>
  );
}
