// eslint-disable-next-line @nx/enforce-module-boundaries -- The whole workspace is one package, with one version.
import manifest from '../../../package.json' with { type: 'json' };

export const VERSION: string = manifest.version;
