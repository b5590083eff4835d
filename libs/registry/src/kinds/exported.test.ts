import { atOnce, builtinKinds, trackUpdate } from '@umbra/kube';
import { expect, it } from 'vitest';
import { dropClusterWritten } from './exported.js';

const kind = builtinKinds().find((each) => each.kind === 'PersistentVolumeClaim');
const metadata = {
  name: 'data',
  finalizers: ['kubernetes.io/pvc-protection'],
  annotations: { 'pv.kubernetes.io/bound-by-controller': 'yes' },
};
const exported = atOnce(
  trackUpdate(
    undefined,
    { apiVersion: 'v1', kind: kind.kind, metadata, spec: { volumeName: 'v', volumeMode: 'Block' } },
    { manager: 'kubectl', schema: kind.schema },
  ),
);

function admit(operation, previous?) {
  const warnings = [];
  const { object } = dropClusterWritten({
    operation,
    kind,
    object: exported,
    previous,
    warn: (text) => warnings.push(text),
  });
  return { object, warnings };
}

it('names all that it drops in one warning, and leaves none of it owned', () => {
  const { object, warnings } = admit('create');
  expect(warnings).toEqual([expect.stringMatching(/pvc-protection, .*bound-by-controller\], spec\.volumeName$/)]);
  expect(object.metadata.managedFields).toMatchObject([{ manager: 'kubectl' }]);
  expect(JSON.stringify(object)).not.toMatch(/volumeName|pvc-protection|bound-by/);
});

it.each(['update', 'delete'])('takes only the finalizer from an export that was stored whole, on %s', (operation) => {
  const { object } = admit(operation, { object: exported });
  expect(object.metadata.finalizers).toBeUndefined();
  expect(object).toMatchObject({ metadata: { annotations: metadata.annotations }, spec: exported.spec });
});
