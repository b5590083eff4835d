import type { Teardown } from '../harness/teardown.js';

export type Figure = {
  work: string;
  measured: number;
  unit: '×' | 'ms' | 's' | 'KB' | 'MiB' | 'MiB/s' | '%' | '';
  /** Whether `required` and `aim` are floors. Otherwise they are ceilings. */
  moreIsBetter?: boolean;
  required?: number;
  aim?: number;
  /** Karmada's figure for the same work, which was measured apart from this benchmark. */
  karmada?: number;
  /** The raw numbers behind it. */
  detail?: string;
};

/** One selectable piece of the benchmark. It throws if the product does the wrong thing, however quickly. */
export type Part = (teardown: Teardown) => AsyncIterable<Figure>;

const meets = ({ measured, moreIsBetter }: Figure, bound: number): boolean =>
  moreIsBetter ? measured >= bound : measured <= bound;

export const isMissed = (figure: Figure): boolean => figure.required !== undefined && !meets(figure, figure.required);

/** To three significant figures, but never rounding a whole number's digits away. */
export const rounded = (value: number): string =>
  (Math.abs(value) >= 100 ? Math.round(value) : Number(value.toPrecision(3))).toLocaleString('en');

export function withUnit(value: number | undefined, unit: Figure['unit']): string {
  return value === undefined ? '' : rounded(value) + (/^\w/.test(unit) ? ` ${unit}` : unit);
}

function verdictOf(figure: Figure): string {
  if (figure.required === undefined) return '';
  if (isMissed(figure)) return 'MISSED';
  return figure.aim !== undefined && meets(figure, figure.aim) ? 'aim met' : 'met';
}

/** In Markdown. */
export function tableOf(figures: readonly Figure[]): string {
  const head = ['Work', 'Required', 'Aim', 'Measured', 'Verdict', 'Detail'];
  const rows = figures.map((figure) => {
    const { work, required, aim, measured, unit, detail = '' } = figure;
    return [work, ...[required, aim, measured].map((value) => withUnit(value, unit)), verdictOf(figure), detail];
  });
  const widths = head.map((title, at) => Math.max(title.length, ...rows.map((row) => row[at]?.length ?? 0)));
  return [head, widths.map((width) => '-'.repeat(width)), ...rows]
    .map((row) => `| ${row.map((cell, at) => cell.padEnd(widths[at] ?? 0)).join(' | ')} |`)
    .join('\n');
}
