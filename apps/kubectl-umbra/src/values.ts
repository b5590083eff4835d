import { messageOf, parseLabelSelector, validateLabels, type Labels, type LabelSelector } from '@umbra/kube';
import { InvalidArgumentError } from 'commander';

const UNIT_SECONDS: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400 };
const MAX_COUNT = 2 ** 31 - 1;

/** `90s`, `1h30m` or `7d`, in seconds. */
export function parseDuration(text: string): number {
  const parts = /^(\d+[smhd])+$/.test(text) ? [...text.matchAll(/(\d+)(.)/g)] : [];
  const seconds = parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNIT_SECONDS[unit] ?? 0), 0);
  if (seconds >= 1 && seconds <= MAX_COUNT) return seconds;
  throw new InvalidArgumentError('It must be a duration such as 90s, 1h30m or 7d.');
}

export function parseCount(text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number, 1 or more.');
}

export function parseLabels(text: string, earlier: Labels = {}): Labels {
  const pairs = text.split(',').map((pair): [string, string] => {
    const [key, value, ...rest] = pair.trim().split('=');
    if (!key || value === undefined || rest.length > 0) throw new InvalidArgumentError('It must be KEY=VALUE[,...].');
    return [key, value];
  });
  const labels = { ...earlier, ...Object.fromEntries(pairs) };
  const [problem] = validateLabels(labels, 'labels');
  if (problem) throw new InvalidArgumentError(problem.message);
  return labels;
}

export function parseSelector(text: string): LabelSelector {
  // An empty selector matches everything, which an unset shell variable should not be able to ask for.
  if (text.trim() === '') throw new InvalidArgumentError('It must be a label selector such as env=dev.');
  try {
    return parseLabelSelector(text);
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}

/** For a flag that can be repeated, and whose values may hold commas. */
export function repeated(value: string, earlier: string[] = []): string[] {
  if (value === '') throw new InvalidArgumentError('It cannot be empty.');
  return [...earlier, value];
}

/** For a flag that can be repeated or given a comma-separated list. */
export function listed(text: string, earlier: string[] = []): string[] {
  return text.split(',').reduce((values, value) => repeated(value.trim(), values), earlier);
}
