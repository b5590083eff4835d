import type { Strategy, WatchCache, Write } from '@umbra/apiserver';
import { column } from '@umbra/interpreter';
import { jsonEqual, StatusError, type Column, type Kind } from '@umbra/kube';
import { chain, on, WRITES, type AdmissionStep } from '../admission.js';
import { dropRevisionAnnotation, recordHistory } from './admission.js';
import { historyOf } from './notes.js';
import { historySource } from './source.js';
import { undoDeployment, undoToControllerRevision } from './undo.js';
import { REVISION_ANNOTATION } from './versions.js';

type Stored = Pick<WatchCache, 'get' | 'list'>;

const REVISION_PATH = ['metadata', 'annotations', REVISION_ANNOTATION];

const controllerRevisionColumns: Column[] = [
  column('Controller', 'The workload that it is a version of.', ({ metadata }) => {
    const owner = metadata.ownerReferences?.find(({ controller }) => controller);
    return owner ? `${owner.kind.toLowerCase()}.${owner.apiVersion.split('/')[0]}/${owner.name}` : '<none>';
  }),
  { ...column('Revision', 'Its number.', ({ revision }) => revision), type: 'integer' },
];

/** Runs `steps` after the admission that the kind already has. */
function admitting(base: Strategy, ...steps: AdmissionStep[]): Strategy['admit'] {
  return chain((write) => base.admit?.(write), ...steps);
}

function deploymentStrategy(base: Strategy): Strategy {
  return {
    ...base,
    admit: admitting(base, on(WRITES, dropRevisionAnnotation), recordHistory),
    rewritePatch: (type, patch, record) => (type === 'json' ? undoDeployment(patch, record) : patch),
    reflects: (path) => jsonEqual([...path], REVISION_PATH) || base.reflects?.(path) === true,
    // `kubectl rollout status --revision` reads this. As in a cluster, it comes with the first status.
    derivedFields: (record) => {
      const { latest } = historyOf(record);
      return record.observed && latest > 0 ? [{ path: REVISION_PATH, value: String(latest) }] : undefined;
    },
  };
}

/** Lists the versions of `workloads` beside the kind's own templates. */
function listing(base: Strategy, stored: Stored, workloads: string[]): Strategy {
  const refuseTakenName = ({ kind, object: { metadata } }: Write): undefined => {
    const { name, namespace = '' } = metadata;
    if (workloads.some((groupKind) => historySource(stored, groupKind, { namespace, name }).find(namespace, name))) {
      const message = `${kind.plural}.${kind.group} ${JSON.stringify(name)} already exists, in a workload's history`;
      throw new StatusError(409, 'AlreadyExists', message, { name, group: kind.group, kind: kind.plural });
    }
  };
  return {
    ...base,
    admit: admitting(base, on(['create'], refuseTakenName)),
    sources: (call, own) => [
      ...(base.sources?.(call, own) ?? [own]),
      // A cluster's view holds only what that cluster reported.
      ...(call.cluster === undefined ? workloads : []).map((kind) => historySource(stored, kind, call.info)),
    ],
  };
}

/** Adds workload history to the strategy of a kind of template, if the kind has a part in it. */
export function withWorkloadHistory({ groupKind }: Kind, base: Strategy, stored: Stored): Strategy {
  switch (groupKind) {
    case 'Deployment.apps':
      return deploymentStrategy(base);
    case 'StatefulSet.apps':
    case 'DaemonSet.apps':
      return {
        ...base,
        admit: admitting(base, recordHistory),
        rewritePatch: (type, patch, record) => (type === 'strategic' ? undoToControllerRevision(patch, record) : patch),
      };
    case 'ReplicaSet.apps':
      return listing(base, stored, ['Deployment.apps']);
    case 'ControllerRevision.apps':
      return {
        ...listing(base, stored, ['StatefulSet.apps', 'DaemonSet.apps']),
        columns: [...controllerRevisionColumns, ...(base.columns ?? [])],
      };
    default:
      return base;
  }
}
