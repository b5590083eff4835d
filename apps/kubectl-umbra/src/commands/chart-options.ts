import { mergeValues, type HelmChartSpec } from '@umbra/api';
import { isJsonObject, messageOf, parseYamlDocuments, type Json, type JsonObject } from '@umbra/kube';
import { InvalidArgumentError, type Command } from 'commander';
import { readText } from '../manifests.js';
import { withSet } from '../set-values.js';
import { parseDuration, repeated } from '../values.js';

type ValuesFrom = NonNullable<HelmChartSpec['valuesFrom']>;

/** The flags that say which chart, and with what values. Those that Helm has keep its spelling. */
export interface ChartOptions {
  repo?: string;
  version?: string;
  values?: string[];
  set?: string[];
  setString?: string[];
  valuesFrom?: ValuesFrom;
  pullSecret?: string;
  plainHttp?: boolean;
  skipCrds?: boolean;
  skipSchemaValidation?: boolean;
  hooks: boolean;
  timeout?: number;
}

function parseValuesFrom(text: string, earlier: ValuesFrom = []): ValuesFrom {
  const [, kind, name, valuesKey] = /^(secret|configmap|cm)\/([^/]+)(?:\/([^/]+))?$/i.exec(text) ?? [];
  if (!name) throw new InvalidArgumentError('It must be secret/NAME or configmap/NAME, and may end with /KEY.');
  return [...earlier, { kind: kind?.toLowerCase() === 'secret' ? 'Secret' : 'ConfigMap', name, valuesKey }];
}

export function addChartOptions(command: Command): Command {
  return command
    .option('--repo <url>', "the chart's repository")
    .option('--version <version>', 'a version or a range')
    .option('-f, --values <file>', 'a YAML file of values, or - for standard input; can be repeated', repeated)
    .option('--set <pairs>', 'values, as in image.tag=2,replicas=3; can be repeated', repeated)
    .option('--set-string <pairs>', 'the same, with every value a string', repeated)
    .option(
      '--values-from <object>',
      'values on the hub, as secret/NAME[/KEY] or configmap/NAME[/KEY]',
      parseValuesFrom,
    )
    .option('--pull-secret <name>', 'a Secret on the hub with username and password, or ca.crt')
    .option('--plain-http', 'reach an OCI registry without TLS')
    .option('--skip-crds', 'do not send the definitions in crds/')
    .option('--skip-schema-validation', "do not check the values against the chart's schema")
    .option('--no-hooks', 'run no hooks')
    .option('--timeout <duration>', 'how long a hook may take', parseDuration);
}

async function valuesIn(file: string): Promise<JsonObject[]> {
  const text = await readText(file);
  let documents: Json[];
  try {
    documents = parseYamlDocuments(text);
  } catch (cause) {
    throw new Error(`${file}: ${messageOf(cause)}`, { cause });
  }
  if (!documents.every(isJsonObject)) throw new Error(`${file}: values must be a mapping`);
  return documents;
}

export const givesValues = ({ values, set, setString }: ChartOptions): boolean => Boolean(values ?? set ?? setString);

/** As Helm takes them: the files in order, then `--set`, then `--set-string`. */
export async function valuesOf(
  { values: files = [], set = [], setString = [] }: ChartOptions,
  base: JsonObject = {},
): Promise<JsonObject | undefined> {
  let values = base;
  for (const file of files) values = (await valuesIn(file)).reduce(mergeValues, values);
  for (const flag of set) values = withSet(values, flag);
  for (const flag of setString) values = withSet(values, flag, true);
  return Object.keys(values).length > 0 ? values : undefined;
}

/** The fields that the flags and the chart's operand set, but for the values. */
export function chartFields(operand: string | undefined, options: ChartOptions): Partial<HelmChartSpec> {
  const [, repo = options.repo, chart = operand, version = options.version] =
    /^(oci:\/\/.+)\/([^/:]+)(?::(.+))?$/.exec(operand ?? '') ?? [];
  const fields = {
    repo,
    chart,
    version,
    valuesFrom: options.valuesFrom,
    chartPullSecret: options.pullSecret === undefined ? undefined : { name: options.pullSecret },
    plainHTTP: options.plainHttp,
    skipCRDs: options.skipCrds,
    skipSchemaValidation: options.skipSchemaValidation,
    disableHooks: options.hooks ? undefined : true,
    timeoutSeconds: options.timeout,
  };
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
}
