import fc from 'fast-check';
import { expect, it } from 'vitest';
import { shareWith } from './share.js';

const texts = fc
  .letrec((tie) => ({
    value: fc.oneof({ depthSize: 'small' }, fc.constantFrom('1', '"a"', 'null'), tie('list'), tie('object')),
    list: fc.array(tie('value'), { maxLength: 2 }).map((items) => `[${items}]`),
    object: fc
      .uniqueArray(fc.tuple(fc.constantFrom('a', 'b', '__proto__'), tie('value')), { selector: ([name]) => name })
      .map((members) => `{${members.map(([name, value]) => `"${name}":${value}`)}}`),
  }))
  .value.map((text) => `{"part":${text}}`);

it('shares a part exactly if its JSON is the same, and changes the JSON of neither', () => {
  fc.assert(
    fc.property(texts, texts, fc.boolean(), (text, another, isSame) => {
      const modelText = isSame ? text : another;
      const [value, model] = [JSON.parse(text), JSON.parse(modelText)];
      expect(shareWith(value, model)).toBe(text === modelText);
      expect(value.part === model.part).toBe(text === modelText);
      expect([JSON.stringify(value), JSON.stringify(model)]).toEqual([text, modelText]);
    }),
    { seed: 19, numRuns: 2000 },
  );
});
