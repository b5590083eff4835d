import type { Interpreter } from '@umbra/api';
import type { Strategy } from '@umbra/apiserver';
import { textColumn, validateInterpreter } from '@umbra/interpreter';
import { ageColumn } from '@umbra/kube';
import { refuseIfAny } from '../admission.js';

export const interpreterStrategy: Strategy = {
  admit(write) {
    if (write.operation !== 'delete') refuseIfAny(write, validateInterpreter((write.object as Interpreter).spec));
    return undefined;
  },
  columns: [textColumn('Kind', 'spec.target.kind'), textColumn('API Version', 'spec.target.apiVersion'), ageColumn],
};
