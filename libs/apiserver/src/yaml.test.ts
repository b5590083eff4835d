import { parseYaml } from '@umbra/kube';
import { expect, it } from 'vitest';
import { readYaml, writeYaml, YAML_TASKS } from './yaml.js';

const long = 'x'.repeat(10_000);

function counted() {
  const tasks = [];
  return { tasks, thread: async (task, text) => tasks.push(task) && YAML_TASKS[task](text) };
}

it.each([
  ['short YAML', 'a: b', 0],
  ['long YAML', `a: ${long}`, 1],
  ['long JSON', `{"a": "${long}"}`, 0],
  ['long YAML that begins as JSON does', `{"a": ${long}}`, 1],
])('reads %s on the right thread', async (_name, text, apart) => {
  const { tasks, thread } = counted();
  expect(await readYaml(text, thread)).toEqual(parseYaml(text));
  expect(tasks).toHaveLength(apart);
});

it('writes long YAML on the other thread', async () => {
  const { tasks, thread } = counted();
  expect([await writeYaml('{"a":"b"}', thread), await writeYaml(`{"a":"${long}"}`, thread)]).toEqual([
    'a: b\n',
    `a: ${long}\n`,
  ]);
  expect(tasks).toEqual(['formatYamlText']);
});
