import type { RolloutSpec, Wave } from '@umbra/api';
import { invalidValue, validateLabelSelector, type StatusCause } from '@umbra/kube';
import { LAST_WAVE, nameWaves, partOf, windowError } from '@umbra/placement';

const WAVE_NAME = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;

function validateAmount(amount: number | string | undefined, field: string, least: number): StatusCause[] {
  return amount === undefined || partOf(amount, 100) >= least
    ? []
    : [invalidValue(field, amount, `must be a whole number or a share such as 25%, and at least ${least}`)];
}

function validateWave(wave: Wave, field: string): StatusCause[] {
  const { count, percent, clusterSelector, maxConcurrent, check, windows = [] } = wave;
  return [
    ...(count !== undefined && percent !== undefined
      ? [invalidValue(field, wave, 'may have count or percent, not both')]
      : []),
    ...validateLabelSelector(clusterSelector, `${field}.clusterSelector`),
    ...validateAmount(maxConcurrent, `${field}.maxConcurrent`, 1),
    ...(check?.job.includes('/')
      ? [invalidValue(`${field}.check.job`, check.job, 'a name may not contain a slash')]
      : []),
    ...windows.flatMap((window, at) => {
      const error = windowError(window, Date.now());
      return error ? invalidValue(`${field}.windows[${at}].${error[0]}`, window[error[0]] ?? '', error[1]) : [];
    }),
  ];
}

export function validateRollout(rollout: RolloutSpec | undefined): StatusCause[] {
  if (!rollout) return [];
  const names = nameWaves(rollout.waves).map(({ name }) => name);
  const nameError = (name: string, at: number): string | undefined => {
    if (!WAVE_NAME.test(name)) return 'must be up to 63 lower-case letters, digits and hyphens';
    if (name === LAST_WAVE) return 'is the name of the clusters that are in no wave';
    return names.some((other, position) => other === name && position !== at)
      ? 'is the name or position of another wave'
      : undefined;
  };
  return [
    ...rollout.waves.flatMap((wave, at) => {
      const field = `spec.rollout.waves[${at}]`;
      const error = wave.name === undefined ? undefined : nameError(wave.name, at);
      return [...(error ? [invalidValue(`${field}.name`, wave.name ?? '', error)] : []), ...validateWave(wave, field)];
    }),
    ...validateAmount(rollout.maxFailures, 'spec.rollout.maxFailures', 0),
  ];
}
