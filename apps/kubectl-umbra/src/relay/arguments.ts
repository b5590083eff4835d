/** A flag, with the words that spell it. Short names are given as their long ones where we know them. */
export interface Flag {
  name: string;
  value: string | undefined;
  /** The position of its first word, and how many words it takes. */
  at: number;
  length: number;
}

/** As much of a kubectl command line as routing it takes. All else is passed on unread. */
export interface Invocation {
  words: string[];
  verb: string | undefined;
  verbAt: number;
  /** Complete only for the verbs that work on pods: another verb's flag values may be among them. */
  operands: string[];
  flags: Flag[];
}

/** kubectl's global flags that choose the hub, the credentials or the namespace. */
const CONNECTION = [
  ...['kubeconfig', 'context', 'cluster', 'user', 'namespace', 'token', 'username', 'password'],
  ...['as', 'as-group', 'as-uid', 'certificate-authority', 'client-certificate', 'client-key'],
  ...['tls-server-name', 'request-timeout', 'cache-dir', 'insecure-skip-tls-verify'],
];
const ROUTING = ['cluster-id', 'cluster-selector', 'all-clusters', 'server'];
const SWITCHES = ['all-clusters', 'insecure-skip-tls-verify'];
const VALUED = new Set(
  [
    ...CONNECTION,
    ...ROUTING,
    ...['v', 'vmodule', 'profile', 'profile-output', 'log-flush-frequency', 'kuberc', 'output', 'filename'],
    ...['container', 'selector', 'limit-bytes', 'max-log-requests', 'pod-running-timeout', 'since', 'since-time'],
    ...['tail', 'retries', 'address'],
  ].filter((name) => !SWITCHES.includes(name)),
);
const SHORT: Record<string, string> = {
  c: 'container',
  f: 'filename',
  h: 'help',
  i: 'stdin',
  l: 'selector',
  n: 'namespace',
  o: 'output',
  s: 'server',
  t: 'tty',
  w: 'watch',
};
/** Short flags of various verbs whose attached value must not be read as more flags. */
const OTHER_VALUED_SHORT = 'LkeRp';

export function scan(words: string[]): Invocation {
  const found: Invocation = { words, verb: undefined, verbAt: -1, operands: [], flags: [] };
  for (let at = 0; at < words.length && words[at] !== '--'; at++) {
    const word = words[at] ?? '';
    if (word.startsWith('-') && word !== '-') {
      const named = word.startsWith('--') ? [longFlag(word)] : shortFlags(word, found.verb);
      const last = named.at(-1);
      const takesNext = last !== undefined && last.value === undefined && VALUED.has(last.name);
      if (takesNext) last.value = words[at + 1];
      found.flags.push(...named.map((flag) => ({ ...flag, at, length: takesNext ? 2 : 1 })));
      if (takesNext) at++;
    } else if (found.verb === undefined) {
      found.verb = word;
      found.verbAt = at;
    } else found.operands.push(word);
  }
  return found;
}

function longFlag(word: string): Pick<Flag, 'name' | 'value'> {
  const equals = word.indexOf('=');
  return equals < 0
    ? { name: word.slice(2), value: undefined }
    : { name: word.slice(2, equals), value: word.slice(equals + 1) };
}

function shortFlags(word: string, verb: string | undefined): Pick<Flag, 'name' | 'value'>[] {
  const flags: Pick<Flag, 'name' | 'value'>[] = [];
  for (let index = 1; index < word.length; index++) {
    const letter = word.charAt(index);
    const name = letter === 'f' && verb === 'logs' ? 'follow' : (SHORT[letter] ?? letter);
    const rest = word.slice(index + 1);
    const isValued = VALUED.has(name) || (verb !== 'logs' && OTHER_VALUED_SHORT.includes(letter));
    if (rest !== '' && (isValued || rest.startsWith('='))) return [...flags, { name, value: rest.replace(/^=/, '') }];
    flags.push({ name, value: undefined });
  }
  return flags;
}

export function valueOf({ flags }: Invocation, name: string): string | undefined {
  return flags.findLast((flag) => flag.name === name)?.value;
}

export function has({ flags }: Invocation, name: string): boolean {
  return flags.some((flag) => flag.name === name);
}

export function isOn({ flags }: Invocation, name: string): boolean {
  const flag = flags.findLast((each) => each.name === name);
  return flag !== undefined && !/^(false|f|0)$/i.test(flag.value ?? '');
}

/** The flags that another kubectl command needs to reach the same hub as the same user. */
export function connectionFlags({ flags }: Invocation): string[] {
  return flags
    .filter(({ name }) => CONNECTION.includes(name))
    .map(({ name, value }) => (value === undefined ? `--${name}` : `--${name}=${value}`));
}

/**
 * The command without the flags that route it. `added` goes straight after the verb: at the end, a flag that lacks its
 * value would swallow it, and the command would run against the hub instead of the cluster.
 */
export function rewritten({ words, flags, verbAt }: Invocation, added: string[]): string[] {
  const ours = flags.filter(({ name }) => ROUTING.includes(name));
  const isOurs = (index: number): boolean => ours.some(({ at, length }) => index >= at && index < at + length);
  return words.flatMap((word, index) => (isOurs(index) ? [] : index === verbAt ? [word, ...added] : [word]));
}
