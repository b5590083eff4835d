import { hasCode, type Condition, type KubeObject } from '@umbra/kube';
import type { Access } from '../harness/index.js';

/** What a hub says to one user's GET requests, by path. */
export type Answers = Record<string, unknown>;

/** A restore renumbers revisions. */
const withoutVersions = (key: string, value: unknown): unknown => (key === 'resourceVersion' ? undefined : value);

/** A refusal for lack of rights counts as an answer. Any other failure throws. */
export async function readAnswers({ client }: Access, paths: string[]): Promise<Answers> {
  const answers: Answers = {};
  for (const path of paths) {
    const answer = await client.request({ method: 'GET', path }).catch((error: unknown) => {
      if (!hasCode(error, 403)) throw error;
      return { code: error.code };
    });
    answers[path] = JSON.parse(JSON.stringify(answer, withoutVersions));
  }
  return answers;
}

const NEWER_CONDITIONS = ['Reconciling', 'Stalled', 'RolledBack', 'RolledOut'];

/** The only messages that have been reworded, each with what release 0.1.0 says. Their reasons are the same. */
const REWORDED = [
  ['): Revision 1 has yet to reach wave rest', ')'],
  ['Revision 1 has yet to reach wave rest', 'the rollout is at wave 1, and this cluster comes later'],
] as const;

/**
 * Answers as release 0.1.0 could have given them. A later hub may add fields and conditions, but may not drop or change
 * any. `toMatchObject` allows for the fields, but compares a list by its length, so the conditions are taken out here,
 * and so is the Namespace `kube-system`.
 */
export function withoutNewerConditions<T>(answers: T): T {
  const isOld = ({ type }: Condition): boolean => !NEWER_CONDITIONS.includes(type);
  const trimmed = (key: string, value: unknown): unknown => {
    if (key === 'items' && Array.isArray(value))
      return (value as KubeObject[]).filter(({ metadata }) => metadata?.name !== 'kube-system');
    return key === 'conditions' && Array.isArray(value) ? (value as Condition[]).filter(isOld) : value;
  };
  const text = REWORDED.reduce((all, [now, then]) => all.replaceAll(now, then), JSON.stringify(answers, trimmed));
  return JSON.parse(text) as T;
}
