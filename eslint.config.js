import nx from '@nx/eslint-plugin';
import tseslint from 'typescript-eslint';

/** A project may import only those after it. */
const layers = [
  'app',
  'fleet',
  'apiserver',
  'access',
  'store',
  'placement',
  'agent',
  'client',
  'tunnel',
  'interpreter',
  'api',
  'kube',
].map((name) => `layer:${name}`);

const depConstraints = [
  { sourceTag: 'hub', onlyDependOnLibsWithTags: ['hub', 'shared'] },
  { sourceTag: 'agent', onlyDependOnLibsWithTags: ['agent', 'shared'] },
  { sourceTag: 'shared', onlyDependOnLibsWithTags: ['shared'] },
  { sourceTag: 'e2e', onlyDependOnLibsWithTags: ['*'] },
  ...layers.map((sourceTag, index) => ({ sourceTag, onlyDependOnLibsWithTags: layers.slice(index + 1) })),
];

export default tseslint.config(
  { ignores: ['dist', '.nx', '**/*.generated.*'] },
  ...tseslint.configs.strict,
  {
    rules: {
      eqeqeq: 'error',
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true, argsIgnorePattern: '^_' }],
    },
  },
  {
    files: ['{apps,libs,e2e}/**/*.ts'],
    plugins: { '@nx': nx },
    rules: { '@nx/enforce-module-boundaries': ['error', { depConstraints }] },
  },
  {
    files: ['**/*.ts'],
    ignores: ['**/*.test.ts'],
    extends: [tseslint.configs.recommendedTypeCheckedOnly],
    languageOptions: { parserOptions: { project: './tsconfig.source.json' } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
    },
  },
  {
    files: ['**/*.test.ts'],
    rules: { '@typescript-eslint/no-non-null-assertion': 'off', '@typescript-eslint/no-explicit-any': 'off' },
  },
);
