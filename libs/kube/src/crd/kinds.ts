import { textOf } from '../builtin/family.js';
import { metaSchema } from '../builtin/table.js';
import type { Column } from '../column.js';
import { compileJsonPath } from '../json-path.js';
import { jsonTypeOf } from '../json.js';
import type { Kind, KindRules } from '../kind.js';
import type { KubeObject } from '../object.js';
import type { CrdSpec, CrdVersion } from './definition.js';
import { compileSchema } from './schema.js';

const steps = (path: string): string[] => path.slice(1).split('.');

function columnsOf({ additionalPrinterColumns }: CrdVersion): Column[] | undefined {
  return additionalPrinterColumns?.map(({ name, type, jsonPath, description = '', priority }) => {
    const find = compileJsonPath(jsonPath);
    const cell: Column['cell'] = (object) => {
      const value = find(object) ?? null;
      if (value === null) return null;
      if (type === 'string' || type === 'date') return typeof value === 'string' ? value : JSON.stringify(value);
      return type === jsonTypeOf(value) || type === typeof value ? value : null;
    };
    return { name, type, description, priority, cell };
  });
}

function rulesOf(version: CrdVersion): KindRules {
  const scale = version.subresources?.scale;
  const selectable = (version.selectableFields ?? []).map(({ jsonPath }): [string, (object: KubeObject) => string] => {
    const find = compileJsonPath(jsonPath);
    return [jsonPath.slice(1), (object) => textOf(find(object))];
  });
  return {
    columns: columnsOf(version),
    selectableFields: Object.fromEntries(selectable),
    scale: scale && {
      specReplicas: steps(scale.specReplicasPath),
      statusReplicas: steps(scale.statusReplicasPath),
      selector: scale.labelSelectorPath ? steps(scale.labelSelectorPath) : undefined,
    },
  };
}

/** Kubernetes' order of preference: stable before beta before alpha, the higher number first, other names last. */
export function compareVersions(a: string, b: string): number {
  const rank = (version: string): number => {
    const [, major, stage, minor = 0] = /^v(\d{1,5})(?:(alpha|beta)(\d{1,5}))?$/.exec(version) ?? [];
    return major === undefined
      ? 0
      : (stage === 'alpha' ? 1e10 : stage ? 2e10 : 3e10) + Number(major) * 1e5 + Number(minor);
  };
  return rank(b) - rank(a) || a.localeCompare(b);
}

/** The served versions of a valid CustomResourceDefinition, the preferred first. */
export function kindsOfCrd(crd: KubeObject, origin: 'hub' | 'custom' = 'custom'): Kind[] {
  const { group, scope, names, versions = [], conversion } = crd.spec as CrdSpec;
  const { kind, plural, singular, listKind, shortNames = [], categories = [] } = names;
  const served = versions.filter((version) => version.served).sort((a, b) => compareVersions(a.name, b.name));
  return served.map((version) => {
    const apiVersion = `${group}/${version.name}`;
    const openApiSchema = version.schema?.openAPIV3Schema ?? {};
    return {
      ...{
        group,
        version: version.name,
        apiVersion,
        kind,
        groupKind: `${kind}.${group}`,
        plural,
        shortNames,
        categories,
      },
      singular: singular || kind.toLowerCase(),
      listKind: listKind || `${kind}List`,
      namespaced: scope === 'Namespaced',
      origin,
      schema: compileSchema(openApiSchema, metaSchema('ObjectMeta')),
      openApiSchema,
      hasStatus: version.subresources?.status !== undefined,
      deprecationWarning: version.deprecated
        ? (version.deprecationWarning ?? `${apiVersion} ${kind} is deprecated`)
        : undefined,
      // A conversion webhook runs in a cluster, out of the hub's reach.
      convert: conversion?.strategy === 'Webhook' ? undefined : (object) => ({ ...object, apiVersion }),
      ...rulesOf(version),
    };
  });
}
