import { mkdtempSync, rmSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';

const undoings = new Set<() => void>();
let isListening = false;

/** Runs `undo` when this process ends, latest first, unless the returned function is called before that. */
export function onExit(undo: () => void): () => void {
  listen();
  undoings.add(undo);
  return () => undoings.delete(undo);
}

export interface Folder {
  path: string;
  remove: () => void;
}

/** A new folder that does not outlive this process. */
export function temporaryFolder(name: string): Folder {
  const path = mkdtempSync(join(tmpdir(), `${name}-`));
  const remove = (): void => {
    forget();
    rmSync(path, { recursive: true, force: true, maxRetries: 5 });
  };
  const forget = onExit(remove);
  return { path, remove };
}

function listen(): void {
  if (isListening) return;
  isListening = true;
  process.on('exit', () => {
    for (const undo of [...undoings].reverse()) {
      try {
        undo();
      } catch (error) {
        console.error('could not clean up:', error);
      }
    }
  });
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    // Death by signal skips the exit event. A program with a handler of its own is left to exit when it is ready.
    process.prependListener(signal, () => {
      if (process.listenerCount(signal) === 1) process.exit(128 + constants.signals[signal]);
    });
  }
}
