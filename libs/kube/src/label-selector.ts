import { forbiddenValue } from './causes.js';
import { labelValueRule, qualifiedNameRule, validateLabels, validateName, type NameRule } from './names.js';
import type { Labels, LabelSelector } from './object.js';
import { badRequest, invalidValue, requiredValue, type StatusCause, type StatusError } from './status.js';

type Requirement = NonNullable<LabelSelector['matchExpressions']>[number];

const INTEGER = /^[-+]?\d+$/;

function meets({ operator, values = [] }: Requirement, value: string | undefined): boolean {
  switch (operator) {
    case 'In':
      return value !== undefined && values.includes(value);
    case 'NotIn':
      return value === undefined || !values.includes(value);
    case 'Exists':
      return value !== undefined;
    case 'DoesNotExist':
      return value === undefined;
    case 'Gt':
      return INTEGER.test(value ?? '') && Number(value) > Number(values[0]);
    case 'Lt':
      return INTEGER.test(value ?? '') && Number(value) < Number(values[0]);
    default:
      return false;
  }
}

/** An empty selector matches everything. */
export function matchesLabelSelector(selector: LabelSelector, labels: Labels | undefined): boolean {
  const valueOf = (key: string): string | undefined => (labels && Object.hasOwn(labels, key) ? labels[key] : undefined);
  for (const key in selector.matchLabels) if (valueOf(key) !== selector.matchLabels[key]) return false;
  return selector.matchExpressions?.every((requirement) => meets(requirement, valueOf(requirement.key))) ?? true;
}

const SYMBOL = /^[!=<>(),]/;
const OPERATORS: Record<string, string> = { '=': 'In', '==': 'In', '!=': 'NotIn', '>': 'Gt', '<': 'Lt' };

class SelectorParser {
  readonly #text: string;
  readonly #tokens: string[];
  #at = 0;

  constructor(text: string) {
    this.#text = text;
    this.#tokens = text.match(/==|!=|[!=<>(),]|[^ \t\r\n!=<>(),]+/g) ?? [];
  }

  requirements(): Requirement[] {
    if (this.#tokens.length === 0) return [];
    const requirements = [this.#requirement()];
    while (this.#take(',')) requirements.push(this.#requirement());
    if (!this.#atEndOfTerm()) throw this.#expected("',' or the end");
    return requirements;
  }

  #requirement(): Requirement {
    const negated = this.#take('!');
    const key = this.#word(qualifiedNameRule);
    if (key === '') throw this.#expected('a label key');
    if (negated || this.#atEndOfTerm()) return { key, operator: negated ? 'DoesNotExist' : 'Exists' };
    if (this.#take('in')) return { key, operator: 'In', values: this.#set() };
    if (this.#take('notin')) return { key, operator: 'NotIn', values: this.#set() };
    const operator = Object.entries(OPERATORS).find(([symbol]) => this.#take(symbol))?.[1];
    if (!operator) throw this.#expected('one of in, notin, =, ==, !=, >, <');
    const value = this.#word(labelValueRule);
    if (['Gt', 'Lt'].includes(operator) && !INTEGER.test(value)) throw this.#refuse('> and < need an integer');
    return { key, operator, values: [value] };
  }

  #set(): string[] {
    if (!this.#take('(')) throw this.#expected("'('");
    const values = [this.#word(labelValueRule)];
    while (this.#take(',')) values.push(this.#word(labelValueRule));
    if (!this.#take(')')) throw this.#expected("',' or ')'");
    return values;
  }

  /** The next token if it is a word, and otherwise the empty word. */
  #word(rule: NameRule): string {
    const token = this.#tokens[this.#at];
    if (token === undefined || SYMBOL.test(token)) return '';
    const problem = rule(token);
    if (problem) throw this.#refuse(`${JSON.stringify(token)}: ${problem}`);
    this.#at++;
    return token;
  }

  #take(token: string): boolean {
    if (this.#tokens[this.#at] !== token) return false;
    this.#at++;
    return true;
  }

  #atEndOfTerm(): boolean {
    return (this.#tokens[this.#at] ?? ',') === ',';
  }

  #expected(what: string): StatusError {
    return this.#refuse(`found '${this.#tokens[this.#at] ?? ''}', expected ${what}`);
  }

  #refuse(problem: string): StatusError {
    return badRequest(`unable to parse label selector ${JSON.stringify(this.#text)}: ${problem}`);
  }
}

/** Reads the query-string form, such as `env in (dev,test),!canary`. */
export function parseLabelSelector(text: string): LabelSelector {
  return { matchExpressions: new SelectorParser(text).requirements() };
}

export function formatLabelSelector({ matchLabels = {}, matchExpressions = [] }: LabelSelector): string {
  const expressions = matchExpressions.map(({ key, operator, values = [] }): [string, string] => {
    if (operator === 'Exists') return [key, key];
    if (operator === 'DoesNotExist') return [key, `!${key}`];
    if (operator === 'Gt' || operator === 'Lt') return [key, `${key}${operator === 'Gt' ? '>' : '<'}${values.join()}`];
    return [key, `${key} ${operator.toLowerCase()} (${values.toSorted().join(',')})`];
  });
  return [...Object.entries(matchLabels).map(([key, value]) => [key, `${key}=${value}`] as const), ...expressions]
    .sort(([a], [b]) => Number(a > b) - Number(a < b))
    .map(([, term]) => term)
    .join(',');
}

function validateRequirement({ key = '', operator, values = [] }: Requirement, field: string): StatusCause[] {
  const causes = [
    ...validateName(qualifiedNameRule, key, `${field}.key`),
    ...values.flatMap((value, index) => validateName(labelValueRule, value, `${field}.values[${index}]`)),
  ];
  if (operator === 'In' || operator === 'NotIn') {
    if (values.length === 0) causes.push(requiredValue(`${field}.values`, `must be given for operator ${operator}`));
  } else if (operator === 'Exists' || operator === 'DoesNotExist') {
    if (values.length > 0) causes.push(forbiddenValue(`${field}.values`, `may not be given for operator ${operator}`));
  } else {
    causes.push(invalidValue(`${field}.operator`, operator ?? '', 'must be In, NotIn, Exists or DoesNotExist'));
  }
  return causes;
}

export function validateLabelSelector(selector: LabelSelector | undefined, field: string): StatusCause[] {
  return [
    ...validateLabels(selector?.matchLabels, `${field}.matchLabels`),
    ...(selector?.matchExpressions ?? []).flatMap((requirement, index) =>
      validateRequirement(requirement, `${field}.matchExpressions[${index}]`),
    ),
  ];
}
