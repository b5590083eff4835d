import { forKinds, type RulesByKind } from '../health/status-rules.js';

export const strimzi: RulesByKind = forKinds(
  'kafka.strimzi.io',
  ['Kafka', 'KafkaConnect', 'KafkaConnector', 'KafkaBridge', 'KafkaMirrorMaker2', 'KafkaTopic', 'KafkaUser'],
  {
    suspended: [{ annotation: 'strimzi.io/pause-reconciliation', is: ['true'] }],
    // The topic operator reports an error as `Ready` False, and the others as `NotReady` True.
    failed: [
      { condition: 'NotReady', is: 'True', except: ['Creating'] },
      { condition: 'Ready', is: 'False' },
    ],
    atRest: [{ condition: 'Unmanaged', is: 'True' }],
    progressing: [{ condition: 'NotReady', is: 'True' }],
    needs: [{ condition: 'Ready' }],
  },
);
