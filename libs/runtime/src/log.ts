import { pino, stdTimeFunctions, type Logger } from 'pino';

/** JSON lines on stderr. */
export function createLog(level: string): Logger {
  return pino(
    { level, base: undefined, timestamp: stdTimeFunctions.isoTime, formatters: { level: (name) => ({ level: name }) } },
    process.stderr,
  );
}
