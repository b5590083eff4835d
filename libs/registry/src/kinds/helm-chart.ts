import type { HubState } from '@umbra/access';
import type { HelmChart } from '@umbra/api';
import type { Strategy, Write } from '@umbra/apiserver';
import { pullSecretOf, readingDenial, validateChart, valuesKeysOf } from '@umbra/delivery';
import { column, textAt } from '@umbra/interpreter';
import { ageColumn, invalidValue, type Column, type Kind } from '@umbra/kube';
import { chain, forbidIf, on, refuseIfAny, validating, WRITES } from '../admission.js';
import { templateStrategy, type TemplateOptions } from './template.js';

function keepNamespace(write: Write): undefined {
  const [before, after = ''] = [write.previous?.object, write.object].map((object) =>
    textAt(object, 'spec.targetNamespace'),
  );
  if (before !== after) refuseIfAny(write, [invalidValue('spec.targetNamespace', after, 'field is immutable')]);
}

function checkReading({ rights }: HubState, write: Write): undefined {
  const { object, user } = write;
  forbidIf(write, readingDenial(rights, user, [...valuesKeysOf(object), pullSecretOf(object) ?? []].flat()));
}

function warnOfIneffective(write: Write): undefined {
  const warn = (text: string): void => write.warn(text);
  const { createNamespace, replaceCRDs, skipCRDs, atomic, upgradeAtomic, replace } = (write.object as HelmChart).spec;
  if (createNamespace === false) warn('spec.createNamespace has no effect: a missing namespace is always created');
  if (replaceCRDs === false && !skipCRDs)
    warn('spec.replaceCRDs has no effect: definitions are upgraded unless skipCRDs is set');
  if (atomic || upgradeAtomic)
    warn(
      'spec.atomic and spec.upgradeAtomic only wait: to undo a failed upgrade, give the Subscription a rollout with onFailure: Undo',
    );
  if (replace) warn('spec.replace has no effect');
}

const field = (name: string, description: string, path: string): Column =>
  column(name, description, (object) => textAt(object, path) ?? '');

const COLUMNS = [
  field('Chart', "The chart's name.", 'spec.chart'),
  field('Version', 'The version that was fetched.', 'status.version'),
  column('Status', 'Found, or what has gone wrong.', (object) => {
    const { phase = '', conditions = [] } = (object as HelmChart).status ?? {};
    return conditions.find(({ status }) => status === 'False')?.reason ?? phase;
  }),
  ageColumn,
  { ...field('Repo', 'The repository.', 'spec.repo'), priority: 1 },
];

/** A HelmChart is a template in all but its status, which is the hub's own. */
export function helmChartStrategy(kind: Kind, options: TemplateOptions): Strategy {
  const template = templateStrategy(kind, options);
  return {
    ...template,
    columns: COLUMNS,
    admit: chain(
      validating(validateChart),
      on(['update'], keepNamespace),
      on(WRITES, (write) => checkReading(options.state(), write)),
      on(WRITES, warnOfIneffective),
      (write) => template.admit?.(write),
    ),
  };
}
