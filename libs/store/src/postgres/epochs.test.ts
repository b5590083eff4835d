import { expect, it } from 'vitest';
import { afterAnswer } from './epochs.js';

it('lets a new epoch stand for those that its database was found to include', () => {
  expect(afterAnswer({ old: 7 }, { old: 7 }, { epoch: 'new', revision: 9 })).toEqual({ new: 9 });
});

it('keeps a revision that was seen while the question was on its way', () => {
  expect(afterAnswer({ old: 8 }, { old: 7 }, { epoch: 'new', revision: 9 })).toEqual({ old: 8, new: 9 });
  expect(afterAnswer({ old: 8 }, { old: 7 }, { epoch: 'old', revision: 7 })).toEqual({ old: 8 });
});
