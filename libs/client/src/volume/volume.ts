import { basename, posix } from 'node:path';
import type { Client } from '../client.js';
import type { ExecResult, Ref } from '../types.js';
import { download } from './download.js';
import { VolumeError } from './errors.js';
import { list } from './list.js';
import { withMount } from './mount.js';
import { namesContents, pathInVolume } from './paths.js';
import type { Access } from './pods.js';
import type { Mount } from './run-script.js';
import type * as V from './types.js';
import { survey, upload } from './upload.js';

/**
 * The files of a claim in one cluster. Each call works in a running pod that mounts the claim, or else starts a helper
 * pod and deletes it again. Paths in the volume start at its root.
 *
 * A copy names its result as `cp -r` does: it goes inside a destination that is a directory or ends in a slash, and a
 * source that ends in `/.` stands for its contents. Nothing is put in place until every file's checksum has matched.
 */
export class Volume {
  readonly #client: Client;
  readonly #claim: Ref;
  readonly #options: V.VolumeOptions;

  constructor(client: Client, claim: Ref, options: V.VolumeOptions) {
    this.#client = client;
    this.#claim = claim;
    this.#options = options;
  }

  /** Copies a local file or directory into the volume. */
  async upload(source: string, destination: string, options: V.CopyOptions = {}): Promise<V.CopyResult> {
    const path = pathInVolume(destination);
    const isInto = path !== '' && (destination.endsWith('/') || namesContents(destination));
    const to = { path: isInto ? `${path}/` : path, name: namesContents(source) ? '.' : basename(source) };
    const entries = await survey(source, this.#options.onWarning);
    return this.#mounted('write', options, (mount) => upload(mount, entries, to, options));
  }

  /** Copies a file or directory out of the volume. */
  async download(source: string, destination: string, options: V.CopyOptions = {}): Promise<V.CopyResult> {
    if (destination === '') throw new VolumeError('BadPath', 'the destination is empty');
    const path = pathInVolume(source);
    const from = { path, name: namesContents(source) ? '' : posix.basename(path) };
    const { onWarning } = this.#options;
    return this.#mounted('read', options, (mount) => download(mount, from, destination, { ...options, onWarning }));
  }

  /** What is in a directory, by name. For anything else, that alone. */
  async list(path = '/', options: V.VolumeCallOptions = {}): Promise<V.VolumeEntry[]> {
    const inVolume = pathInVolume(path);
    return this.#mounted('read', options, (mount) => list(mount, inVolume));
  }

  /** Runs a shell or a command to its end, in the volume's root. An exit code other than 0 is a result. */
  async shell({ command = ['sh'], ...options }: V.ShellOptions = {}): Promise<ExecResult> {
    return this.#mounted('write', options, ({ pod, container, root, signal }) =>
      this.#client.exec(pod, ['sh', '-c', 'cd "$0" && exec "$@"', root, ...command], { ...options, container, signal }),
    );
  }

  #mounted<T>(access: Access, call: V.VolumeCallOptions, work: (mount: Mount) => Promise<T>): Promise<T> {
    const { signal = new AbortController().signal } = call;
    return withMount({ client: this.#client, claim: this.#claim, access, options: this.#options, signal }, (mount) => {
      this.#options.onStatus?.(`working in pod ${mount.pod.name}`);
      return work(mount);
    });
  }
}
