import type { Manifest } from '@umbra/client';
import { WRITER, type Hub } from '../hub.js';
import { show, type OutputOptions } from '../terminal/output.js';
import { printable } from '../terminal/text.js';

export interface WriteOptions extends OutputOptions {
  dryRun?: boolean;
}

/** Applies an object made from flags, so that running the command again with other flags updates it. */
export async function write({ client }: Hub, object: Manifest, options: WriteOptions): Promise<void> {
  const { dryRun } = options;
  const stored = await client.apply(object, { ...WRITER, dryRun, fieldValidation: 'Strict' });
  const { managedFields, ...metadata } = stored.metadata;
  // A dry run's output is for keeping in a file, so it has nothing that the hub added.
  show(options, dryRun ? object : { ...stored, metadata }, () => [
    printable(`${object.kind.toLowerCase()}/${metadata.name} applied${dryRun ? ' (dry run)' : ''}`),
  ]);
}
