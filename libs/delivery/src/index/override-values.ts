import { digestOf, objectKey, type ObjectKey, type Override, type OverridePatch } from '@umbra/api';
import { objectOrEmpty, ownField } from '@umbra/kube';
import type { OverrideVersion } from '@umbra/placement';
import { feedScopeOf, notesOf, type OverrideRecord } from './override-record.js';
import type { Templates } from './templates.js';

/** The Secrets that an override takes values from. They are in its feed's namespace. */
export function secretsOf(override: Override, spec = override.spec): ObjectKey[] {
  const namespace = feedScopeOf(override, spec)?.namespace ?? '';
  return (spec.overrides ?? []).flatMap(({ valueFrom }) =>
    valueFrom ? objectKey('Secret', namespace, valueFrom.secretKeyRef.name) : [],
  );
}

function resolve(override: Override, version: OverrideVersion, templates: Pick<Templates, 'get'>): OverrideVersion {
  const secrets: OverrideVersion['secrets'] = [];
  const filled = (patch: OverridePatch): OverridePatch => {
    const [key] = secretsOf(override, { ...version.spec, overrides: [patch] });
    const secret = key === undefined ? undefined : templates.get(key);
    const encoded = ownField(objectOrEmpty(secret?.object.data), patch.valueFrom?.secretKeyRef.key ?? '');
    if (!secret || typeof encoded !== 'string') return patch;
    secrets.push({
      key: secret.key,
      writer: secret.writer,
      digest: digestOf(`${secret.object.metadata.uid} ${encoded}`),
    });
    return { ...patch, value: new TextDecoder().decode(Buffer.from(encoded, 'base64')) };
  };
  return { ...version, spec: { ...version.spec, overrides: version.spec.overrides?.map(filled) }, secrets };
}

/** An override with each `valueFrom` given its value, where the hub has it. A Revision records it in this form. */
export function withSecretValues(record: OverrideRecord, templates: Pick<Templates, 'get'>): OverrideRecord {
  const notes = notesOf(record);
  const usesSecret = ({ spec }: OverrideVersion): boolean => secretsOf(record.object, spec).length > 0;
  if (!notes.versions.some(usesSecret)) return record;
  const versions = notes.versions.map((version) =>
    usesSecret(version) ? resolve(record.object, version, templates) : version,
  );
  return { ...record, notes: { ...notes, versions } };
}
