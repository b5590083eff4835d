import { existsSync, readdirSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { messageOf } from '@umbra/kube';
import { cacheFolder, fillOnce } from './cache.js';
import { TOOLS, type Release, type Tool, type ToolName } from './catalogue.js';
import { download } from './download.js';
import { isExecutable, programsOnPath, run } from './run.js';

const INSTALL_TIMEOUT_MS = 20 * 60_000;
const DEBIAN_POSTGRES = '/usr/lib/postgresql';

const found = new Map<ToolName, Promise<string>>();
let lastSearch: Promise<unknown> = Promise.resolve();

/** The path of a program at the version that the tests need. It is installed if it has to be. */
export function tool(name: ToolName): Promise<string> {
  let path = found.get(name);
  if (!path) {
    // One at a time, because several programs come in one package.
    path = lastSearch.then(() => findTool(name, process.env, (line) => process.stderr.write(`${line}\n`)));
    lastSearch = path.catch(() => undefined);
    found.set(name, path);
  }
  return path;
}

/** The environment variable that gives a tool's path, such as UMBRA_E2E_KUBE_APISERVER. */
export function settingFor(name: ToolName): string {
  return `UMBRA_E2E_${name.toUpperCase().replaceAll('-', '_')}`;
}

/**
 * Looks at the tool's setting, then on PATH, then in the cache folder (UMBRA_E2E_CACHE), and installs it there as a
 * last resort. With UMBRA_E2E_MIRROR set, a release is fetched from `<mirror>/<its host>/<its path>`.
 */
export async function findTool(
  name: ToolName,
  env: NodeJS.ProcessEnv,
  report: (line: string) => void,
): Promise<string> {
  const setting = settingFor(name);
  const chosen = env[setting];
  if (chosen) {
    if (!isExecutable(chosen)) throw new Error(`${setting} is ${chosen}, which is not a program`);
    return resolve(chosen);
  }
  const wanted: Tool = TOOLS[name];
  const searchPath = [env.PATH ?? '', ...(name === 'postgres' ? debianPostgresFolders() : [])].join(delimiter);
  for (const candidate of programsOnPath(wanted.program, searchPath)) {
    if (await hasRightVersion(candidate, wanted)) return candidate;
  }
  try {
    return await fromCache(wanted, env, report);
  } catch (cause) {
    throw new Error(`cannot install ${name}, so put it on PATH or set ${setting}: ${messageOf(cause)}`, { cause });
  }
}

async function fromCache(wanted: Tool, env: NodeJS.ProcessEnv, report: (line: string) => void): Promise<string> {
  const { program, conda, release } = wanted;
  const cache = cacheFolder(env);
  const slug = (text: string): string => text.replace(/[^\w.]+/g, '-');
  const condaFolder = join(cache, slug(conda));
  const releaseFolder = join(cache, slug(release ? new URL(release.url).pathname.slice(1) : program));
  const programIn = (folder: string): string => join(folder, 'bin', program);
  const cached = [condaFolder, releaseFolder].map(programIn).find(isExecutable);
  if (cached) return cached;

  const [installer] = ['micromamba', 'mamba', 'conda'].flatMap((name) => programsOnPath(name, env.PATH ?? ''));
  if (installer) {
    report(`Installing ${conda} from conda-forge into ${cache}`);
    await fillOnce(condaFolder, async (draft) => {
      const args = ['create', '--yes', '--prefix', draft, '--override-channels', '--channel', 'conda-forge'];
      args.push(...conda.split(' '));
      const started = Date.now();
      const progress = setInterval(() => report(`  ${conda}: ${Math.round((Date.now() - started) / 1000)} s`), 10_000);
      await run(installer, args, { timeoutMs: INSTALL_TIMEOUT_MS }).finally(() => clearInterval(progress));
    });
    return programIn(condaFolder);
  }
  if (!release) throw new Error('its makers publish no build for this system, and micromamba or conda is not on PATH');
  report(`Downloading ${release.url} into ${cache}`);
  await fillOnce(releaseFolder, (draft) => download(mirrored(release, env.UMBRA_E2E_MIRROR), programIn(draft), report));
  return programIn(releaseFolder);
}

function mirrored(release: Release, mirror: string | undefined): Release {
  const moved = (url: string): string => (mirror ? url.replace('https:/', mirror.replace(/\/$/, '')) : url);
  return { ...release, url: moved(release.url), checksumUrl: moved(release.checksumUrl) };
}

function hasRightVersion(path: string, { versionArgs, accepts }: Tool): Promise<boolean> {
  return run(path, versionArgs, { timeoutMs: 30_000 }).then(
    ({ stdout }) => accepts.test(stdout),
    () => false,
  );
}

/** Debian keeps the server off PATH. */
function debianPostgresFolders(): string[] {
  const versions = existsSync(DEBIAN_POSTGRES) ? readdirSync(DEBIAN_POSTGRES) : [];
  return versions.map((version) => join(DEBIAN_POSTGRES, version, 'bin'));
}
