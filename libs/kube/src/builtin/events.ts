import { ageOf, type Column } from '../column.js';
import { pathSegmentRule } from '../names.js';
import { valueAt, type JsonObject, type KubeObject } from '../object.js';
import { invalidValue, requiredValue, type StatusCause } from '../status.js';
import { selectable, textOf, type Family } from './family.js';

const read = (event: KubeObject, path: string): string => textOf(valueAt(event, path.split('.')));
const firstSeen = (event: KubeObject): string => read(event, 'firstTimestamp') || read(event, 'eventTime');
const lastSeen = (event: KubeObject): string =>
  read(event, 'series.lastObservedTime') || read(event, 'lastTimestamp') || firstSeen(event);
const source = (event: KubeObject): string => read(event, 'source.component') || read(event, 'reportingComponent');

function column(name: string, description: string, cell: Column['cell'], priority = 0): Column {
  return { name, type: 'string', description, cell, priority };
}

const EVENTS_V1 = 'events.k8s.io/v1';
/** The fields of a core Event that events.k8s.io has under another name. */
const RENAMED: [core: string, events: string][] = [
  ['involvedObject', 'regarding'],
  ['message', 'note'],
  ['reportingComponent', 'reportingController'],
  ['source', 'deprecatedSource'],
  ['firstTimestamp', 'deprecatedFirstTimestamp'],
  ['lastTimestamp', 'deprecatedLastTimestamp'],
  ['count', 'deprecatedCount'],
];

function respell(apiVersion: string, names: [string, string][]): (event: KubeObject) => KubeObject {
  const renamed = new Map(names);
  return (event) => {
    if (event.apiVersion === apiVersion) return event;
    const fields = Object.entries(event).map(([name, value]) => [renamed.get(name) ?? name, value]);
    return { ...(Object.fromEntries(fields) as KubeObject), apiVersion };
  };
}

const toCore = respell(
  'v1',
  RENAMED.map(([core, events]) => [events, core]),
);

/** Only a new Event is held to these, since any core Event can be read and changed through this group. */
function validateNewEvent(event: KubeObject, previous: KubeObject | undefined): StatusCause[] {
  if (previous) return [];
  const missing = ['reportingInstance', 'action', 'reason'].filter((field) => !event[field]);
  if (!event.reportingController) missing.push('reportingComponent');
  const causes = missing.map((field) => requiredValue(field));
  if (event.type !== 'Normal' && event.type !== 'Warning')
    causes.push(invalidValue('type', event.type ?? '', 'must be Normal or Warning'));
  return causes;
}

/** This group requires an `eventTime`, in microseconds, which a core Event need not have. Typed clients throw without one. */
function eventTimeDefault({ deprecatedFirstTimestamp, deprecatedLastTimestamp }: JsonObject): JsonObject {
  const time = new Date(textOf(deprecatedFirstTimestamp ?? deprecatedLastTimestamp));
  return Number.isNaN(time.getTime()) ? {} : { eventTime: time.toISOString().replace('Z', '000Z') };
}

export function eventFamily(): Family {
  const involved = ['kind', 'namespace', 'name', 'uid', 'apiVersion', 'resourceVersion', 'fieldPath'];
  const fields = [...involved.map((field) => `involvedObject.${field}`), 'reason', 'reportingComponent', 'type'];
  const columns: Column[] = [
    column('Last Seen', 'The time since it last happened.', (event) => ageOf(lastSeen(event) || undefined)),
    column('Type', 'Normal or Warning.', (event) => read(event, 'type')),
    column('Reason', 'What happened, in a word.', (event) => read(event, 'reason')),
    column('Object', 'What it happened to.', (event) =>
      [read(event, 'involvedObject.kind').toLowerCase(), read(event, 'involvedObject.name')].filter(Boolean).join('/'),
    ),
    column('Source', 'Who reported it.', source, 1),
    column('Message', 'What happened, in full.', (event) => read(event, 'message').trim()),
    column('First Seen', 'The time since it first happened.', (event) => ageOf(firstSeen(event) || undefined), 1),
    column(
      'Count',
      'How often it has happened.',
      (event) => valueAt(event, ['series', 'count']) ?? event.count ?? 1,
      1,
    ),
    column('Name', 'The name of the Event.', (event) => event.metadata.name, 1),
  ];
  const selectableFields = { ...selectable(Object.fromEntries(fields.map((field) => [field, '']))), source };
  const regarding = [...involved.map((field) => `regarding.${field}`), 'reason', 'reportingController', 'type'];
  return {
    kinds: {
      'v1/Event': { nameRule: pathSegmentRule, selectableFields, columns, convert: toCore },
      [`${EVENTS_V1}/Event`]: {
        storedAs: 'v1',
        nameRule: pathSegmentRule,
        selectableFields: selectable(Object.fromEntries(regarding.map((field) => [field, '']))),
        columns: columns.map((core) => ({ ...core, cell: (event, summary) => core.cell(toCore(event), summary) })),
        convert: respell(EVENTS_V1, RENAMED),
        validate: validateNewEvent,
      },
    },
    types: { 'events.v1.Event': { defaults: eventTimeDefault } },
  };
}
