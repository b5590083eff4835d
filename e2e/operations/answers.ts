import { hasCode } from '@umbra/kube';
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
