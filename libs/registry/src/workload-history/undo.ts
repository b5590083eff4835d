import { arrayOrEmpty, isJsonObject, jsonEqual, objectOrEmpty, valueAt, withValueAt, type Json } from '@umbra/kube';
import { historyOf, unpack, type Workload } from './notes.js';
import { conformed, normalForm, podTemplateOf } from './pod-template.js';
import { REVISION_ANNOTATION } from './versions.js';

// `kubectl rollout undo` patches a workload with a pod template that it has read, and so with every default spelt out.
// Storing that would make the defaults authored. These give the patch the template as its author wrote it instead.

export const POD_TEMPLATE_HASH = 'pod-template-hash';

/** For a Deployment, kubectl sends a JSON patch that replaces the pod template, and then the annotations. */
export function undoDeployment(patch: Json, workload: Workload): Json {
  const operations = arrayOrEmpty(patch).map(objectOrEmpty);
  const [template, annotations] = operations;
  const isUndo =
    operations.length === 2 &&
    operations.every(({ op }) => op === 'replace') &&
    template?.path === '/spec/template' &&
    annotations?.path === '/metadata/annotations';
  if (!isUndo || !isJsonObject(annotations.value)) return patch;

  // The template has been through kubectl's Go types, which lose unknown fields, and kubectl has removed the hash label.
  const sent = conformed(template.value);
  const version = unpack(historyOf(workload).former).find((former) => {
    const known = normalForm(former.template, { keepUnknown: false });
    return jsonEqual(sent, withValueAt(known, ['metadata', 'labels', POD_TEMPLATE_HASH], undefined));
  });
  const { [REVISION_ANNOTATION]: number, ...authored } = annotations.value;
  return [
    { ...template, value: version?.template ?? template.value },
    // In a cluster every Deployment has annotations to replace. A template may have none.
    { ...annotations, op: 'add', value: authored },
  ];
}

/** For a StatefulSet or a DaemonSet, kubectl sends a ControllerRevision's data as a strategic merge patch. */
export function undoToControllerRevision(patch: Json, workload: Workload): Json {
  const { $patch: directive, ...sent } = objectOrEmpty(valueAt(patch, ['spec', 'template']));
  if (directive !== 'replace' || !isJsonObject(patch)) return patch;
  const kept = [podTemplateOf(workload.object), ...unpack(historyOf(workload).former).map(({ template }) => template)];
  const authored = kept.find((template) => jsonEqual(sent, normalForm(template)));
  return authored ? withValueAt(patch, ['spec', 'template'], { $patch: directive, ...authored }) : patch;
}
