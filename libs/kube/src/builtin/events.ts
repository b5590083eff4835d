import { ageOf, type Column } from '../column.js';
import { pathSegmentRule } from '../names.js';
import { valueAt, type KubeObject } from '../object.js';
import { selectable, textOf, type Family } from './family.js';

const read = (event: KubeObject, path: string): string => textOf(valueAt(event, path.split('.')));
const firstSeen = (event: KubeObject): string => read(event, 'firstTimestamp') || read(event, 'eventTime');
const lastSeen = (event: KubeObject): string =>
  read(event, 'series.lastObservedTime') || read(event, 'lastTimestamp') || firstSeen(event);
const source = (event: KubeObject): string => read(event, 'source.component') || read(event, 'reportingComponent');

function column(name: string, description: string, cell: Column['cell'], priority = 0): Column {
  return { name, type: 'string', description, cell, priority };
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
  return { kinds: { 'v1/Event': { nameRule: pathSegmentRule, selectableFields, columns } }, types: {} };
}
