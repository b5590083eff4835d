// The program of the hub's other threads. It is bundled apart, since a thread that loaded the whole hub would take 50 MiB.
import { YAML_TASKS } from '@umbra/apiserver';
import { TASKS } from '@umbra/charts';
import { worker } from 'workerpool';
import { yieldToMainThread } from './threads.js';

yieldToMainThread();
worker({ ...TASKS, ...YAML_TASKS });
