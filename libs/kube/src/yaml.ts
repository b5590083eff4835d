import { Composer, CST, isAlias, isMap, isScalar, isSeq, Lexer, LineCounter, Parser, Scalar, stringify } from 'yaml';
import type { Document, YAMLMap } from 'yaml';
import { checkJson, formatPath, MAX_DEPTH, parseJson, setField, tooDeep } from './json.js';
import { isJsonObject, type Json, type JsonObject } from './object.js';
import { badRequest } from './status.js';

/** The parser keeps some hundreds of bytes for each token, so the byte limit of a body is not bound enough. */
const MAX_TOKENS = 600_000;
/** How much aliases may add to a document, in characters. A value counts for at least `VALUE_WEIGHT`. */
const MAX_ALIAS_GROWTH = 3 * 1024 * 1024;
const VALUE_WEIGHT = 8;

type OnDuplicate = (field: string) => void;
type Path = (string | number)[];

/** Types a plain scalar as Kubernetes does: YAML 1.1, but with dates and base-60 numbers left as text. */
function resolvePlain(text: string): Json {
  if (/^(|~|null|Null|NULL)$/.test(text)) return null;
  if (/^(y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON)$/.test(text)) return true;
  if (/^(n|N|no|No|NO|false|False|FALSE|off|Off|OFF)$/.test(text)) return false;
  if (/^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/.test(text)) return NaN;
  if (!/^[-+.\d]/.test(text)) return text;
  const digits = text.replaceAll('_', '').replace(/^[-+]/, '');
  const sign = text.startsWith('-') ? -1 : 1;
  if (/^0[0-7]+$/.test(digits)) return sign * parseInt(digits, 8) + 0;
  const numeric = /^(0x[\da-f]+|0o[0-7]+|0b[01]+|(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?)$/i.test(digits);
  return numeric && Number.isFinite(Number(digits)) ? sign * Number(digits) + 0 : text;
}

/**
 * What Kubernetes reads a scalar of a document from `composeYaml` as.
 * @internal
 */
export function resolveScalar({ value, type, tag }: Scalar): Json {
  const text = String(value);
  if (tag === undefined) return type === 'PLAIN' ? resolvePlain(text) : text;
  if (tag === 'tag:yaml.org,2002:binary') return Buffer.from(text, 'base64').toString();
  return /^tag:yaml.org,2002:(int|float|bool|null)$/.test(tag) ? resolvePlain(text) : text;
}

class DocumentReader {
  readonly #anchors = new Map<string, { value: Json; weight: number }>();
  readonly #onDuplicate: OnDuplicate | undefined;
  #weight = 0;
  #aliased = 0;

  constructor(onDuplicate: OnDuplicate | undefined) {
    this.#onDuplicate = onDuplicate;
  }

  read(node: unknown, path: Path): Json {
    if (path.length > MAX_DEPTH) throw tooDeep();
    if (isAlias(node)) return this.#alias(node.source);
    if (!isScalar(node) && !isMap(node) && !isSeq(node)) return null;
    const before = this.#weight;
    let value: Json;
    if (isScalar(node)) value = resolveScalar(node);
    else if (isMap(node)) value = this.#map(node, path);
    else value = node.items.map((item, index) => this.read(item, [...path, index]));
    this.#weight += VALUE_WEIGHT + (typeof value === 'string' ? value.length : 0);
    if (node.anchor) this.#anchors.set(node.anchor, { value, weight: this.#weight - before });
    return value;
  }

  #alias(name: string): Json {
    const anchor = this.#anchors.get(name);
    if (!anchor) throw badRequest(`invalid YAML: the alias *${name} follows no complete anchor of that name`);
    this.#weight += anchor.weight;
    this.#aliased += anchor.weight;
    if (this.#aliased > MAX_ALIAS_GROWTH) throw badRequest('invalid YAML: its aliases expand to more than 3 MiB');
    return anchor.value;
  }

  #map(node: YAMLMap, path: Path): JsonObject {
    const object: JsonObject = {};
    const written = new Set<string>();
    for (const pair of node.items) {
      const name = this.read(pair.key, path);
      if (typeof name === 'object') throw badRequest(`invalid YAML: a key in "${formatPath(path)}" is not a scalar`);
      const key = String(name);
      const value = this.read(pair.value, [...path, key]);
      if (key === '<<' && isScalar(pair.key) && pair.key.type === 'PLAIN') {
        for (const source of (Array.isArray(value) ? value : [value]).toReversed()) {
          if (!isJsonObject(source)) throw badRequest(`invalid YAML: << in "${formatPath(path)}" needs a mapping`);
          for (const [field, merged] of Object.entries(source)) setField(object, field, merged ?? null);
        }
        continue;
      }
      if (written.has(key)) this.#onDuplicate?.(formatPath([...path, key]));
      written.add(key);
      setField(object, key, value);
    }
    return object;
  }
}

