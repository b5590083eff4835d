import { expect, it } from 'vitest';
import { ENCRYPTED } from './strategies.js';

it('encrypts all that the first release did, so that its stores still open', () => {
  expect(ENCRYPTED).toEqual([
    'secrets/',
    'objects:Secret/',
    'objects:Localization.apps.clusternet.io/',
    'objects:Globalization.apps.clusternet.io/',
  ]);
});
