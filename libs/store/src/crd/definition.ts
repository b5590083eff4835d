export const RECORD_TYPE = { apiVersion: 'store.umbra.dev/v1', kind: 'StoreRecord' };

/** The host sees opaque records. Their format has its own version, so this never needs a migration. */
export const DEFINITION = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: 'storerecords.store.umbra.dev' },
  spec: {
    group: 'store.umbra.dev',
    scope: 'Namespaced',
    names: { kind: RECORD_TYPE.kind, plural: 'storerecords', singular: 'storerecord' },
    versions: [
      {
        name: 'v1',
        served: true,
        storage: true,
        schema: {
          openAPIV3Schema: {
            type: 'object',
            description: "A piece of an Umbra hub's data. Changing or deleting one damages the whole store.",
            properties: { spec: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
          },
        },
      },
    ],
  },
};
