import { expect, it } from 'vitest';
import { ENCRYPTED } from './strategies.js';

it('encrypts all that earlier releases did, so that their stores still open, and Overrides, Revisions and what charts render', () => {
  expect(ENCRYPTED).toEqual([
    'secrets/',
    'objects:Secret/',
    'objects:Override.umbra.dev/',
    'objects:Globalization.apps.clusternet.io/',
    'objects:Localization.apps.clusternet.io/',
    'revisions/',
    'revision-parts/',
    'chart-archives/',
    'chart-objects/',
    'chart-releases/',
  ]);
});
