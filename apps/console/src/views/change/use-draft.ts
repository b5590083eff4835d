import { useState } from 'react';
import { useAccess } from '../../data/rights.js';
import { dropDraft, keepDraft, readDraft, type Draft } from './drafts.js';

/** The user's draft of that name. Whoever signs in next in this tab does not see it. */
export function useDraft(name: string): [draft: Draft | undefined, keep: (draft: Draft) => void, drop: () => void] {
  const id = JSON.stringify([useAccess().data?.user, name]);
  const [draft, setDraft] = useState(() => readDraft(id));
  const keep = (next: Draft): void => {
    keepDraft(id, next);
    setDraft(next);
  };
  const drop = (): void => {
    dropDraft(id);
    setDraft(undefined);
  };
  return [draft, keep, drop];
}
