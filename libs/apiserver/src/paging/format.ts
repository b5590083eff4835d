import { createHash } from 'node:crypto';

// How a record is stored in pages. Every later release must be able to read these forms.

/** Stands at a record's key in place of its JSON, which is the text of these pages, joined. */
export type Header = {
  /** With none, the record does not exist yet: the header only reserves its key. */
  pages: string[];
  /** Top-level fields that the pages have, and that the record no longer has. */
  omit?: string[];
};

export const PAGES = 'pages/';
export const RESERVATION = JSON.stringify({ pages: [] } satisfies Header);

export function headerIn(value: string): Header | undefined {
  return value.startsWith('{"pages":[') ? (JSON.parse(value) as Header) : undefined;
}

export const digestOfPage = (page: Buffer): string =>
  createHash('sha256').update(page).digest().toString('base64url', 0, 16);

/** `base` is the revision of the record that the write which made the page was to replace. */
export const pageName = (base: number, digest: string): string => `${base}.${digest}`;

export function parsePageName(name: string): { base: number; digest: string } {
  const [base, digest = ''] = name.split('.');
  return { base: Number(base), digest };
}

export const pageKey = (recordKey: string, name: string): string => `${PAGES}${recordKey}/${name}`;

export function parsePageKey(key: string): { recordKey: string; name: string } {
  const at = key.lastIndexOf('/');
  return { recordKey: key.slice(PAGES.length, at), name: key.slice(at + 1) };
}

const without = (json: string, fields: string[]): string =>
  JSON.stringify(Object.fromEntries(Object.entries(JSON.parse(json) as object).filter(([at]) => !fields.includes(at))));

export function joinPages({ omit }: Header, texts: string[]): string {
  return omit ? without(texts.join(''), omit) : texts.join('');
}

/** A stored value without one top-level field, for a caller that sees one key at a time and so cannot join pages. */
export function withoutField(stored: string, field: string): string {
  const header = headerIn(stored);
  if (!header) return without(stored, [field]);
  return JSON.stringify({ pages: header.pages, omit: [...new Set(header.omit).add(field)] } satisfies Header);
}
