import { badRequest } from './status.js';

const QUANTITY = /^([+-]?(?:\d+(?:\.\d*)?|\.\d+))(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?\d+))?$/;
const DECIMAL_EXPONENTS: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };

export function isQuantity(text: string): boolean {
  return QUANTITY.test(text.trim());
}

/** Kubernetes' own spelling of a valid quantity, which clients send back: `500m` for `0.5`, `1Gi` for `1024Mi`. */
export function canonicalQuantity(text: string): string {
  const [, digits = '0', binary, decimal = '', exponent] = QUANTITY.exec(text.trim()) ?? [];
  const [whole = '', fraction = ''] = digits.replace(/^[+-]/, '').split('.');
  const shift = Number(exponent ?? DECIMAL_EXPONENTS[decimal] ?? 0) - fraction.length + 9;
  if (Math.abs(shift) > 40 || digits.length > 40) return text;
  const scaled = BigInt(whole + fraction) * 1024n ** BigInt(binary ? 'KMGTPE'.indexOf(binary) + 1 : 0);
  const divisor = 10n ** BigInt(Math.max(0, -shift));
  const nanos = (scaled * 10n ** BigInt(Math.max(0, shift)) + divisor - 1n) / divisor;
  if (nanos === 0n) return '0';

  const sign = digits.startsWith('-') ? '-' : '';
  const inBinary = binary !== undefined && nanos % 10n ** 9n === 0n && nanos >= 1024n * 10n ** 9n;
  const [base, steps] = inBinary ? [1024n, 6] : [1000n, 9];
  let amount = inBinary ? nanos / 10n ** 9n : nanos;
  let step = 0;
  for (; step < steps && amount % base === 0n; step++) amount /= base;
  if (inBinary) return `${sign}${amount}${step === 0 ? '' : `${'KMGTPE'[step - 1]}i`}`;
  const suffix = exponent === undefined ? 'num kMGTPE'[step] : `e${3 * step - 9}`;
  return `${sign}${amount}${step === 3 ? '' : suffix}`;
}

/** The amount in base units: 0.1 for `100m`, 1024 for `1Ki`. */
export function parseQuantity(text: string | number): number {
  if (typeof text === 'number') return text;
  const match = QUANTITY.exec(text.trim());
  if (!match) throw badRequest(`${JSON.stringify(text)} is not a quantity, such as 250m, 2 or 1Gi`);
  const [, digits, binary, decimal = '', exponent] = match;
  if (binary) return Number(digits) * 1024 ** ('KMGTPE'.indexOf(binary) + 1);
  return Number(`${digits}e${exponent ?? DECIMAL_EXPONENTS[decimal] ?? 0}`);
}
