import { blockLines, blockMember, flowMember, inline, membersOf, takesLines, type Member } from './spell.js';
import { isMergeKey, nameOf, type Layout, type ListValue, type MapValue, type Slot, type Value } from './value.js';

/** What a collection's text is to become: the value for each slot that stays, and the members to put in. */
interface Arrangement {
  kept: Map<Slot, Value>;
  /** By the slot that they go before. Those with none go last. */
  added: Map<Slot | undefined, Member[]>;
}

export const lineBreakOf = (text: string): string => /\r\n?|\n/.exec(text)?.[0] ?? '\n';

/** The text with `value` in the place of its first document. All that is unchanged stays, byte for byte. */
export function rewritten(text: string, root: Slot, value: Value): string {
  const editor = new Editor(text);
  editor.write(root, value, undefined);
  return editor.result();
}

function arrangeList({ members }: ListValue): Arrangement {
  const arrangement: Arrangement = { kept: new Map(), added: new Map() };
  let waiting: Member[] = [];
  for (const { slot, value } of members) {
    if (slot) {
      arrangement.kept.set(slot, value);
      arrangement.added.set(slot, waiting);
      waiting = [];
    } else waiting.push({ value });
  }
  arrangement.added.set(undefined, waiting);
  return arrangement;
}

function arrangeMap({ members }: MapValue, { slots, inherited }: Layout): Arrangement {
  // An inherited key can be removed only by writing out the others in place of `<<`.
  const inherits = [...inherited.keys()].every((name) => members.has(name));
  const kept = new Map<Slot, Value>();
  const written = new Set<string>();
  // Of two equal keys, the last counts.
  for (const slot of slots.toReversed()) {
    const name = slot.key ? nameOf(slot.key) : '';
    const value = members.get(name)?.value;
    if (isMergeKey(slot.key)) {
      if (inherits) kept.set(slot, slot.value);
    } else if (value && (slot.afterIndicator !== undefined || value === slot.value)) {
      kept.set(slot, written.has(name) ? slot.value : value);
      written.add(name);
    }
  }
  const isNew = ([name, { value }]: [string, Member]): boolean =>
    !written.has(name) && !(inherits && inherited.get(name) === value);
  return { kept, added: new Map([[undefined, [...members].filter(isNew).map(([, member]) => member)]]) };
}

class Editor {
  readonly #text: string;
  readonly #lineBreak: string;
  /** What follows a colon or a comma: nothing, in JSON that is written tightly. */
  readonly #space: string;
  readonly #edits: { from: number; to: number; text: string }[] = [];
  /** The values that still stand where they did, so that an alias of one still means the same. */
  readonly #intact = new Set<Value>();

  constructor(text: string) {
    this.#text = text;
    this.#lineBreak = lineBreakOf(text);
    this.#space = /^\s*[[{]/.test(text) && !/[:,]\s["[{]|":\s|\n./.test(text) ? '' : ' ';
  }

  result(): string {
    let at = 0;
    const pieces = this.#edits
      .sort((a, b) => a.from - b.from)
      .map(({ from, to, text }) => {
        const untouched = this.#text.slice(at, Math.max(at, from));
        at = Math.max(at, to);
        return untouched + text;
      });
    return pieces.join('') + this.#text.slice(at);
  }

