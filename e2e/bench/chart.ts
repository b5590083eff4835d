import { withUnit, type Figure } from './figure.js';

const WIDTH = 760;
const LEFT = 90;
const BAR_WIDTH = 560;
const ROW_HEIGHT = 74;
const TOP = 40;

/** Each row has a linear scale of its own, from zero. */
function rowOf({ work, measured, karmada = 0, required = 0, unit, moreIsBetter }: Figure, index: number): string {
  const lengthOf = (value: number): number => Math.round((value / Math.max(measured, karmada, required)) * BAR_WIDTH);
  const bar = (name: string, value: number, y: number, fill: string): string =>
    `<text x="16" y="${y + 12}">${name}</text>` +
    `<rect x="${LEFT}" y="${y}" width="${lengthOf(value)}" height="16" fill="${fill}"/>` +
    `<text x="${LEFT + lengthOf(Math.max(value, required)) + 8}" y="${y + 12}">${withUnit(value, unit)}</text>`;
  return [
    `<g transform="translate(0 ${TOP + index * ROW_HEIGHT})">`,
    `<text x="16" y="14" font-weight="600">${work} (${moreIsBetter ? 'more' : 'less'} is better)</text>`,
    bar('Umbra', measured, 22, '#4338ca'),
    bar('Karmada', karmada, 42, '#a8adb8'),
    `<path d="M${LEFT + lengthOf(required)} 19v42" stroke="#c2410c" stroke-width="2" stroke-dasharray="3 2"/>`,
    '</g>',
  ].join('\n');
}

/** An SVG of the figures that Karmada has a counterpart to. */
export function chartOf(figures: readonly Figure[]): string {
  const compared = figures.filter(({ karmada }) => karmada !== undefined);
  const height = TOP + compared.length * ROW_HEIGHT;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" font-family="sans-serif" font-size="13" fill="#1f2328">`,
    `<rect width="${WIDTH}" height="${height}" fill="#fff"/>`,
    `<text x="16" y="22" fill="#57606a">× is against doing the same directly. The dashed line is Umbra's requirement. Karmada was measured separately.</text>`,
    ...compared.map(rowOf),
    '</svg>\n',
  ].join('\n');
}
