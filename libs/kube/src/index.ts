export { immutableFieldsOf, type ImmutableField } from './builtin/immutable.js';
export { builtinKinds, scaleKind } from './builtin/kinds.js';
export { builtinSchema, metaSchema } from './builtin/table.js';
export * from './causes.js';
export * from './column.js';
export * from './conform.js';
export { compareVersions, kindsOfCrd } from './crd/kinds.js';
export * from './defaults.js';
export * from './field-selector.js';
export {
  difference as fieldDifference,
  intersection as fieldIntersection,
  union as fieldUnion,
  type FieldSet,
  type FieldTree,
} from './fields/field-set.js';
export { mergeApplied } from './fields/merge.js';
export { applyFields, trackUpdate, type FieldWriter } from './fields/ownership.js';
export { fitStatus } from './fit-status.js';
export * from './json-patch.js';
export * from './json-path.js';
export * from './json.js';
export * from './kind.js';
export * from './label-selector.js';
export * from './merge-patch.js';
export * from './names.js';
export * from './object.js';
export * from './protobuf.js';
export * from './quantity.js';
export * from './request-info.js';
export * from './schema.js';
export * from './share.js';
export * from './status.js';
export * from './steps.js';
export * from './strategic-merge-patch.js';
export * from './table.js';
export * from './validate.js';
export * from './yaml.js';
