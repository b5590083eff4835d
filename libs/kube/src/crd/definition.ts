import type { Column } from '../column.js';
import type { Json } from '../object.js';
import type { Limits, Schema } from '../schema.js';

/** A CustomResourceDefinition's `spec`, once its types have been checked. */
export type CrdSpec = {
  group: string;
  scope: string;
  names: {
    plural: string;
    kind: string;
    singular?: string;
    listKind?: string;
    shortNames?: string[];
    categories?: string[];
  };
  versions?: CrdVersion[];
  conversion?: { strategy?: string };
  preserveUnknownFields?: boolean;
};

export type CrdVersion = {
  name: string;
  served?: boolean;
  storage?: boolean;
  deprecated?: boolean;
  deprecationWarning?: string;
  schema?: { openAPIV3Schema?: CrdSchema };
  subresources?: {
    status?: Json;
    scale?: { specReplicasPath: string; statusReplicasPath: string; labelSelectorPath?: string };
  };
  additionalPrinterColumns?: {
    name: string;
    type: Column['type'];
    jsonPath: string;
    description?: string;
    priority?: number;
  }[];
  selectableFields?: { jsonPath: string }[];
};

export type CrdSchema = Omit<Limits, 'pattern' | 'patternSource'> &
  Pick<Schema, 'type' | 'format' | 'required' | 'nullable' | 'default'> & {
    pattern?: string;
    properties?: Record<string, CrdSchema>;
    additionalProperties?: CrdSchema | boolean;
    items?: CrdSchema;
    'x-kubernetes-preserve-unknown-fields'?: boolean;
    'x-kubernetes-embedded-resource'?: boolean;
    'x-kubernetes-int-or-string'?: boolean;
    'x-kubernetes-list-type'?: string;
    'x-kubernetes-list-map-keys'?: string[];
    'x-kubernetes-map-type'?: string;
  };
