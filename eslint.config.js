import nx from '@nx/eslint-plugin';
import reactHooks from 'eslint-plugin-react-hooks';
import tseslint from 'typescript-eslint';

/** A project may import only those after it. */
const layers = [
  'app',
  'gateway',
  'registry',
  'controllers',
  'charts',
  'access',
  'delivery',
  'apiserver',
  'store',
  'placement',
  'agent',
  'console-server',
  'overview',
  'client',
  'tunnel',
  'interpreter',
  'api',
  'runtime',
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
    files: ['{apps,libs,e2e}/**/*.{ts,tsx}'],
    plugins: { '@nx': nx },
    // The access matrix starts a hub in its own process, to learn which routes there are.
    rules: { '@nx/enforce-module-boundaries': ['error', { depConstraints, allow: ['../../apps/hub/src/hub.js'] }] },
  },
  {
    // Decisions are pure: they are handed the time, and do no input or output.
    files: ['libs/{delivery,placement}/src/**/*.ts'],
    ignores: ['**/*.test.ts'],
    rules: {
      'no-restricted-globals': ['error', 'setTimeout', 'setInterval', 'setImmediate', 'performance', 'process'],
      'no-restricted-imports': ['error', { patterns: ['node:*', '@umbra/runtime', '@umbra/store'] }],
      'no-restricted-syntax': [
        'error',
        ...[
          'MemberExpression[object.name="Date"][property.name="now"]',
          'NewExpression[callee.name="Date"][arguments.length=0]',
          'CallExpression[callee.name="timestamp"][arguments.length=0]',
          'MemberExpression[object.name="Math"][property.name="random"]',
          ':function[async=true]',
        ].map((selector) => ({ selector, message: 'A decision follows from its arguments alone, and at once.' })),
      ],
    },
  },
  {
    files: ['**/*.{ts,tsx}'],
    ignores: ['**/*.test.ts'],
    extends: [tseslint.configs.recommendedTypeCheckedOnly],
    languageOptions: { parserOptions: { project: './tsconfig.source.json' } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
    },
  },
  {
    files: ['apps/console/**/*.{ts,tsx}'],
    ignores: ['**/*.test.ts'],
    plugins: { 'react-hooks': reactHooks },
    languageOptions: { parserOptions: { project: './apps/console/tsconfig.json' } },
    rules: {
      'react-hooks/rules-of-hooks': 'error',
      'react-hooks/exhaustive-deps': 'error',
      'no-restricted-globals': ['error', 'Buffer', 'process'],
      'no-restricted-syntax': [
        'error',
        { selector: 'JSXAttribute[name.name="dangerouslySetInnerHTML"]', message: 'What others wrote stays text.' },
      ],
    },
  },
  {
    files: ['**/*.test.ts'],
    rules: { '@typescript-eslint/no-non-null-assertion': 'off', '@typescript-eslint/no-explicit-any': 'off' },
  },
);
