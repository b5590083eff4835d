import { execFile } from 'node:child_process';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { toYaml, type JsonObject } from '@umbra/kube';
import { coerce, gte } from 'semver';
import { ChartError } from '../chart-error.js';
import { startRelay, type RelayOptions } from './relay.js';

export type HelmRun = Omit<RelayOptions, 'onFailure'> & {
  /** In base64. */
  archive: string;
  release: string;
  namespace: string;
  values: JsonObject;
  flags: string[];
};

const run = promisify(execFile);

/** The first with `--take-ownership`. */
const OLDEST = '3.17.0';
/** Linux lets one allocation of any size pass the limit on memory. The one on address space, of which Helm reserves 1.4 GiB, stops it. */
const LIMIT = { memoryMiB: 1024, addressSpaceMiB: 4096, outputMiB: 32 };
const WITHIN_LIMITS = `ulimit -v ${LIMIT.addressSpaceMiB * 1024}; ulimit -d ${LIMIT.memoryMiB * 1024} && exec nice "$@"`;

type Failure = Error & { code?: string | number; killed?: boolean; stderr?: Buffer };

/** The real `helm` program. */
export class Helm {
  #found: Promise<{ path: string; major: number }> | undefined;

  constructor(
    /** A path, or a name to look for on `PATH`. */
    readonly program: string,
    readonly timeoutMs: number,
  ) {}

  /** Rejects unless there is a program that will do. */
  async check(): Promise<void> {
    await this.#find();
  }

  /** What `helm template` prints. It gets an empty home, and nothing of the hub's environment. */
  async template(request: HelmRun, signal: AbortSignal): Promise<Buffer> {
    const { path, major } = await this.#find();
    const { archive, release, namespace, values, flags } = request;
    const failed = new AbortController();
    const home = await mkdtemp(join(tmpdir(), 'umbra-chart-'));
    const relay = await startRelay({ ...request, onFailure: (error) => failed.abort(error) });
    try {
      const contexts = [{ name: 'relay', context: { cluster: 'relay' } }];
      const kubeconfig = {
        'current-context': 'relay',
        contexts,
        clusters: [{ name: 'relay', cluster: { server: relay.url } }],
      };
      await writeFile(join(home, 'kubeconfig'), JSON.stringify(kubeconfig), { mode: 0o600 });
      await writeFile(join(home, 'chart.tgz'), archive, 'base64');
      const args = [
        ...['template', release, './chart.tgz', `--namespace=${namespace}`, '--values=-', '--kubeconfig=kubeconfig'],
        ...[
          '--dry-run=server',
          '--disable-openapi-validation',
          '--take-ownership',
          '--skip-tests',
          '--qps=1000',
          '--burst-limit=1000',
        ],
        // Without this, Helm 3 shows a chart the APIs that it was built with.
        ...(major === 3 ? ['--validate'] : []),
        ...flags,
      ];
      const running = run('/bin/sh', ['-c', WITHIN_LIMITS, 'helm', path, ...args], {
        cwd: home,
        env: { HOME: home, TMPDIR: home, GOMEMLIMIT: `${LIMIT.memoryMiB / 2}MiB`, GOMAXPROCS: '2' },
        encoding: 'buffer',
        maxBuffer: LIMIT.outputMiB * 2 ** 20,
        timeout: this.timeoutMs,
        killSignal: 'SIGKILL',
        signal: AbortSignal.any([signal, failed.signal]),
      });
      // Values can be secret, so they are never written to disk. Helm may end before it has read them.
      running.child.stdin?.on('error', () => undefined).end(toYaml(values));
      return (await running).stdout;
    } catch (error) {
      throw failed.signal.aborted ? failed.signal.reason : this.#explain(error as Failure, relay.url);
    } finally {
      relay.stop();
      await rm(home, { recursive: true, force: true });
    }
  }

  #explain({ code, killed, stderr, message }: Failure, relayUrl: string): ChartError {
    const said = stderr?.toString() ?? '';
    const failure = (why: string): ChartError => new ChartError('RenderFailed', why);
    if (code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER') return failure(`the chart renders over ${LIMIT.outputMiB} MiB`);
    if (killed) return failure(`the render took over ${this.timeoutMs / 1000} seconds`);
    if (/out of memory|cannot allocate memory|stack overflow/.test(said))
      return failure(`the render needs over ${LIMIT.memoryMiB} MiB of memory`);
    const text = (/^Error: (.*)/ms.exec(said)?.[1] ?? (said || message))
      .replace(/Use --debug flag.*/s, '')
      .replaceAll(relayUrl, '')
      .replace(/\s+/g, ' ')
      .trim();
    return new ChartError(text.startsWith("values don't meet") ? 'InvalidValues' : 'RenderFailed', text);
  }

  /** A program that is missing is looked for again each time, so that it can be installed while the hub runs. */
  #find(): Promise<{ path: string; major: number }> {
    this.#found ??= (async () => {
      const script = 'path=$(command -v "$1") && realpath "$path" && exec "$path" version --short';
      const { stdout } = await run('/bin/sh', ['-c', script, 'helm', this.program], { timeout: this.timeoutMs }).catch(
        () => ({ stdout: '' }),
      );
      const [path = '', told] = stdout.split('\n');
      const version = coerce(told);
      if (version && gte(version, OLDEST)) return { path, major: version.major };
      this.#found = undefined;
      const problem = version ? `its helm is version ${version.version}` : `it cannot run ${this.program}`;
      throw new ChartError(
        'HelmMissing',
        `the hub needs Helm ${OLDEST} or later on its PATH or in --helm, and ${problem}`,
      );
    })();
    return this.#found;
  }
}
