import { cpSync, mkdirSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { busyboxImage } from '../harness/image.js';
import { run, tool, type Image } from '../harness/index.js';
import { copyDependencies } from './dependencies.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/**
 * The Dockerfile's image, made without Docker: its last stage is followed line by line, on a base of Node 24 and
 * busybox. The programs come from `dist`.
 */
export async function buildImage(name: string, folder: string): Promise<Image> {
  const [source, root] = [join(folder, 'src'), join(folder, 'root')];
  const node = realpathSync(await tool('node24'));
  const addon = await buildStage(source, node);
  await busyboxImage(root);
  await addProgram(root, node, '/usr/local/bin/node');
  await addLibraries(root, addon);
  cpSync(join(root, 'bin/busybox'), join(root, 'usr/bin/env'));

  const config = { Env: ['LD_LIBRARY_PATH=/usr/local/lib'], User: '', Cmd: [] as string[] };
  const lastStage =
    readFileSync(join(ROOT, 'Dockerfile'), 'utf8')
      .split(/^FROM .*$/m)
      .at(-1) ?? '';
  for (const line of lastStage.split('\n').filter((each) => /^\w/.test(each))) {
    const [instruction, first = '', from = '', to = ''] = line.split(' ');
    if (instruction === 'COPY') cpSync(from.replace('/src', source), join(root, to), { recursive: true });
    else if (instruction === 'ENV') config.Env.push(first);
    else if (instruction === 'USER') config.User = first;
    else if (instruction === 'CMD') config.Cmd = JSON.parse(line.slice('CMD'.length)) as string[];
    else throw new Error(`cannot follow the Dockerfile's "${line}"`);
  }
  return { name, root, config };
}

/** Leaves in `source` what the first stage leaves in /src, and gives the path of the compiled addon. */
async function buildStage(source: string, node: string): Promise<string> {
  const addon = join(source, 'node_modules/better-sqlite3');
  copyDependencies(source);
  cpSync(realpathSync(await tool('helm')), join(source, 'helm'));
  for (const path of ['package.json', 'dist']) cpSync(join(ROOT, path), join(source, path), { recursive: true });
  const env = {
    PATH: [dirname(node), process.env.PATH].join(delimiter),
    npm_config_nodedir: dirname(dirname(node)),
    npm_config_build_from_source: 'true',
    JOBS: 'max',
    // Optimising SQLite takes over a minute.
    CFLAGS: '-O0',
    CXXFLAGS: '-O0',
  };
  await run('npm', ['rebuild', 'better-sqlite3'], { cwd: source, env, timeoutMs: 300_000 });
  for (const part of ['deps', 'build/Release/obj', 'build/Release/obj.target'])
    rmSync(join(addon, part), { recursive: true });
  return join(addon, 'build/Release/better_sqlite3.node');
}

async function addProgram(root: string, program: string, path: string): Promise<void> {
  await addLibraries(root, program);
  cpSync(program, join(root, path));
}

/** The first library of each name wins, so Node's own are not replaced by the system's older ones. */
async function addLibraries(root: string, binary: string): Promise<void> {
  const { stdout } = await run('ldd', [binary]);
  mkdirSync(join(root, 'usr/local/lib'), { recursive: true });
  for (const [, name, path = ''] of stdout.matchAll(/^\s*(?:(\S+) => )?(\/\S+)/gm)) {
    cpSync(realpathSync(path), join(root, name ? join('usr/local/lib', name) : path), { force: false });
  }
}
