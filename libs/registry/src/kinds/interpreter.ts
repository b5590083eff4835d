import type { Interpreter } from '@umbra/api';
import type { Strategy } from '@umbra/apiserver';
import { textColumn, validateInterpreter } from '@umbra/interpreter';
import { ageColumn } from '@umbra/kube';
import { chain, validating } from '../admission.js';

export const interpreterStrategy: Strategy = {
  admit: chain(validating(({ spec }: Interpreter) => validateInterpreter(spec))),
  columns: [textColumn('Kind', 'spec.target.kind'), textColumn('API Version', 'spec.target.apiVersion'), ageColumn],
};
