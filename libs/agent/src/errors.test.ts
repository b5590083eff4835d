import { ConnectionError } from '@umbra/client';
import { StatusError } from '@umbra/kube';
import { expect, it } from 'vitest';
import { mayPass } from './errors.js';

const answer = (code) => new StatusError(code, '', '');
const failure = (code) => new ConnectionError('https://localhost', { code });

it.each([429, 500, 503, 504])('expects an answer of %i to pass', (code) => {
  expect(mayPass(answer(code))).toBe(true);
});

it('expects a lost connection to pass, but not a refusal, a bad certificate or a bug', () => {
  expect(mayPass(failure('ECONNREFUSED'))).toBe(true);
  const lasting = [answer(403), answer(422), failure('CERT_HAS_EXPIRED'), new TypeError('a bug')];
  expect(lasting.filter(mayPass)).toEqual([]);
});
