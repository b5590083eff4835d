import { arrayOrEmpty, objectOrEmpty } from '../json.js';
import { dns1035LabelRule, pathSegmentRule, validateLabels } from '../names.js';
import type { JsonObject, Labels } from '../object.js';
import { requiredValue, type StatusCause } from '../status.js';
import { fixed, selectable, type Family } from './family.js';
import { validateItemNames, validatePort } from './pods.js';

function serviceDefaults({ type, sessionAffinity, externalIPs }: JsonObject): JsonObject {
  const external = type === 'NodePort' || type === 'LoadBalancer' || arrayOrEmpty(externalIPs).length > 0;
  return {
    type: 'ClusterIP',
    sessionAffinity: 'None',
    sessionAffinityConfig: sessionAffinity === 'ClientIP' ? { clientIP: { timeoutSeconds: 10800 } } : undefined,
    internalTrafficPolicy: type === 'ExternalName' ? undefined : 'Cluster',
    externalTrafficPolicy: external ? 'Cluster' : undefined,
    allocateLoadBalancerNodePorts: type === 'LoadBalancer' ? true : undefined,
  };
}

function validateService(spec: JsonObject, field: string): StatusCause[] {
  const ports = arrayOrEmpty(spec.ports).map(objectOrEmpty);
  const causes = [
    ...validateItemNames(spec, ['ports'], field),
    ...validateLabels(spec.selector as Labels, `${field}.selector`),
  ];
  if (spec.type === 'ExternalName') {
    if (!spec.externalName) causes.push(requiredValue(`${field}.externalName`));
  } else if (ports.length === 0 && (spec.clusterIP ?? arrayOrEmpty(spec.clusterIPs)[0]) !== 'None') {
    causes.push(requiredValue(`${field}.ports`));
  }
  ports.forEach(({ name, port, targetPort }, index) => {
    const at = `${field}.ports[${index}]`;
    if (!name && ports.length > 1) causes.push(requiredValue(`${at}.name`));
    causes.push(...validatePort(port, `${at}.port`), ...validatePort(targetPort || port, `${at}.targetPort`));
  });
  return causes;
}

export function networkFamily(): Family {
  const tcp = fixed({ protocol: 'TCP' });
  return {
    kinds: {
      'v1/Service': {
        nameRule: dns1035LabelRule,
        selectableFields: selectable({ 'spec.clusterIP': '', 'spec.type': '' }),
      },
      'networking.k8s.io/v1/IPAddress': { nameRule: pathSegmentRule },
    },
    types: {
      'core.v1.ServiceSpec': { defaults: serviceDefaults, validate: validateService },
      'core.v1.ServicePort': { defaults: ({ port }) => ({ targetPort: port || undefined }) },
      'core.v1.EndpointPort': tcp,
      'discovery.v1.EndpointPort': fixed({ name: '', protocol: 'TCP' }),
      'networking.v1.NetworkPolicyPort': tcp,
      'networking.v1.NetworkPolicySpec': {
        defaults: ({ egress }) => ({ policyTypes: arrayOrEmpty(egress).length ? ['Ingress', 'Egress'] : ['Ingress'] }),
      },
      'networking.v1.IngressClassParametersReference': fixed({ scope: 'Cluster' }),
    },
  };
}
