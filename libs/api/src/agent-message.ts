import * as Type from 'typebox';
import { Compile } from 'typebox/schema';
import type { AgentMessage, ProxyResponse } from './protocol.js';

const short = Type.String({ maxLength: 128 });
const sentence = Type.String({ maxLength: 2048 });
const key = Type.String({ maxLength: 1024, pattern: '^[^/]+/[^/]*/[^/]+$' });
const amount = Type.Number({ minimum: 0 });
const tally = Type.Integer({ minimum: 0, maximum: 2 ** 31 - 1 });
const object = Type.String({ maxLength: 1536 * 1024 });
const closed = { additionalProperties: false };

const report = Type.Object(
  {
    key,
    digest: short,
    state: Type.Enum(['Applied', 'Conflict', 'Failed', 'Removed']),
    message: Type.Optional(sentence),
    eventReason: Type.Optional(short),
    templateUid: Type.Optional(short),
    uid: Type.Optional(short),
    version: Type.Optional(short),
    fields: Type.Optional(short),
    finished: Type.Optional(Type.Boolean()),
    object: Type.Optional(object),
    repaired: Type.Optional(sentence),
  },
  closed,
);

const bindings = Type.Array(Type.Object({ root: key, parent: key }, closed), { minItems: 1, maxItems: 100 });

const facts = Type.Object({
  kubernetesVersion: short,
  agentVersion: short,
  nodes: tally,
  readyNodes: tally,
  trouble: Type.Optional(sentence),
  hold: Type.Optional(Type.Object({ reason: sentence, challenge: short }, closed)),
  frozen: Type.Optional(Type.Boolean()),
  abilities: Type.Optional(Type.Array(short, { maxItems: 100 })),
  denied: Type.Optional(Type.Array(Type.Object({ name: short, reason: sentence }, closed), { maxItems: 100 })),
});

const difference = Type.Object(
  {
    key,
    change: Type.Enum(['Create', 'Update', 'Remove', 'Orphan']),
    fields: Type.Optional(Type.Array(short, { maxItems: 10 })),
  },
  closed,
);

const BODIES = {
  hello: Type.Object({ clusterId: short, stamps: Type.Array(Type.Tuple([key, short]), { maxItems: 20_000 }) }),
  facts: Type.Object({ facts }),
  capacity: Type.Object({
    nodes: Type.Array(Type.Object({ cpu: amount, memory: amount, pods: amount }, closed), { maxItems: 1000 }),
  }),
  differences: Type.Object({ differences: Type.Array(difference, { maxItems: 500 }), total: tally }),
  reports: Type.Object({
    reports: Type.Array(report, { maxItems: 1000 }),
    bound: Type.Array(Type.Object({ key, version: short, bindings, object }, closed), { maxItems: 1000 }),
    unbound: Type.Array(key, { maxItems: 1000 }),
  }),
};

const validators = new Map(Object.entries(BODIES).map(([type, schema]) => [type, Compile(schema)]));

/** Checks what an agent sent, since the hub trusts no cluster. A type from a newer release gives nothing. */
export function parseAgentMessage(message: unknown): AgentMessage | undefined {
  const type = (message as { type?: unknown } | null)?.type;
  if (typeof type !== 'string') throw new Error('a message has no type');
  const validator = validators.get(type);
  if (!validator) return undefined;
  if (validator.Check(message)) return message as AgentMessage;
  const [, [first]] = validator.Errors(message);
  throw new Error(`a ${type} message is malformed: ${first?.instancePath} ${first?.message}`);
}

const proxyResponse = Compile(
  Type.Object({
    status: Type.Integer({ minimum: 101, maximum: 599 }),
    headers: Type.Record(Type.String(), Type.Union([Type.String(), Type.Array(Type.String())])),
  }),
);

export function isProxyResponse(head: unknown): head is ProxyResponse {
  return proxyResponse.Check(head);
}
