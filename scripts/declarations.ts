import { join, posix, relative, sep } from 'node:path';
import ts from 'typescript';

/**
 * The type declarations that `entry` needs, by path from `root`. Workspace aliases mean nothing to whoever installs
 * the package, so they become relative paths. What is tagged as internal is left out, since it may name the types of a
 * library that the package does not install.
 */
export function declarationsOf(root: string, entry: string): Map<string, string> {
  const emitted = emit(root, entry);
  const needed = new Map<string, string>();
  const queue = new Set([entry.replace(/\.ts$/, '.d.ts')]);
  for (const path of queue) {
    const folder = posix.dirname(path);
    const text = emitted
      .get(path)
      ?.replace(/(?<=['"])@umbra\/([a-z]+)(?=['"])/g, (_, name) => posix.relative(folder, `libs/${name}/src/index.js`));
    if (text === undefined) throw new Error(`the compiler gave no ${path}`);
    needed.set(path, text);
    for (const { fileName } of ts.preProcessFile(text).importedFiles) {
      if (fileName.startsWith('.')) queue.add(posix.join(folder, fileName.replace(/\.js$/, '.d.ts')));
    }
  }
  return needed;
}

function emit(root: string, entry: string): Map<string, string> {
  const base = ts.readConfigFile(join(root, 'tsconfig.base.json'), (path) => ts.sys.readFile(path));
  const { options } = ts.parseJsonConfigFileContent(base.config, ts.sys, root);
  const declarationsOnly = {
    noEmit: false,
    noCheck: true,
    declaration: true,
    emitDeclarationOnly: true,
    stripInternal: true,
  };
  const emitted = new Map<string, string>();
  ts.createProgram([join(root, entry)], { ...options, ...declarationsOnly }).emit(undefined, (path, text) =>
    emitted.set(relative(root, path).replaceAll(sep, '/'), text),
  );
  return emitted;
}
