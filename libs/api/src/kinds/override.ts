import * as Type from 'typebox';
import { choice, conditions, count, flag, optional, selector, text, type Resource } from './fields.js';

const patch = Type.Object({
  name: optional(text('Names this patch in errors.')),
  type: choice('How to read the value.', [
    'JSONPatch',
    'MergePatch',
    'StrategicMergePatch',
    'FieldJSONPatch',
    'FieldMergePatch',
    'Image',
    'Helm',
  ]),
  value: optional(
    text('The patch, as YAML or JSON. For Image: registry, repository, tag or digest, and optionally container.'),
  ),
  valueFrom: optional(
    Type.Object(
      {
        secretKeyRef: Type.Object(
          { name: text("The Secret's name.", { minLength: 1 }), key: text('The key.', { minLength: 1 }) },
          { description: "A key of a Secret on the hub, in the feed's namespace." },
        ),
      },
      { description: 'Stands for value, for a writer who may read it.' },
    ),
  ),
  fieldPath: optional(text('For the Field types: the JSON pointer of a string that holds a document.')),
  fieldFormat: optional(choice('The format of that document.', ['JSON', 'YAML'])),
  substitute: optional(flag('Replace ${cluster.name}, ${cluster.id} and ${cluster.labels.KEY} in string values.')),
  overrideChart: optional(
    flag('With the type Helm: the value is a merge patch of the HelmChart, and not values for it.'),
  ),
});

const target = {
  apiVersion: text("The templates' API version."),
  kind: text('Their kind.'),
  name: optional(text('One template.')),
  labelSelector: optional(selector('In place of a name: the templates with these labels.')),
};

const patches = {
  priority: optional(count('Higher priorities run later, and so win.', { maximum: 1000, default: 500 })),
  overrides: optional(Type.Array(patch, { description: 'The patches, in order.', maxItems: 100 })),
};

const shared = {
  feed: optional(
    Type.Object({ ...target, namespace: optional(text('Their namespace.')) }, { description: 'What to change.' }),
  ),
  ...patches,
  overridePolicy: optional(
    choice(
      'ApplyLater waits for the next change to the template or Subscription.',
      ['ApplyNow', 'ApplyLater'],
      'ApplyLater',
    ),
  ),
};

export const localizationSpec = Type.Object(shared, { description: 'What to change.' });

export const globalizationSpec = Type.Object(
  { ...shared, clusterAffinity: optional(selector('The clusters to change it for. Absent, it is all.')) },
  { description: 'What to change, and where.' },
);

export const overrideSpec = Type.Object(
  {
    feed: Type.Object(target, { description: "The templates to change, in the Override's namespace." }),
    clusterSelector: optional(selector('The clusters to change them for. Absent, it is all.')),
    ...patches,
  },
  { description: 'What to change, and where.' },
);

export const overrideStatus = Type.Object(
  { conditions: optional(conditions('Matched: whether the feed and a cluster exist.')) },
  { description: 'Whether it has anything to change.' },
);

export type OverridePatch = Type.Static<typeof patch>;
export type OverrideSpec = Type.Static<typeof globalizationSpec> &
  Pick<Type.Static<typeof overrideSpec>, 'clusterSelector'>;
/** An Override, a Globalization or a Localization. */
export type Override = Resource<OverrideSpec, Type.Static<typeof overrideStatus>>;
