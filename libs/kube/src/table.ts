import { ageOf, type Column } from './column.js';
import type { Json, JsonObject, KubeObject } from './object.js';

const nameColumn: Column = {
  name: 'Name',
  type: 'string',
  description: 'The name of the object.',
  cell: (object) => object.metadata.name,
};

/** Name comes first, unless the kind has placed it. */
export function withNameColumn(columns: readonly Column[]): readonly Column[] {
  return columns.some(({ name }) => name === nameColumn.name) ? columns : [nameColumn, ...columns];
}

export function columnDefinitions(columns: readonly Column[]): JsonObject[] {
  return columns.map(({ name, type, description, priority = 0 }) => {
    return { name, type, format: name === nameColumn.name ? 'name' : '', description, priority };
  });
}

export function tableCells(columns: readonly Column[], object: KubeObject, summary: JsonObject | undefined): Json[] {
  return columns.map((column) => {
    const cell = column.cell(object, summary) ?? null;
    return column.type === 'date' && typeof cell === 'string' && /^\d{4}-/.test(cell) ? ageOf(cell) : cell;
  });
}

export function partialMetadata({ metadata }: KubeObject): KubeObject {
  return { kind: 'PartialObjectMetadata', apiVersion: 'meta.k8s.io/v1', metadata };
}
