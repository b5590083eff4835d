export type Span = { type: 'text' | 'link' | 'code'; text: string };

/** Controls but tab and line feed, and the marks that reorder the text around them. */
const HIDDEN = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;

/** Somebody else's text, with what would be invisible or misleading spelt out. */
export const visible = (text: string): string =>
  text.replace(HIDDEN, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);

/** A message's pieces. Only http and https become links, and a link shows its whole address. */
export function spansOf(message: string): Span[] {
  return visible(message)
    .split(/(`[^`\n]+`|\bhttps?:\/\/[^\s<>"'`\\]*[^\s<>"'`\\.,;:!?)\]])/)
    .map((text, at): Span => {
      if (at % 2 === 0) return { type: 'text', text };
      if (text.startsWith('`')) return { type: 'code', text: text.slice(1, -1) };
      return { type: URL.canParse(text) ? 'link' : 'text', text };
    })
    .filter(({ text }) => text !== '');
}

export const capitalized = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);
