import type { ObjectKey } from '@umbra/api';
import { eachAtOnce } from '@umbra/runtime';
import type { Logger } from 'pino';
import type { Term } from '../term.js';
import type { StatusMarks } from './status-marks.js';

const MAX_PENDING_WRITES = 64;

/** Works on these objects, and then on the marked sources. Says whether any failed. What did is marked again. */
export async function workOff(
  { marks, term, log }: { marks: StatusMarks; term: Term; log: Logger },
  keys: ObjectKey[],
  work: { object(key: ObjectKey): Promise<void>; source(sourceId: string): Promise<void> },
): Promise<boolean> {
  let failed = false;
  const fail = (err: unknown): void => {
    if (!failed && !term.signal.aborted) log.warn({ err }, 'cannot write a status');
    failed = true;
  };
  await eachAtOnce(keys, MAX_PENDING_WRITES, (key) =>
    work.object(key).catch((err: unknown) => {
      fail(err);
      marks.markKeys([key], 'all');
    }),
  );
  await eachAtOnce([...marks.sources], MAX_PENDING_WRITES, (sourceId) => {
    marks.sources.delete(sourceId);
    return work.source(sourceId).catch((err: unknown) => {
      fail(err);
      marks.markSource(sourceId, 'all');
    });
  });
  // No success was claimed for these, and nothing else may lead to them again.
  for (const sourceId of marks.unsettled) marks.markSource(sourceId, []);
  return failed;
}
