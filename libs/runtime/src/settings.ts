import { InvalidArgumentError, Option, type Command } from 'commander';

/** A mistake in how a program was started. Its message is one line that says what to do. */
export class SetupError extends Error {}

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** A flag that can also be set as `UMBRA_<FLAG>`. */
export function setting(flags: string, description: string): Option {
  const option = new Option(flags, description);
  return option.env(`UMBRA_${option.name().replaceAll('-', '_').toUpperCase()}`);
}

/** `90s` or `1h30m`, in milliseconds. */
export function durationArgument(text: string): number {
  const parts = /^(\d{1,9}(ms|[smhd]))+$/.test(text) ? [...text.matchAll(/(\d+)(ms|[smhd])/g)] : [];
  const total = parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
  if (total <= 0 || total > 3650 * 86_400_000)
    throw new InvalidArgumentError('Give a duration of up to ten years, such as 30s, 10m, 1h30m or 7d.');
  return total;
}

export function countArgument(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('Give a whole number above 0.');
  return Number(text);
}

export function listArgument(text: string): string[] {
  return text
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean);
}

/** With no host, Node listens on every IPv6 and IPv4 address, or on IPv4 alone where there is no IPv6. */
export function addressArgument(text: string): { host: string; port: number } {
  const [, bracketed, plain, port] = /^(?:\[([\da-f:.]+)\]|([\w.-]*)):(\d{1,5})$/i.exec(text) ?? [];
  if (port === undefined || Number(port) > 65_535)
    throw new InvalidArgumentError('Give HOST:PORT, such as 127.0.0.1:8443 or :8443.');
  return { host: bracketed ?? plain ?? '', port: Number(port) };
}

export function httpsUrlArgument(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== 'https:' || url.search || url.hash || url.username)
    throw new InvalidArgumentError('Give a URL such as https://hub.example.com:8443.');
  return text;
}

/** The flags that the hub and the agent share. */
export function commonSettings(): Option[] {
  return [
    setting('--keep-alive <duration>', 'how often to ping over the tunnel; three missed pings end it')
      .argParser(durationArgument)
      .default(10_000, '10s'),
    setting('--log-level <level>', 'the least severe level to log')
      .choices(['debug', 'info', 'warn', 'error'])
      .default('info'),
  ];
}

/** Runs a program, and turns any failure into one line and exit code 1. */
export async function runProgram(program: Command): Promise<void> {
  const oneLine = (text: string): string =>
    `${program.name()}: ${text
      .trim()
      .replace(/^error: /, '')
      .replace(/\s*\n\s*/g, ' ')}`;
  for (const command of [program, ...program.commands]) {
    command.configureOutput({
      outputError: (text, write) =>
        write(`${oneLine(text).replace(/[.?]?$/, (end) => end || '.')} See ${program.name()} --help.\n`),
    });
  }
  try {
    await program.parseAsync();
    process.exit(0);
  } catch (error) {
    process.stderr.write(`${oneLine(error instanceof Error ? error.message : String(error))}\n`);
    process.exit(1);
  }
}

/** Aborts on SIGTERM or SIGINT. A second signal ends the process at once. */
export function stopSignal(): AbortSignal {
  const stop = new AbortController();
  for (const name of ['SIGTERM', 'SIGINT']) process.once(name, () => stop.abort());
  return stop.signal;
}

export function listenError(
  error: unknown,
  { host, port }: { host: string; port: number },
  flag = '--listen',
): unknown {
  const advice: Record<string, string> = {
    EADDRINUSE: `the port is in use; stop what is using it, or choose another with ${flag}`,
    EACCES: `the port needs privileges; choose one above 1023 with ${flag}`,
    EADDRNOTAVAIL: `this machine has no such address; choose another with ${flag}`,
    ENOTFOUND: `there is no such host; choose another with ${flag}`,
  };
  const { code = '', syscall } = error as NodeJS.ErrnoException;
  return advice[code] && (syscall === 'listen' || syscall === 'getaddrinfo')
    ? new SetupError(`cannot listen on ${host}:${port}: ${advice[code]}`)
    : error;
}
