/** What was typed and, for an edit, the object as it was when the edit began. */
export type Draft = { text: string; base?: string };

const PREFIX = 'umbra-draft ';
const inMemory = new Map<string, Draft>();

export function readDraft(id: string): Draft | undefined {
  return inMemory.get(id) ?? (JSON.parse(sessionStorage.getItem(PREFIX + id) ?? 'null') as Draft | null) ?? undefined;
}

/** A draft outlasts a reload, or a session that ends under it. One that may hold a Secret is never written to disk. */
export function keepDraft(id: string, draft: Draft): void {
  inMemory.set(id, draft);
  sessionStorage.removeItem(PREFIX + id);
  try {
    if (!/\bSecret\b/.test(draft.text + draft.base)) sessionStorage.setItem(PREFIX + id, JSON.stringify(draft));
  } catch {
    // It is too large for the browser's storage, and is kept only in memory.
  }
}

export function dropDraft(id: string): void {
  inMemory.delete(id);
  sessionStorage.removeItem(PREFIX + id);
}

export function forgetDrafts(): void {
  inMemory.clear();
  sessionStorage.clear();
}
