import { parseKey, type Receipt } from '@umbra/api';
import { traitsOf, valuesAt } from '@umbra/interpreter';
import { objectOrEmpty, type JsonObject, type KubeObject } from '@umbra/kube';
import type { Identity } from '../hub/identity.js';
import type { Outcome } from '../hub/reporter.js';
import type { ApplyOrder } from './writes.js';

/** A stored form. With no `status`, the Job had gone before this agent could see how it ended. */
type Run = { templateUid: string; uid: string; status?: JsonObject };

/** Each takes about 300 bytes of the agent's Secret. The oldest are dropped. */
const MAX_RUNS = 500;

function outcomeOf(job: KubeObject): JsonObject {
  const { startTime, completionTime, succeeded, failed } = objectOrEmpty(job.status);
  const conditions = valuesAt(job, 'status.conditions.*')
    .map(objectOrEmpty)
    .filter(({ type, status }) => status === 'True' && (type === 'Complete' || type === 'Failed'))
    .map(({ type, status, reason }) => ({ type, status, reason }));
  return { startTime, completionTime, succeeded, failed, conditions };
}

/**
 * Remembers, in the cluster, the Jobs that finished there. The hub's receipts do so only while a Job is placed, and a
 * cluster that leaves a Subscription and returns must not run it again.
 */
export class FinishedJobs {
  readonly #identity: Pick<Identity, 'remembered' | 'save'>;
  #stored: Promise<unknown> = Promise.resolve();

  constructor(identity: Pick<Identity, 'remembered' | 'save'>) {
    this.#identity = identity;
  }

  /** Does nothing unless the receipt is of something that has finished. Resolves once that is stored. */
  async remember({ finished, templateUid, uid }: Receipt, job: KubeObject | undefined): Promise<void> {
    if (!finished || !templateUid || !uid) return;
    const runs = this.#runs;
    if (!runs.some((run) => run.templateUid === templateUid)) {
      runs.push({ templateUid, uid, status: job && outcomeOf(job) });
      this.#stored = this.#identity.save({ 'finished-jobs': JSON.stringify(runs.slice(-MAX_RUNS)) });
    }
    await this.#stored.catch(() => (this.#stored = this.#identity.save({})));
  }

  /** What to report in place of running it, if this template's Job has finished here. */
  recall({ key, digest, templateUid, object }: ApplyOrder): Outcome | undefined {
    if (!traitsOf(parseKey(key).groupKind).runsOnce) return undefined;
    const { uid, status } = this.#runs.find((run) => run.templateUid === templateUid) ?? {};
    if (!uid) return undefined;
    const receipt = { key, digest, templateUid, uid };
    if (status) {
      const job = { ...object, metadata: { ...object.metadata, uid }, status };
      return { receipt: { ...receipt, state: 'Applied', finished: true }, object: job };
    }
    const message =
      'it has run here, and how it ended is not known any more; delete and create the template to run it again';
    return { receipt: { key, digest, templateUid, state: 'Failed', message } };
  }

  get #runs(): Run[] {
    try {
      const runs = JSON.parse(this.#identity.remembered['finished-jobs'] ?? '[]') as Run[];
      return runs.filter(({ templateUid }) => templateUid);
    } catch {
      return [];
    }
  }
}
