import type { JsonObject } from '@umbra/kube';
import { OWNERSHIP, type Case, type Step } from '../comparison.js';
import { manifest } from '../manifests.js';
import { del, get, merge, post, put } from '../wire.js';

const CORE = '/api/v1/namespaces/$NS/events';
const NEW = '/apis/events.k8s.io/v1/namespaces/$NS/events';
const regarding = { apiVersion: 'v1', kind: 'ConfigMap', namespace: '$NS', name: 'settings' };
const eventTime = '2026-01-01T00:00:00.000000Z';
const series = { count: 2, lastObservedTime: eventTime };
const reported = { eventTime, reportingController: 'example.com/a', reportingInstance: 'a-1', action: 'Sync' };
const event = (content: JsonObject = {}): Step =>
  post(
    NEW,
    manifest(
      'events.k8s.io/v1',
      'Event',
      { ...reported, regarding, reason: 'Done', note: 'Hi', type: 'Normal' },
      content,
    ),
  );
const core = post(
  CORE,
  manifest('v1', 'Event', { involvedObject: regarding, message: 'Hi', count: 3, source: { component: 'a' } }),
);

/** Go writes these out even when they are empty. */
const EMPTY = [
  ...['deprecatedSource', 'deprecatedFirstTimestamp', 'deprecatedLastTimestamp', 'eventTime'],
  ...['source', 'firstTimestamp', 'lastTimestamp', 'reportingComponent', 'reportingController', 'reportingInstance'],
];
const of = (name: string, ...steps: Step[]): Case => ({
  name: `an Event ${name}`,
  steps,
  except: [OWNERSHIP, ...EMPTY],
});

export const eventCases: Case[] = [
  of('of events.k8s.io is read through both groups', event(), get(`${NEW}/a`), get(`${CORE}/a`), get(NEW), get(CORE)),
  of('of the core group is read through events.k8s.io', core, get(`${NEW}/a`), get(NEW)),
  of('has one name in both groups', core, event()),
  of('becomes a series', event(), merge(`${NEW}/a`, { series }), get(`${CORE}/a`)),
  of('is put back', event(), (last) => put(`${NEW}/a`, last)),
  of('is deleted through the other group', event(), del(`${CORE}/a`), get(`${NEW}/a`)),
  of(
    'is selected by what it regards',
    event(),
    get(`${NEW}?fieldSelector=regarding.name=settings`),
    get(`${NEW}?fieldSelector=regarding.name=other`),
  ),
  ...['eventTime', 'action', 'reason', 'reportingInstance'].map((field) =>
    of(`needs its ${field}`, event({ [field]: null })),
  ),
  of('needs a known type', event({ type: 'Odd' })),
];
