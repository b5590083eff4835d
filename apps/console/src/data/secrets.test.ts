import { ANNOTATION } from '@umbra/api';
import { expect, it } from 'vitest';
import { withoutSecrets } from './secrets.js';

const metadata = { name: 'keys', annotations: { [ANNOTATION.lastApplied]: '{"password":"hunter2"}' } };
const override = (kind) => ({
  apiVersion: 'umbra.dev/v1alpha1',
  kind: 'Override',
  metadata,
  spec: { feed: { kind }, overrides: [{ name: 'password', value: 'hunter2' }] },
});

it.each([
  { apiVersion: 'v1', kind: 'Secret', metadata, data: { password: 'hunter2' }, stringData: { other: 'hunter2' } },
  override('Secret'),
])('hides the values of $kind, and keeps their names', (object) => {
  const shown = JSON.stringify(withoutSecrets(object));
  expect(shown).not.toContain('hunter2');
  expect(shown).toContain('password');
});

it('leaves other objects as they are', () => {
  expect(withoutSecrets(override('ConfigMap'))).toEqual(override('ConfigMap'));
});
