import type { WaveStatus } from '@umbra/api';
import { jsonEqual } from '@umbra/kube';
import type { Ledger } from '../schema.js';

export type RolloutHappening = { type: 'Normal' | 'Warning'; reason: string; message: string; subject: string };

const ENDINGS: Partial<Record<WaveStatus['state'], Pick<RolloutHappening, 'type' | 'reason'>>> = {
  Passed: { type: 'Normal', reason: 'WavePassed' },
  Halted: { type: 'Warning', reason: 'RolloutHalted' },
  Undone: { type: 'Warning', reason: 'RolloutUndone' },
};

/** The steps that a rollout has taken between two of its ledgers. */
export function happenings(before: Ledger | undefined, after: Ledger | undefined): RolloutHappening[] {
  return (after?.waves ?? []).flatMap(({ name, revision, since, undone, status }) => {
    const was = before?.waves?.find((wave) => wave.name === name);
    const subject = `${name} ${undone ?? revision}`;
    const isNew = was?.since !== since;
    const found: RolloutHappening[] = [];
    if (isNew && revision !== undefined && undone === undefined && status.state !== 'Passed')
      found.push({
        type: 'Normal',
        reason: 'WaveStarted',
        message: `Wave ${name}: Revision ${revision} has entered.`,
        subject,
      });
    const ending = isNew || was.status.state !== status.state ? ENDINGS[status.state] : undefined;
    if (ending) found.push({ ...ending, message: `Wave ${name}: ${status.message}`, subject });
    const { next } = status;
    if (next && !jsonEqual(next, was?.status.next))
      found.push({
        type: 'Normal',
        reason: next.reason,
        message: `Wave ${name}: ${next.message}`,
        subject: `${name} ${next.revision}`,
      });
    return found;
  });
}