  write(slot: Slot, value: Value, parent: Layout | undefined): void {
    const original = slot.value;
    if (slot.key) this.#intact.add(slot.key);
    if (slot.form === 'alias') {
      if (value !== original || !this.#intact.has(value)) this.#replace(slot, value, parent);
      return;
    }
    const layout = original.kind === 'scalar' ? undefined : original.layout;
    // Even an unchanged collection is gone through, for the aliases in it.
    if (
      layout &&
      value.kind !== 'scalar' &&
      value.layout === layout &&
      (layout.isFlow || membersOf(value).length > 0)
    ) {
      const arrangement = value.kind === 'map' ? arrangeMap(value, layout) : arrangeList(value);
      if (layout.isFlow) this.#writeFlow(layout, arrangement);
      else this.#writeBlock(layout, arrangement);
    } else if (value !== original) this.#replace(slot, value, parent);
    if (value === original) this.#intact.add(value);
  }

  #replace(slot: Slot, value: Value, parent: Layout | undefined): void {
    const { start, valueStart, end, form, key, afterIndicator = valueStart } = slot;
    const isQuoted = form === 'inline' && /["'[{]/.test(this.#text.charAt(valueStart));
    if (!parent) {
      const isBlock = takesLines(value) && !isQuoted && this.#columnOf(start) === 0;
      return this.#edit(start, end, isBlock ? this.#joined(blockLines(value), 0) : inline(value, true, this.#space));
    }
    if (parent.isFlow || isQuoted || !takesLines(value)) {
      const text = inline(value, parent.isFlow || isQuoted, this.#space);
      if (form === 'block') return this.#edit(afterIndicator, this.#lineEnd(end), ` ${text}`);
      // Only after a quoted key may a value touch the colon.
      const isTight = valueStart === afterIndicator && slot.afterIndicator !== undefined;
      const needsSpace = isTight && !(parent.isFlow && key?.spelling?.endsWith('"'));
      return this.#edit(valueStart, end, needsSpace ? ` ${text}` : text);
    }
    const column = this.#columnOf(start) + 2;
    const lines = this.#joined(blockLines(value), column);
    const lineEnd = this.#lineEnd(end);
    const comment = form === 'block' ? '' : this.#text.slice(end, lineEnd);
    const isBelow = key !== undefined || comment.trim() !== '';
    this.#edit(afterIndicator, lineEnd, isBelow ? comment + this.#newLine(column) + lines : ` ${lines}`);
  }

  #writeBlock(layout: Layout, { kept, added }: Arrangement): void {
    const { slots } = layout;
    const column = this.#columnOf(slots[0]?.start ?? 0);
    const textOf = (members: Member[]): string => this.#joined(members.flatMap(blockMember), column);
    let previous: Slot | undefined;
    const append = (members: Member[], { end }: Slot): void => {
      const at = this.#lineEnd(end);
      if (members.length > 0) this.#edit(at, at, this.#newLine(column) + textOf(members));
    };
    for (const [index, slot] of slots.entries()) {
      const value = kept.get(slot);
      const before = added.get(slot) ?? [];
      if (value) {
        if (previous) append(before, previous);
        else if (before.length > 0) this.#edit(slot.start, slot.start, textOf(before) + this.#newLine(column));
        this.write(slot, value, layout);
        previous = slot;
      } else if (kept.size === 0 && index === 0) {
        this.#edit(slot.start, this.#lineEnd(slot.end), textOf(added.get(undefined) ?? []));
      } else this.#removeLines(slot, previous || kept.size === 0 ? undefined : slots[index + 1]);
    }
    if (previous) append(added.get(undefined) ?? [], previous);
  }

  /** `next` is given while no member comes before this one, whose line may then begin with a parent's "-". */
  #removeLines({ start, end }: Slot, next: Slot | undefined): void {
    const lineStart = start - this.#columnOf(start);
    const lineEnd = this.#lineEnd(end);
    if (!next) return this.#edit(lineStart - (this.#text.endsWith('\r\n', lineStart) ? 2 : 1), lineEnd, '');
    // What follows moves up to where this began, be it the next member or a comment on it.
    this.#edit(start, lineEnd + this.#text.slice(lineEnd, next.start + 1).search(/\S/), '');
  }

  #writeFlow(layout: Layout, { kept, added }: Arrangement): void {
    const { slots, start } = layout;
    const gap = this.#gapIn(layout);
    const textsOf = (members: Member[] = []): string[] => members.map((member) => flowMember(member, this.#space));
    const last = slots.findLast((slot) => kept.has(slot));
    const appended = textsOf(added.get(undefined));
    if (!last) this.#edit(start + 1, start + 1, appended.join(`,${this.#space}`));
    for (const [index, slot] of slots.entries()) {
      const value = kept.get(slot);
      if (value) {
        for (const text of textsOf(added.get(slot))) this.#edit(slot.start, slot.start, `${text},${gap}`);
        this.write(slot, value, layout);
        if (slot === last) for (const text of appended) this.#edit(slot.end, slot.end, `,${gap}${text}`);
        if (slot === last && slots.at(-1)?.comma === undefined) this.#removeComma(slot);
        continue;
      }
      // The blank space on the side of the nearest kept member goes too, unless there is a comment in it.
      const isTrailing = !last || slot.start > last.start;
      const [from, to] = isTrailing
        ? [(slots[index - 1]?.comma ?? start) + 1, slot.start]
        : [(slot.comma ?? slot.end) + 1, slots[index + 1]?.start ?? 0];
      if (this.#text.slice(from, to).trim() === '') this.#edit(from, to, '');
      this.#edit(slot.start, slot.end, '');
      this.#removeComma(slot);
    }
  }

  #removeComma({ comma }: Slot): void {
    if (comma !== undefined) this.#edit(comma, comma + 1, '');
  }

  /** What separates the members of a collection in brackets, after the comma. */
  #gapIn({ slots, start }: Layout): string {
    const last = slots.at(-1);
    const before = last ? this.#text.slice(slots.at(-2)?.comma ?? start, last.start) : '';
    const lineStart = Math.max(before.lastIndexOf('\n'), before.lastIndexOf('\r')) + 1;
    return lineStart > 0 ? this.#lineBreak + before.slice(lineStart) : this.#space;
  }

  #edit(from: number, to: number, text: string): void {
    this.#edits.push({ from, to, text });
  }

  #columnOf(offset: number): number {
    let start = offset;
    while (start > 0 && !'\r\n'.includes(this.#text.charAt(start - 1))) start--;
    return offset - start;
  }

  #lineEnd(offset: number): number {
    let end = offset;
    while (end < this.#text.length && !'\r\n'.includes(this.#text.charAt(end))) end++;
    return end;
  }

  #newLine(column: number): string {
    return this.#lineBreak + ' '.repeat(column);
  }

  #joined(lines: string[], column: number): string {
    return lines.join(this.#newLine(column));
  }
}
