import { badRequest } from './status.js';

export type FieldRequirement = { field: string; value: string; equal: boolean };

function splitTerms(text: string): string[] {
  const terms: string[] = [];
  let start = 0;
  for (let at = 0; at < text.length; at++) {
    if (text[at] === '\\') at++;
    else if (text[at] === ',') {
      terms.push(text.slice(start, at));
      start = at + 1;
    }
  }
  return [...terms, text.slice(start)].filter((term) => term !== '');
}

function parseTerm(term: string): FieldRequirement {
  const operator = /!=|==|=/.exec(term);
  if (!operator) throw badRequest(`invalid field selector ${JSON.stringify(term)}: expected =, == or !=`);
  const value = term.slice(operator.index + operator[0].length).replace(/\\(.?)|=/gs, (_, escaped?: string) => {
    if (escaped && '\\,='.includes(escaped)) return escaped;
    throw badRequest(`invalid field selector ${JSON.stringify(term)}: in a value, escape exactly '\\', ',' and '='`);
  });
  return { field: term.slice(0, operator.index), value, equal: operator[0] !== '!=' };
}

/** Terms come sorted, as in Kubernetes, where the order decides which of two names a request is authorised for. */
export function parseFieldSelector(text: string): FieldRequirement[] {
  return splitTerms(text).sort().map(parseTerm);
}

/** The one value that `field` must have, if the selector pins it. */
export function requiredFieldValue(selector: readonly FieldRequirement[], field: string): string | undefined {
  return selector.find((requirement) => requirement.equal && requirement.field === field)?.value;
}
