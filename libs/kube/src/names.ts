import type { Labels } from './object.js';
import { invalidValue, type StatusCause } from './status.js';

/** Says what is wrong with a name, or nothing. */
export type NameRule = (name: string) => string | undefined;

const DNS_WORD = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;
const LABEL_WORD = /^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$/;

export function isDnsLabel(text: string): boolean {
  return text.length <= 63 && DNS_WORD.test(text);
}

export function isDnsSubdomain(text: string): boolean {
  return text.length <= 253 && text.split('.').every((word) => DNS_WORD.test(word));
}

export const dnsLabelRule: NameRule = (name) =>
  isDnsLabel(name)
    ? undefined
    : "must be a lowercase RFC 1123 label: at most 63 of a-z, 0-9 and '-', starting and ending with a letter or digit";

export const dns1035LabelRule: NameRule = (name) =>
  isDnsLabel(name) && /^[a-z]/.test(name)
    ? undefined
    : "must be a DNS-1035 label: at most 63 of a-z, 0-9 and '-', starting with a letter and ending with a letter or digit";

export const dnsSubdomainRule: NameRule = (name) =>
  isDnsSubdomain(name)
    ? undefined
    : "must be a lowercase RFC 1123 subdomain: at most 253 of a-z, 0-9, '-' and '.', each part starting and ending with a letter or digit";

export const pathSegmentRule: NameRule = (name) => {
  if (name === '.' || name === '..') return `may not be '${name}'`;
  if (name.length > 512) return 'must be no more than 512 characters';
  return /[/%\p{Cc}\p{Cs}]/u.test(name) ? "may not contain '/', '%' or control characters" : undefined;
};

/** The rule for label keys, annotation keys and finalizers. */
export const qualifiedNameRule: NameRule = (text) => {
  const slash = text.indexOf('/');
  if (slash >= 0 && !isDnsSubdomain(text.slice(0, slash))) return "the prefix before '/' must be a DNS subdomain";
  const name = text.slice(slash + 1);
  return name.length <= 63 && LABEL_WORD.test(name)
    ? undefined
    : "the name part must be 1 to 63 letters, digits, '-', '_' or '.', starting and ending with a letter or digit";
};

export const labelValueRule: NameRule = (value) =>
  value === '' || (value.length <= 63 && LABEL_WORD.test(value))
    ? undefined
    : "a label value must be at most 63 letters, digits, '-', '_' or '.', starting and ending with a letter or digit";

export function validateName(rule: NameRule, name: string, field: string): StatusCause[] {
  const problem = rule(name);
  return problem === undefined ? [] : [invalidValue(field, name, problem)];
}

export function validateLabels(labels: Labels | undefined, field: string): StatusCause[] {
  return Object.entries(labels ?? {}).flatMap(([key, value]) => [
    ...validateName(qualifiedNameRule, key, field),
    ...validateName(labelValueRule, value, field),
  ]);
}
