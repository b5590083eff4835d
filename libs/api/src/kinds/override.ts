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
  value: text('The patch, as YAML or JSON. For Image: registry, repository, tag or digest, and optionally container.'),
  fieldPath: optional(text('For the Field types: the JSON pointer of a string that holds a document.')),
  fieldFormat: optional(choice('The format of that document.', ['JSON', 'YAML'])),
  substitute: optional(flag('Replace ${cluster.name}, ${cluster.id} and ${cluster.labels.KEY} in string values.')),
  overrideChart: optional(flag('Has no effect.')),
});

const shared = {
  feed: optional(
    Type.Object(
      {
        apiVersion: text("The template's API version."),
        kind: text('Its kind.'),
        name: text('Its name.'),
        namespace: optional(text('Its namespace.')),
      },
      { description: 'The template to change.' },
    ),
  ),
  priority: optional(count('Higher priorities run later, and so win.', { maximum: 1000, default: 500 })),
  overridePolicy: optional(
    choice(
      'ApplyLater waits for the next change to the template or Subscription.',
      ['ApplyNow', 'ApplyLater'],
      'ApplyLater',
    ),
  ),
  overrides: optional(Type.Array(patch, { description: 'The patches, in order.', maxItems: 100 })),
};

export const localizationSpec = Type.Object(shared, { description: 'What to change.' });

export const globalizationSpec = Type.Object(
  { ...shared, clusterAffinity: optional(selector('The clusters to change it for. Absent, it is all.')) },
  { description: 'What to change, and where.' },
);

export const overrideStatus = Type.Object(
  { conditions: optional(conditions('Matched: whether the feed and a cluster exist.')) },
  { description: 'Whether it has anything to change.' },
);

export type OverridePatch = Type.Static<typeof patch>;
export type OverrideSpec = Type.Static<typeof globalizationSpec>;
/** A Localization or a Globalization. */
export type Override = Resource<OverrideSpec, Type.Static<typeof overrideStatus>>;
