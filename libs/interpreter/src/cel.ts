import {
  celEnv,
  celFunc,
  CelScalar,
  isCelError,
  isCelList,
  isCelMap,
  parse,
  plan,
  type CelEnv,
  type CelInput,
} from '@bufbuild/cel';
import { strings } from '@bufbuild/cel/ext';
import { isJsonObject, type Json, type KubeObject } from '@umbra/kube';
import { LRUCache } from 'lru-cache';

/** One evaluation may cost this much: 1 for each loop turn, call, list item, and 16 characters that a call reads. */
const MAX_COST = 200_000;

type Expr = ReturnType<typeof parse>['expr'];
export type Variables = { object: KubeObject; candidate?: KubeObject };
export type Program = (variables: Variables) => unknown;

/** Operators that must see their operands' errors, or whose cost does not depend on their operands. */
const FREE = new Set(['_&&_', '_||_', '_?_:_', '@not_strictly_false', '_[_]', 'size']);
/** Their results can be far larger than their arguments. */
const AMPLIFYING = new Set(['replace', 'format', 'join']);
const TYPE_NAMES = ['bool', 'bytes', 'double', 'int', 'list', 'map', 'null_type', 'string', 'type', 'uint'];

let spent = 0;
let environment: CelEnv | undefined;

function createEnvironment(): CelEnv {
  const charge = celFunc('charge', [CelScalar.DYN], CelScalar.DYN, (value) => {
    spent += 1 + (typeof value === 'string' ? value.length >> 4 : isCelList(value) || isCelMap(value) ? value.size : 0);
    if (spent > MAX_COST) throw new Error('over budget');
    return value;
  });
  return celEnv({ funcs: [...strings.filter(({ name }) => !AMPLIFYING.has(name)), charge] });
}

function charged(argument: Expr): Expr {
  const call = parse('charge(0)').expr;
  if (call.exprKind.case === 'callExpr') call.exprKind.value.args = [argument];
  return call;
}

/** The library has no cost limit, so each loop turn and operand is routed through `charge`. Names are checked too. */
function instrument(expr: Expr | undefined, scope: readonly string[], env: CelEnv): void {
  const visit = (child: Expr | undefined, ...more: string[]): void => instrument(child, [...scope, ...more], env);
  const node = expr?.exprKind;
  if (node?.case === 'identExpr') {
    if (!scope.includes(node.value.name)) throw new Error(`undeclared reference to '${node.value.name}'`);
  } else if (node?.case === 'selectExpr') {
    visit(node.value.operand);
  } else if (node?.case === 'listExpr') {
    node.value.elements.forEach((element) => visit(element));
  } else if (node?.case === 'structExpr') {
    for (const { keyKind, value } of node.value.entries)
      [value, keyKind.case === 'mapKey' ? keyKind.value : undefined].forEach((part) => visit(part));
  } else if (node?.case === 'comprehensionExpr') {
    const loop = node.value;
    [loop.iterRange, loop.accuInit].forEach((part) => visit(part));
    [loop.loopCondition, loop.loopStep, loop.result].forEach((part) => visit(part, loop.iterVar, loop.accuVar));
    loop.loopCondition &&= charged(loop.loopCondition);
  } else if (node?.case === 'callExpr') {
    const call = node.value;
    [call.target, ...call.args].forEach((part) => visit(part));
    if (FREE.has(call.function)) return;
    if (/^[a-z]/i.test(call.function) && !env.funcs.find(call.function))
      throw new Error(`unknown function '${call.function}'`);
    const isAccumulator = ({ exprKind }: Expr): boolean =>
      exprKind.case === 'identExpr' && exprKind.value.name.startsWith('@');
    call.target &&= charged(call.target);
    call.args = call.args.map((argument) => (isAccumulator(argument) ? argument : charged(argument)));
  }
}

/** JSON's whole numbers become CEL's ints, so that `object.spec.replicas + 1` works as in Kubernetes. */
function toCel(value: Json | undefined): CelInput {
  if (typeof value === 'number') return Number.isInteger(value) ? BigInt(value) : value;
  if (Array.isArray(value)) return value.map(toCel);
  if (!isJsonObject(value)) return value ?? null;
  return new Map(
    Object.entries(value).flatMap(([key, item]) => (item === undefined ? [] : [[key, toCel(item)] as const])),
  );
}

const inputs = new LRUCache<KubeObject, { input: CelInput }>({
  max: 64,
  memoMethod: (object) => ({ input: toCel(object) }),
});

/** Throws if the expression is malformed. So does the program, if it fails or costs too much. Lists come back as arrays. */
export function compileCel(source: string, names: readonly (keyof Variables)[]): Program {
  environment ??= createEnvironment();
  const parsed = parse(source);
  instrument(parsed.expr, [...names, ...TYPE_NAMES], environment);
  const run = plan(environment, parsed);
  return ({ object, candidate }) => {
    spent = 0;
    const result = run({
      object: inputs.memo(object).input,
      candidate: candidate ? inputs.memo(candidate).input : null,
    });
    if (spent > MAX_COST || (isCelList(result) && result.size > MAX_COST))
      throw new Error(`the rule costs more than the limit of ${MAX_COST}`);
    if (isCelError(result)) throw new Error(result.message);
    return isCelList(result) ? [...result] : result;
  };
}
