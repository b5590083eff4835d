import {
  badRequest,
  conform,
  forbiddenValue,
  invalid,
  isJsonObject,
  metaSchema,
  queryFlag,
  requiredValue,
  tooLong,
  unsupportedValue,
  invalidValue,
} from '@umbra/kube';
import type { StatusCause } from '@umbra/kube';
import { mediaTypeOf, parseObject, readBody } from '../body.js';
import type { DeleteOptions } from '../write/deletion.js';
import type { FieldValidation, Target } from '../write/request.js';
import type { Exchange } from './exchange.js';

const MAX_MANAGER_CHARS = 128;
const FIELD_VALIDATIONS = ['', 'Ignore', 'Strict', 'Warn'];
const POLICIES = ['Foreground', 'Background', 'Orphan'];

export type ListOptions = {
  /** Absent or 0: any, which here is always the latest. */
  revision: number | undefined;
  exact: boolean;
  limit: number;
  continueToken: string;
  timeoutSeconds: number;
  bookmarks: boolean;
  sendInitialEvents: boolean | undefined;
};

function refuse(options: string, causes: (StatusCause | false)[]): void {
  const found = causes.filter((cause) => cause !== false);
  if (found.length > 0) throw invalid({ group: 'meta.k8s.io', kind: options }, '', found);
}

function integer(query: URLSearchParams, name: string, form = /^[-+]?\d{1,18}$/): number | undefined {
  const text = query.get(name);
  if (!text) return undefined;
  if (!form.test(text))
    throw badRequest(`the parameter ${name} must be a whole number, and is ${JSON.stringify(text)}`);
  return Number(text);
}

export function revisionIn(query: URLSearchParams): number | undefined {
  return integer(query, 'resourceVersion', /^\d{1,20}$/);
}

export function listOptions({ query, call }: Exchange): ListOptions {
  const watching = call.info.verb === 'watch';
  const revision = revisionIn(query);
  const match = query.get('resourceVersionMatch') ?? '';
  const continueToken = query.get('continue') ?? '';
  const sendInitialEvents = query.has('sendInitialEvents') ? queryFlag(query, 'sendInitialEvents') : undefined;
  const forbid = (detail: string): StatusCause => forbiddenValue('resourceVersionMatch', detail);
  const matches = watching ? ['NotOlderThan'] : ['Exact', 'NotOlderThan'];
  refuse('ListOptions', [
    match !== '' && !matches.includes(match) && unsupportedValue('resourceVersionMatch', match, matches),
    match !== '' && continueToken !== '' && forbid('it cannot be combined with continue'),
    watching &&
      (match === '') !== (sendInitialEvents === undefined) &&
      forbid('on a watch, it and sendInitialEvents need each other'),
    !watching && match !== '' && revision === undefined && forbid('it needs a resourceVersion'),
    match === 'Exact' && revision === 0 && forbid('"Exact" is forbidden for resourceVersion "0"'),
    !watching && sendInitialEvents !== undefined && forbiddenValue('sendInitialEvents', 'it is only for a watch'),
  ]);
  if (continueToken !== '' && revision)
    throw badRequest('specifying resource version is not allowed when using continue');
  return {
    revision,
    exact: match === 'Exact',
    limit: Math.max(0, integer(query, 'limit') ?? 0),
    continueToken,
    timeoutSeconds: Math.max(0, integer(query, 'timeoutSeconds') ?? 0),
    bookmarks: queryFlag(query, 'allowWatchBookmarks'),
    sendInitialEvents,
  };
}

function checkDryRun(values: string[]): StatusCause | false {
  return values.some((value) => value !== 'All') && unsupportedValue('dryRun', values, ['All']);
}

/** The target of a write, with the options in its query. */
export function targetOf({ request, query, call, namespace }: Exchange, applying = false): Target {
  const { info, kind, user } = call;
  const manager = query.get('fieldManager') ?? '';
  const fieldValidation = query.get('fieldValidation') ?? '';
  const dryRun = query.getAll('dryRun');
  refuse(`${info.verb.charAt(0).toUpperCase()}${info.verb.slice(1).replace('collection', '')}Options`, [
    applying && manager === '' && requiredValue('fieldManager', 'is required for apply patch'),
    !applying &&
      info.verb === 'patch' &&
      query.has('force') &&
      forbiddenValue('force', 'may not be specified for non-apply patch'),
    manager.length > MAX_MANAGER_CHARS && tooLong('fieldManager', MAX_MANAGER_CHARS),
    /\p{C}/u.test(manager) && invalidValue('fieldManager', manager, 'must have only printable characters'),
    checkDryRun(dryRun),
    !FIELD_VALIDATIONS.includes(fieldValidation) &&
      unsupportedValue('fieldValidation', fieldValidation, FIELD_VALIDATIONS),
  ]);
  return {
    kind,
    namespace,
    name: info.name,
    subresource: info.subresource || undefined,
    user,
    manager: manager || request.headers['user-agent']?.split('/', 1)[0]?.slice(0, MAX_MANAGER_CHARS) || 'unknown',
    dryRun: dryRun.length > 0,
    fieldValidation: (fieldValidation || 'Warn') as FieldValidation,
    warn: (text) => call.warn(text),
  };
}

/** They come in the body, or else in the query. */
export async function deleteOptions({ request, query }: Exchange): Promise<DeleteOptions & { dryRun: boolean }> {
  const bytes = await readBody(request);
  const schema = metaSchema('DeleteOptions');
  const body =
    bytes.length > 0
      ? parseObject(bytes, mediaTypeOf(request), schema)
      : {
          propagationPolicy: query.get('propagationPolicy'),
          orphanDependents: query.has('orphanDependents') ? queryFlag(query, 'orphanDependents') : null,
        };
  if (!isJsonObject(body)) throw badRequest('the body of a delete must be a DeleteOptions object');
  const { value, causes } = conform(body, schema, { builtin: true });
  if (causes[0]) throw badRequest(`invalid DeleteOptions: ${causes[0].field}: ${causes[0].message}`);
  const {
    propagationPolicy,
    orphanDependents,
    preconditions,
    dryRun = [],
  } = value as DeleteOptions & { orphanDependents?: boolean; dryRun?: string[] };
  refuse('DeleteOptions', [
    propagationPolicy !== undefined &&
      orphanDependents !== undefined &&
      invalidValue(
        'propagationPolicy',
        propagationPolicy,
        'orphanDependents and deletionPropagation cannot be both set',
      ),
    propagationPolicy !== undefined &&
      !POLICIES.includes(propagationPolicy) &&
      unsupportedValue('propagationPolicy', propagationPolicy, POLICIES),
    checkDryRun(dryRun),
  ]);
  const legacyPolicy = orphanDependents === undefined ? undefined : orphanDependents ? 'Orphan' : 'Background';
  return {
    preconditions,
    propagationPolicy: propagationPolicy ?? legacyPolicy,
    dryRun: dryRun.length > 0 || query.has('dryRun'),
  };
}
