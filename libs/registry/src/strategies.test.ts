import { expect, it } from 'vitest';
import { ENCRYPTED } from './strategies.js';

it('encrypts all that earlier releases did, so that their stores still open, and Revisions', () => {
  expect(ENCRYPTED).toEqual([
    'secrets/',
    'objects:Secret/',
    'objects:Localization.apps.clusternet.io/',
    'objects:Globalization.apps.clusternet.io/',
    'revisions/',
    'revision-parts/',
  ]);
});
