import { listSome } from '@umbra/api';
import { coerce, rcompare, satisfies, valid, type SemVer } from 'semver';
import { ChartError } from '../chart-error.js';

export const isExact = (version = ''): boolean => valid(version) !== null;

/** As Helm chooses: the very version if there is one, or else the highest in the range. A range leaves out prereleases unless it names one. */
export function chooseVersion(chart: string, offered: readonly string[], wanted = ''): string {
  if (offered.includes(wanted)) return wanted;
  const ranked = offered
    .flatMap((text): { text: string; version: SemVer }[] => {
      const version = /^v?\d/.test(text) && coerce(text, { includePrerelease: true });
      return version ? [{ text, version }] : [];
    })
    .sort((a, b) => rcompare(a.version, b.version));
  const found = ranked.find(({ version }) => satisfies(version, wanted.replaceAll(',', ' ') || '*'));
  if (found) return found.text;
  const others =
    ranked.length > 0
      ? `; it has ${listSome(
          ranked.map(({ text }) => text),
          3,
        )}`
      : '';
  throw new ChartError(
    'ChartNotFound',
    `the repository has no ${wanted ? `version ${wanted}` : 'released version'} of ${chart}${others}`,
  );
}
