import type { JsonObject } from '@umbra/kube';
import * as Type from 'typebox';
import { anyObject, choice, conditions, count, flag, optional, text, type Resource } from './fields.js';

const valuesSource = Type.Object({
  kind: choice('Its kind.', ['Secret', 'ConfigMap']),
  name: text("Its name, in the HelmChart's namespace.", { minLength: 1, pattern: '^[^/]*$' }),
  valuesKey: optional(text('The key that holds the values. The default is values.yaml.')),
  targetPath: optional(text('With this, the key holds one string, which goes at this path, such as auth.password.')),
  optional: optional(flag('Go on without it, if the object or the key is missing.')),
});

export const helmChartSpec = Type.Object(
  {
    repo: text('The repository, as an http://, https:// or oci:// URL.', { maxLength: 2048 }),
    chart: text("The chart's name there.", { minLength: 1, maxLength: 253 }),
    version: optional(text('A version or a range. Empty is the latest.', { maxLength: 256 })),
    targetNamespace: text('The namespace of the release in each cluster. It cannot be changed.'),
    chartPullSecret: optional(
      Type.Object(
        {
          name: optional(text('Its name.', { pattern: '^[^/]*$' })),
          namespace: optional(text("Its namespace. The default is the HelmChart's.", { pattern: '^[^/]*$' })),
        },
        { description: 'A Secret on the hub with the keys username and password, or ca.crt, or all three.' },
      ),
    ),
    plainHTTP: optional(flag('Reach an OCI registry without TLS.')),
    valuesFrom: optional(
      Type.Array(valuesSource, { description: 'Values from Secrets and ConfigMaps. Later ones win.', maxItems: 20 }),
    ),
    values: optional(
      Type.Unsafe<JsonObject>({
        ...anyObject('Values, which win over valuesFrom.'),
        'x-kubernetes-map-type': 'atomic',
      }),
    ),
    skipCRDs: optional(flag('Do not send the definitions in crds/.')),
    skipSchemaValidation: optional(flag("Do not check the values against the chart's schema.")),
    disableHooks: optional(flag('Run no hooks.')),
    wait: optional(flag('Start the hooks that follow an install or an upgrade only once its objects are healthy.')),
    waitForJob: optional(flag('The same as wait.')),
    timeoutSeconds: optional(count('After this long, a hook or a wait counts as failed. The default is 300.')),
    force: optional(flag('Replace an object that cannot be changed in place, unless it holds data.')),
    createNamespace: optional(flag('The namespace is always created.')),
    replaceCRDs: optional(flag('Definitions are always upgraded, unless skipCRDs is set.')),
    atomic: optional(flag("The same as wait. To undo a failed upgrade, set the Subscription's rollout.onFailure.")),
    upgradeAtomic: optional(flag('The same as atomic.')),
    replace: optional(flag('Has no effect.')),
  },
  { description: 'Which chart, and with what values.' },
);

export const helmChartStatus = Type.Object(
  {
    observedGeneration: optional(count('The generation that this was worked out for.')),
    phase: optional(choice('Whether the hub has the chart.', ['Found', 'NotFound'])),
    reason: optional(text('Why it has not.')),
    version: optional(text('The version that spec.version came to.')),
    digest: optional(text('The digest of its archive.')),
    conditions: optional(conditions('Fetched, Rendered, and Ready, which is both.')),
  },
  { description: 'Whether the chart could be fetched and rendered. Its Subscription says how clusters stand.' },
);

export type HelmChartSpec = Type.Static<typeof helmChartSpec>;
export type HelmChartStatus = Type.Static<typeof helmChartStatus>;
export type HelmChart = Resource<HelmChartSpec, HelmChartStatus>;