/** Feeds the parser by hand, to stop at a limit before a hostile document has been built. */
function* boundedTokens(text: string, lines: LineCounter): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  let count = 0;
  for (const lexeme of new Lexer().lex(text)) {
    if (++count > MAX_TOKENS) throw badRequest(`the YAML has more than ${MAX_TOKENS} tokens; send it as JSON`);
    if (parser.stack.length > MAX_DEPTH + 2) throw tooDeep();
    yield* parser.next(lexeme);
  }
  yield* parser.end();
}

/** Each document in turn, with its scalars still as text. It throws on coming to one that is invalid. */
function* documentsIn(text: string, keepSourceTokens: boolean): Generator<Document.Parsed> {
  const lines = new LineCounter();
  const composer = new Composer({ schema: 'failsafe', uniqueKeys: false, resolveKnownTags: false, keepSourceTokens });
  for (const document of composer.compose(boundedTokens(text, lines))) {
    const [error] = document.errors;
    if (error) throw badRequest(`invalid YAML at line ${lines.linePos(error.pos[0]).line}: ${error.message}`);
    yield document;
  }
}

/**
 * The first document that is not empty, with its tokens, for editing. It is within the limits of `parseYaml`.
 * @internal
 */
export function composeYaml(text: string): Document.Parsed | undefined {
  for (const document of documentsIn(text, true)) {
    const { contents } = document;
    new DocumentReader(undefined).read(contents, []);
    if (contents && contents.range[1] > contents.range[0]) return document;
  }
  return undefined;
}

/** Every document that is not empty. Of two equal keys the last wins. */
export function parseYamlDocuments(text: string, onDuplicate?: OnDuplicate): Json[] {
  // Most apply patches are JSON, which has a far quicker parser.
  if (/^\s*\{\s*"/.test(text)) {
    try {
      return [parseJson(text, onDuplicate)];
    } catch {
      // It may be YAML in flow style. If not, the same fault is found below.
    }
  }
  const reader = new DocumentReader(onDuplicate);
  const documents: Json[] = [];
  for (const document of documentsIn(text.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n'), false)) {
    const value = reader.read(document.contents, []);
    checkJson(value);
    if (value !== null) documents.push(value);
  }
  return documents;
}

/** The one document in `text`, or null if there is none. */
export function parseYaml(text: string, onDuplicate?: OnDuplicate): Json {
  const documents = parseYamlDocuments(text, onDuplicate);
  if (documents.length > 1) throw badRequest(`expected one YAML document, found ${documents.length}`);
  return documents[0] ?? null;
}

/** Quotes whatever YAML 1.1 or 1.2 would read as anything but a string. */
export function toYaml(value: unknown): string {
  // The library would write a text of only spaces and line breaks as a block, which loses the spaces.
  const quoteBlank = (_name: unknown, found: unknown): unknown =>
    typeof found === 'string' && /^\s+$/.test(found)
      ? Object.assign(new Scalar(found), { type: Scalar.QUOTE_DOUBLE })
      : found;
  return stringify(value, quoteBlank, {
    compat: 'yaml-1.1',
    aliasDuplicateObjects: false,
    indentSeq: false,
    lineWidth: 0,
    customTags: [
      // Go reads a few more spellings as numbers, such as `0X1F` and `-0o7`. A tag that claims them has them quoted.
      { tag: '!number', default: true, test: /^([-+.\d][-+.\w]*(?<![g-z])|<<)$/, resolve: (text: string) => text },
    ],
  });
}
