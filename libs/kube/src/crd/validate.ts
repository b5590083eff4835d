import { duplicateValue, forbiddenValue, unsupportedValue } from '../causes.js';
import { dns1035LabelRule, isDnsSubdomain, validateName } from '../names.js';
import type { KubeObject } from '../object.js';
import { invalidValue, requiredValue, type StatusCause } from '../status.js';
import type { CrdSpec, CrdVersion } from './definition.js';
import { validateStructure } from './validate-schema.js';

const SCOPES = ['Cluster', 'Namespaced'];
const COLUMN_TYPES = ['boolean', 'date', 'integer', 'number', 'string'];
const APPROVAL = 'api-approved.kubernetes.io';

function validateNames({ names }: CrdSpec): StatusCause[] {
  const check = (name: string | undefined, field: string): StatusCause[] =>
    name ? validateName(dns1035LabelRule, name, `spec.names.${field}`) : [];
  return [
    ...check(names.plural, 'plural'),
    ...check(names.singular, 'singular'),
    ...check(names.kind.toLowerCase(), 'kind'),
    ...check(names.listKind?.toLowerCase(), 'listKind'),
    ...(names.shortNames ?? []).flatMap((name, index) => check(name, `shortNames[${index}]`)),
    ...(names.categories ?? []).flatMap((name, index) => check(name, `categories[${index}]`)),
    ...(names.kind === names.listKind
      ? [invalidValue('spec.names.listKind', names.kind, 'may not be the same as kind')]
      : []),
  ];
}

function validateVersion(version: CrdVersion, field: string): StatusCause[] {
  const schema = version.schema?.openAPIV3Schema;
  const scale = version.subresources?.scale;
  const under = (path: string | undefined, start: RegExp, at: string): StatusCause[] =>
    !path || start.test(path)
      ? []
      : [invalidValue(`${field}.${at}`, path, `must be a JSON path that matches ${start.source}`)];
  return [
    ...validateName(dns1035LabelRule, version.name, `${field}.name`),
    ...(schema
      ? validateStructure(schema, `${field}.schema.openAPIV3Schema`)
      : [requiredValue(`${field}.schema.openAPIV3Schema`, 'schemas are required')]),
    ...under(scale?.specReplicasPath, /^\.spec\./, 'subresources.scale.specReplicasPath'),
    ...under(scale?.statusReplicasPath, /^\.status\./, 'subresources.scale.statusReplicasPath'),
    ...under(scale?.labelSelectorPath, /^\.(spec|status)\./, 'subresources.scale.labelSelectorPath'),
    ...(version.selectableFields ?? []).flatMap(({ jsonPath }, at) =>
      under(jsonPath, /^\./, `selectableFields[${at}].jsonPath`),
    ),
    ...(version.additionalPrinterColumns ?? []).flatMap(({ type, jsonPath }, at) => [
      ...under(jsonPath, /^\./, `additionalPrinterColumns[${at}].jsonPath`),
      ...(COLUMN_TYPES.includes(type)
        ? []
        : [unsupportedValue(`${field}.additionalPrinterColumns[${at}].type`, type, COLUMN_TYPES)]),
    ]),
  ];
}

/** Checks a well-typed CustomResourceDefinition, with its defaults. One that passes can be served. */
export function validateCrd(crd: KubeObject, previous: KubeObject | undefined): StatusCause[] {
  const spec = crd.spec as CrdSpec;
  const before = previous?.spec as CrdSpec | undefined;
  const { group, scope, names, versions = [] } = spec;
  const causes = [
    ...validateNames(spec),
    ...versions.flatMap((version, index) => validateVersion(version, `spec.versions[${index}]`)),
  ];
  if (crd.metadata.name !== `${names.plural}.${group}`) {
    causes.push(invalidValue('metadata.name', crd.metadata.name, 'must be spec.names.plural+"."+spec.group'));
  }
  if (group && !(isDnsSubdomain(group) && group.includes('.'))) {
    causes.push(invalidValue('spec.group', group, 'should be a domain with at least one dot'));
  }
  if (/(^|\.)(k8s|kubernetes)\.io$/.test(group) && !crd.metadata.annotations?.[APPROVAL]) {
    causes.push(
      requiredValue(`metadata.annotations[${APPROVAL}]`, 'a group of Kubernetes itself needs this annotation'),
    );
  }
  if (scope && !SCOPES.includes(scope)) causes.push(unsupportedValue('spec.scope', scope, SCOPES));
  if (spec.preserveUnknownFields) {
    causes.push(forbiddenValue('spec.preserveUnknownFields', 'use x-kubernetes-preserve-unknown-fields in the schema'));
  }
  const versionNames = versions.map(({ name }) => name);
  if (new Set(versionNames).size < versions.length) causes.push(duplicateValue('spec.versions', versionNames));
  if (versions.filter(({ storage }) => storage).length !== 1) {
    causes.push(invalidValue('spec.versions', versionNames, 'must have exactly one version marked as storage version'));
  }
  if (before && before.scope !== scope) causes.push(invalidValue('spec.scope', scope, 'field is immutable'));
  if (before && before.names.kind !== names.kind)
    causes.push(invalidValue('spec.names.kind', names.kind, 'field is immutable'));
  return causes;
}
