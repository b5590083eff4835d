import { createHash } from 'node:crypto';
import { copyFileSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from './leftovers.js';
import { programsOnPath, run } from './run.js';

/** Every node has it. It sleeps unless given a command. */
export const BUSYBOX_IMAGE = 'localhost/busybox:test';

export interface Image {
  name: string;
  /** The folder that is the image's whole file system. */
  root: string;
  /** As the image specification spells it: `Entrypoint`, `Cmd`, `Env`, `User`. */
  config: object;
}

/** Writes a one-layer image to the file `archive`, as `docker save` would. */
export async function packImage({ name, root, config }: Image, archive: string): Promise<void> {
  const folder = temporaryFolder('image');
  const inFolder = (file: string): string => join(folder.path, file);
  try {
    await run('tar', ['-cf', inFolder('layer.tar'), '-C', root, '.']);
    const digest = createHash('sha256')
      .update(readFileSync(inFolder('layer.tar')))
      .digest('hex');
    const architecture = process.arch === 'x64' ? 'amd64' : process.arch;
    const rootfs = { type: 'layers', diff_ids: [`sha256:${digest}`] };
    writeFileSync(inFolder('config.json'), JSON.stringify({ architecture, os: 'linux', config, rootfs }));
    writeFileSync(
      inFolder('manifest.json'),
      JSON.stringify([{ Config: 'config.json', RepoTags: [name], Layers: ['layer.tar'] }]),
    );
    await run('tar', ['-cf', archive, '-C', folder.path, 'manifest.json', 'config.json', 'layer.tar']);
  } finally {
    folder.remove();
  }
}

/** Lays out this machine's static busybox under `root`. */
export async function busyboxImage(root: string): Promise<Image> {
  const [busybox = 'busybox'] = programsOnPath('busybox');
  for (const folder of ['bin', 'tmp']) mkdirSync(join(root, folder), { recursive: true });
  copyFileSync(busybox, join(root, 'bin/busybox'));
  for (const applet of (await run(busybox, ['--list'])).stdout.trim().split('\n')) {
    if (applet !== 'busybox') symlinkSync('busybox', join(root, 'bin', applet));
  }
  return { name: BUSYBOX_IMAGE, root, config: { Cmd: ['/bin/sleep', '2147483647'], Env: ['PATH=/bin'] } };
}
