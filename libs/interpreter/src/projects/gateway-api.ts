import { valueAt, type Json, type KubeObject } from '@umbra/kube';
import { forKinds, type RulesByKind, type Test } from '../health/status-rules.js';
import { textAt, valuesAt } from '../read.js';

const GROUP = 'gateway.networking.k8s.io';

const refused: Test = { condition: 'Accepted', is: 'False', except: ['Pending', 'Waiting', 'NotReconciled'] };

/**
 * A route has conditions for each of its parents. One that has not answered gives `undefined`, and what a former
 * parent left behind does not count.
 */
function parentsOf(route: KubeObject): (Json | undefined)[] {
  const identify = (ref: Json | undefined): string =>
    [textAt(ref, 'namespace') ?? route.metadata.namespace, textAt(ref, 'name'), textAt(ref, 'sectionName')].join('/');
  const answers = valuesAt(route, 'status.parents.*');
  return valuesAt(route, 'spec.parentRefs.*').flatMap((ref) => {
    const own = answers.filter((answer) => identify(valueAt(answer, ['parentRef'])) === identify(ref));
    return own.length > 0 ? own : [undefined];
  });
}

export const gatewayApi: RulesByKind = {
  [`GatewayClass.${GROUP}`]: { failed: [refused], needs: [{ condition: 'Accepted' }] },
  ...forKinds(GROUP, ['Gateway', 'ListenerSet'], {
    failed: [
      refused,
      { ...refused, under: 'status.listeners.*' },
      { condition: 'Conflicted', is: 'True', under: 'status.listeners.*' },
    ],
    // A listener's certificate is often issued only after the Gateway is made.
    progressing: [
      { condition: 'ResolvedRefs', is: 'False', under: 'status.listeners.*' },
      { condition: 'Programmed', is: 'False', under: 'status.listeners.*' },
    ],
    needs: [{ condition: 'Accepted' }, { condition: 'Programmed' }],
  }),
  ...forKinds(GROUP, ['HTTPRoute', 'GRPCRoute', 'TLSRoute', 'TCPRoute', 'UDPRoute'], {
    holders: parentsOf,
    failed: [refused, { condition: 'PartiallyInvalid', is: 'True' }],
    progressing: [{ condition: 'ResolvedRefs', is: 'False' }],
    needs: [{ condition: 'Accepted' }],
  }),
};
