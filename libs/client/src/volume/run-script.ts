import { randomUUID } from 'node:crypto';
import { PassThrough } from 'node:stream';
import type { Client } from '../client.js';
import { errorFromScript, VolumeError } from './errors.js';

/** Where a claim's files are: a directory in a running container. */
export interface Mount {
  client: Client;
  pod: { namespace: string; name: string };
  container: string;
  root: string;
  /** Aborts when the caller does, or when the pod is lost. */
  signal: AbortSignal;
}

const MAX_TEXT_BYTES = 128 * 1024 * 1024;
const MAX_COMPLAINT_BYTES = 16 * 1024;

// Kubernetes can drop the end of a command's output once the command has ended, and still report success. So a script's
// output is followed by a random mark ($0), its exit code, its complaints and the mark again, and the command lives on
// until we have read that and hung up. The traps make each shell wait for its command when both are stopped, since many
// a container's first process never reaps an orphan.
const reporting = (script: string): string => `
export LC_ALL=C; unset CDPATH TAR_OPTIONS
report() {
  trap 'exit 1' TERM
  complaints=$(trap 'exit 1' TERM; exec 2>&1 >&3; ${script})
  printf '%s%s %s%s' "$0" "$?" "$complaints" "$0"
}
exec 3>&1
`;

/** Its input ends when we hang up. It then stops its own process group, lest a tar block for good on its output. */
const AS_READER = `report "$@" & cat >/dev/null; trap : TERM; kill -TERM -$$; wait`;
const AS_WRITER = `report "$@"; cat >/dev/null; sleep 2`;

/** What a script prints, as it arrives. It throws at the end unless the script succeeded and all of that arrived. */
export async function* runScript(
  { client, pod, container, root, signal }: Mount,
  script: string,
  args: string[],
  input?: AsyncIterable<Uint8Array>,
): AsyncGenerator<Buffer> {
  const mark = randomUUID();
  const command = ['sh', '-c', reporting(script) + (input ? AS_WRITER : AS_READER), mark, root, ...args];
  const hangUp = new AbortController();
  const stdout = new PassThrough().on('error', () => undefined);
  const ending = client
    .exec(pod, command, {
      container,
      stdin: input ?? new PassThrough(),
      mustEndInput: input !== undefined,
      stdout,
      signal: AbortSignal.any([signal, hangUp.signal]),
    })
    .then(
      ({ exitCode, stderr }) => {
        const said = [`code ${exitCode}`, stderr.trim().slice(0, 500)].filter(Boolean).join(': ');
        return new VolumeError('CutShort', `the stream from pod ${pod.name} ended early (${said})`);
      },
      (error: unknown) => error,
    )
    .finally(() => stdout.end());
  try {
    const report = yield* untilReport(stdout, mark);
    if (report === undefined) throw await ending;
    if (!report.startsWith('0 ')) throw errorFromScript(report.replace(/^\d+ /, ''));
  } finally {
    hangUp.abort();
    await ending;
  }
}

/** Yields what comes before the mark, and returns what stands between the two marks, unless the stream ends first. */
export async function* untilReport(
  output: AsyncIterable<Buffer>,
  mark: string,
): AsyncGenerator<Buffer, string | undefined> {
  let held: Buffer = Buffer.alloc(0);
  let isReport = false;
  for await (const chunk of output) {
    held = held.length === 0 ? chunk : Buffer.concat([held, chunk]);
    if (!isReport) {
      const at = held.indexOf(mark);
      isReport = at >= 0;
      const length = isReport ? at : held.length - beginningOf(mark, held);
      if (length > 0) yield held.subarray(0, length);
      held = held.subarray(isReport ? at + mark.length : length);
    }
    if (!isReport) continue;
    const end = held.indexOf(mark);
    if (end >= 0 || held.length > MAX_COMPLAINT_BYTES) return held.toString('utf8', 0, end >= 0 ? end : undefined);
  }
  return undefined;
}

/** How many of the last bytes might be the first of a mark. */
function beginningOf(mark: string, bytes: Buffer): number {
  const tail = bytes.toString('latin1', Math.max(0, bytes.length - mark.length));
  let length = tail.length;
  while (!mark.startsWith(tail.slice(tail.length - length))) length--;
  return length;
}

export async function textOfScript(...call: Parameters<typeof runScript>): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of runScript(...call)) {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > MAX_TEXT_BYTES) throw new VolumeError('Failed', 'the names of the files take more than 128 MiB');
  }
  return Buffer.concat(chunks).toString();
}
