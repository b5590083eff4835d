import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { builtProgram, run, temporaryFolder, tool, type Folder } from '../harness/index.js';

const DEPLOY = fileURLToPath(new URL('../../deploy', import.meta.url));

const quoted = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;
const styled = (code: number, text: string): string =>
  process.stdout.isTTY && !process.env.NO_COLOR ? `\x1b[${code}m${text}\x1b[0m` : text;

/** Runs commands exactly as it shows them, in a scratch folder, with the settings that the user can source too. */
export class Shell {
  readonly settingsFile: string;
  readonly #folder: Folder;

  private constructor(folder: Folder) {
    this.#folder = folder;
    this.settingsFile = join(folder.path, 'settings.sh');
  }

  static async open(): Promise<Shell> {
    const folder = temporaryFolder('umbra-demo');
    const plugin = builtProgram('kubectl-umbra');
    const programs = { kubectl: await tool('kubectl'), 'kubectl-umbra': plugin, 'kubectl_complete-umbra': plugin };
    mkdirSync(join(folder.path, 'bin'));
    for (const [name, target] of Object.entries(programs)) symlinkSync(target, join(folder.path, 'bin', name));
    symlinkSync(DEPLOY, join(folder.path, 'deploy'));
    return new Shell(folder);
  }

  useHub(kubeconfig: string): void {
    const inFolder = (name: string): string => quoted(join(this.#folder.path, name));
    const settings = [
      `PATH=${inFolder('bin')}:"$PATH"`,
      `KUBECONFIG=${quoted(kubeconfig)}`,
      `KUBECACHEDIR=${inFolder('cache')}`,
    ];
    writeFileSync(this.settingsFile, settings.map((setting) => `export ${setting}\n`).join(''));
  }

  say(text: string): void {
    console.log(`\n${styled(36, `# ${text}`)}`);
  }

  show(command: string): void {
    console.log(styled(1, `$ ${command}`));
  }

  /** Throws unless it ends with the code that is expected. */
  async run(command: string, expectedCode = 0): Promise<string> {
    this.show(command);
    const script = `. ./settings.sh && { ${command}; } 2>&1`;
    const { code, stdout } = await run('sh', ['-c', script], { cwd: this.#folder.path, check: false });
    process.stdout.write(stdout);
    if (code !== expectedCode) throw new Error(`that command ended with code ${code}`);
    return stdout;
  }

  stop(): Promise<void> {
    return Promise.resolve(this.#folder.remove());
  }
}
