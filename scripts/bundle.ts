// Usage: tsx scripts/bundle.ts [NAME...]. With no name, builds everything into dist/.
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build, type Plugin } from 'esbuild';

const ROOT = fileURLToPath(new URL('..', import.meta.url));

const PROGRAMS: Record<string, string> = {
  'umbra-hub': 'apps/hub/src/main.ts',
  'umbra-agent': 'apps/agent/src/main.ts',
  'kubectl-umbra': 'apps/kubectl-umbra/src/main.ts',
};
const ENTRIES: Record<string, string> = {
  ...PROGRAMS,
  client: 'libs/client/src/index.ts',
  console: 'apps/console/src/main.tsx',
};

const SHEBANG = '#!/usr/bin/env node\n';
/** Bundled CommonJS still calls `require` for Node's own modules. */
const REQUIRE =
  "import{createRequire as __require_from}from'node:module';const require=__require_from(import.meta.url);";

/** The kubeconfig loader takes two small things from an index of the whole generated API, which cannot be shaken out. */
const kubeconfigOnly: Plugin = {
  name: 'kubeconfig-only',
  setup(bundler) {
    bundler.onLoad({ filter: /client-node[\\/]dist[\\/]gen[\\/]index\.js$/ }, () => ({
      contents:
        "export { createConfiguration } from './configuration.js'; export { ServerConfiguration } from './servers.js';",
    }));
  },
};

/** No file of our libraries acts on import, so a program need carry only those that it uses, and not the schema tables. */
const usedPartsOnly: Plugin = {
  name: 'used-parts-only',
  setup(bundler) {
    bundler.onResolve({ filter: /^\.\/.*\.js$/ }, ({ importer, path, resolveDir, kind }) =>
      kind === 'import-statement' && /[\\/]libs[\\/][\w-]+[\\/]src[\\/]index\.ts$/.test(importer)
        ? { path: join(resolveDir, path.replace(/\.js$/, '.ts')), sideEffects: false }
        : undefined,
    );
  },
};

/** The kubeconfig loader imports node-fetch for calls that we never make. On Node 21 and later, it prints a warning. */
const nativeFetch: Plugin = {
  name: 'native-fetch',
  setup(bundler) {
    bundler.onLoad({ filter: /[\\/]node_modules[\\/]node-fetch[\\/]/ }, () => ({
      // Functions, because merely reading `globalThis.Headers` loads all of Node's fetch.
      contents:
        'export default (...args) => fetch(...args); export function Headers(init) { return new globalThis.Headers(init); }',
    }));
  },
};

/** V8 keeps a program's source in memory, and one character beyond ASCII, as in a licence, doubles its size there. */
function asciiOnly(source: string): string {
  return source.replace(/[\u0080-\uffff]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** A program may be starting from the old file at this moment, so the new one appears whole or not at all. */
function replaceFile(path: string, contents: string, mode = 0o644): void {
  const draft = `${path}.${process.pid}.tmp`;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(draft, contents, { mode });
  renameSync(draft, path);
}

/** A thread's program, as a string for the hub to start it from. */
async function threadSource(entry: string): Promise<string> {
  const { outputFiles } = await build({
    absWorkingDir: ROOT,
    entryPoints: [entry],
    tsconfig: 'tsconfig.base.json',
    bundle: true,
    platform: 'node',
    target: 'node20.19',
    minify: true,
    plugins: [usedPartsOnly],
    logLevel: 'warning',
    write: false,
  });
  return JSON.stringify(asciiOnly(outputFiles[0]?.text ?? ''));
}

async function bundle(name: string, entry: string): Promise<void> {
  const isProgram = name in PROGRAMS;
  const { outputFiles } = await build({
    absWorkingDir: ROOT,
    entryPoints: [entry],
    outfile: `dist/${name}.js`,
    tsconfig: 'tsconfig.base.json',
    bundle: true,
    platform: 'node',
    target: 'node20.19',
    format: 'esm',
    minify: true,
    external: ['better-sqlite3', 'pg-native', 'bufferutil', 'utf-8-validate'],
    banner: { js: (isProgram ? SHEBANG : '') + REQUIRE },
    define: name === 'umbra-hub' ? { PARSING_THREAD: await threadSource('apps/hub/src/parsing-thread.ts') } : undefined,
    plugins: [kubeconfigOnly, nativeFetch, usedPartsOnly],
    logLevel: 'warning',
    write: false,
  });
  for (const file of outputFiles) replaceFile(file.path, asciiOnly(file.text), isProgram ? 0o755 : 0o644);
  if (isProgram) return;
  const { declarationsOf } = await import('./declarations.js');
  for (const [path, text] of declarationsOf(ROOT, entry)) replaceFile(join(ROOT, 'dist/types', path), text);
}

/** The libraries' indexes name modules that are only for Node, in files that a page never uses. */
const withoutNode: Plugin = {
  name: 'without-node',
  setup(bundler) {
    const filter = /^(node:|(prom-client|pino|undici|commander)$)/;
    bundler.onResolve({ filter }, () => ({ external: true, sideEffects: false }));
  },
};

/** The page's files have their digests in their names, and the editor and the terminal are chunks of their own. */
async function bundleConsole(entry: string): Promise<void> {
  const folder = join(ROOT, 'dist/console');
  const { outputFiles, metafile } = await build({
    absWorkingDir: ROOT,
    entryPoints: [entry, 'apps/console/src/icon.svg'],
    outdir: folder,
    entryNames: '[name]-[hash]',
    tsconfig: 'apps/console/tsconfig.json',
    loader: { '.svg': 'copy' },
    bundle: true,
    splitting: true,
    target: ['chrome123', 'firefox124', 'safari17.5'],
    format: 'esm',
    minify: true,
    plugins: [usedPartsOnly, withoutNode],
    logLevel: 'warning',
    metafile: true,
    write: false,
  });
  const needed = Object.values(metafile.outputs).flatMap(({ imports }) => imports.filter(({ external }) => external));
  if (needed[0]) throw new Error(`it uses ${needed[0].path}, which a browser lacks`);
  const names = outputFiles.map(({ path }) => basename(path));
  const page = readFileSync(join(ROOT, 'apps/console/src/index.html'), 'utf8').replace(
    /(?<=\/console\/assets\/)(\w+)(\.\w+)/g,
    (_, stem: string, extension: string) =>
      names.find((name) => name.startsWith(`${stem}-`) && name.endsWith(extension)) ?? '',
  );
  for (const file of outputFiles) replaceFile(file.path, file.text);
  replaceFile(join(folder, 'index.html'), page);
  for (const name of readdirSync(folder))
    if (![...names, 'index.html'].includes(name) && !name.endsWith('.tmp')) rmSync(join(folder, name), { force: true });
}

for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(ENTRIES)) {
  const entry = ENTRIES[name];
  try {
    if (!entry) throw new Error(`choose from ${Object.keys(ENTRIES).join(', ')}`);
    await (name === 'console' ? bundleConsole(entry) : bundle(name, entry));
  } catch (error) {
    console.error(`cannot build ${name}: ${(error as Error).message.split('\n')[0]}`);
    process.exitCode = 1;
  }
}
