import { composeYaml, resolveScalar } from '@umbra/kube';
import { isAlias, isMap, isPair, isScalar, isSeq, type CST, type ParsedNode, type Scalar } from 'yaml';
import { isMergeKey, nameOf } from './value.js';
import type { Layout, ListValue, MapValue, ScalarValue, Slot, Value } from './value.js';

const isProperty = ({ type }: CST.SourceToken): boolean => type === 'tag' || type === 'anchor';
const isIndicator = ({ type }: CST.SourceToken): boolean => type === 'map-value-ind' || type === 'seq-item-ind';
const isContent = (token: CST.SourceToken): boolean =>
  isProperty(token) || isIndicator(token) || token.type === 'explicit-key-ind';
const endOf = ({ offset, source }: CST.SourceToken): number => offset + source.length;

/** The first document in YAML or JSON text, with the place of everything in it. Nothing if there is none. */
export function readDocument(text: string): Slot | undefined {
  // The parser does not know a lone CR as a line break. This leaves every offset as it is.
  const parsed = text.replace(/\r(?!\n)/g, '\n');
  const contents = composeYaml(parsed)?.contents;
  return contents ? new Reader(parsed).slot(contents, []) : undefined;
}

class Reader {
  readonly #text: string;
  readonly #anchors = new Map<string, Value>();

  constructor(text: string) {
    this.#text = text;
  }

  /** `before` is the tokens between the key, or the member's start, and the value. */
  slot(node: ParsedNode | null, before: CST.SourceToken[]): Slot {
    const value = this.#value(node, before.find(({ type }) => type === 'tag')?.source);
    const indicator = before.find(isIndicator);
    const last = before.findLast(isContent);
    const isEmpty = !node || (isScalar(node) && node.range[0] === node.range[1]);
    const [start, nodeEnd] = isEmpty ? Array<number>(2).fill(last ? endOf(last) : (node?.range[0] ?? 0)) : node.range;
    const layout = isAlias(node) || value.kind === 'scalar' ? undefined : value.layout;
    const isBlockText = isScalar(node) && node.type?.startsWith('BLOCK');
    let end = nodeEnd ?? 0;
    if (layout && !layout.isFlow) end = layout.slots.at(-1)?.end ?? end;
    if (isBlockText) end -= /\r?\n$/.exec(this.#text.slice(end - 2, end))?.[0].length ?? 0;
    return {
      start: before.find(isContent)?.offset ?? start ?? 0,
      afterIndicator: indicator && endOf(indicator),
      valueStart: before.find(isProperty)?.offset ?? start ?? 0,
      end,
      value,
      form: isAlias(node) ? 'alias' : isBlockText || layout?.isFlow === false ? 'block' : 'inline',
    };
  }

  #value(node: ParsedNode | null, tag: string | undefined): Value {
    // An alias with no anchor has been refused by now.
    if (isAlias(node)) return this.#anchors.get(node.source) as Value;
    if (!node) return { kind: 'scalar', json: null };
    const value = isScalar(node) ? this.#scalar(node) : this.#collection(node);
    value.tag = tag;
    if (node.anchor) this.#anchors.set(node.anchor, value);
    return value;
  }

  #scalar(node: Scalar.Parsed): ScalarValue {
    const text = this.#text.slice(node.range[0], node.range[1]);
    const json = resolveScalar(node) as ScalarValue['json'];
    // JSON patches see a number that JavaScript cannot hold as its digits.
    const isInexact = typeof json === 'number' && !(Math.abs(json) <= Number.MAX_SAFE_INTEGER);
    const isOneLine = text !== '' && !text.includes('\n') && !node.type?.startsWith('BLOCK');
    return { kind: 'scalar', json: isInexact ? text : json, spelling: isOneLine ? text : undefined };
  }

  #collection(node: ParsedNode): MapValue | ListValue {
    if (!isMap(node) && !isSeq(node)) throw new Error('the YAML has a node of an unknown kind');
    const token = node.srcToken;
    const items: CST.CollectionItem[] = token?.items ?? [];
    const commas = items.flatMap(({ start }) => start.filter(({ type }) => type === 'comma'));
    // Comments at the end of a collection make an item of their own.
    const filled = items.filter(({ start, sep, value }) => sep ?? value ?? start.some(isContent));
    const slots = node.items.map((member, index): Slot => {
      const item = (isPair(member) ? member.srcToken : filled[index]) ?? { start: [] };
      const slot = isPair(member) ? this.#pair(member.key, member.value, item) : this.slot(member, item.start);
      return { ...slot, comma: commas[index]?.offset };
    });
    // The pair in `[key: value]` is a map with no braces of its own, and so cannot take another.
    const layout: Layout | undefined = token && {
      isFlow: token.type === 'flow-collection',
      start: node.range[0],
      slots,
      inherited: new Map(),
    };
    if (isSeq(node)) return { kind: 'list', layout, members: slots.map((slot) => ({ slot, value: slot.value })) };
    const members: MapValue['members'] = new Map();
    for (const [name, member] of slots.filter(({ key }) => isMergeKey(key)).flatMap(({ value }) => mergedFrom(value))) {
      if (members.has(name)) continue;
      members.set(name, member);
      layout?.inherited.set(name, member.value);
    }
    for (const { key, value } of slots) if (key && !isMergeKey(key)) members.set(nameOf(key), { key, value });
    return { kind: 'map', layout, members };
  }

  #pair(keyNode: ParsedNode, valueNode: ParsedNode | null, { start, sep = [] }: CST.CollectionItem): Slot {
    const key = this.slot(keyNode, start);
    const slot = this.slot(valueNode, sep);
    // A key that is not a scalar has been refused by now.
    return { ...slot, start: key.start, end: Math.max(key.end, slot.end), key: key.value as ScalarValue };
  }
}

function mergedFrom(value: Value): [string, { key: ScalarValue; value: Value }][] {
  if (value.kind === 'list') return value.members.flatMap((member) => mergedFrom(member.value));
  return value.kind === 'map' ? [...value.members] : [];
}
