export type ChartErrorReason =
  | 'HelmMissing'
  | 'Forbidden'
  | 'ChartNotFound'
  | 'LoginRefused'
  | 'UntrustedCertificate'
  | 'RepositoryUnavailable'
  | 'TooLarge'
  | 'InvalidChart'
  | 'InvalidValues'
  | 'RenderFailed'
  | 'LookupFailed'
  | 'Conflict';

const MAX_MESSAGE_CHARS = 2000;

/** Why a chart cannot be fetched or rendered, as its condition will say. */
export class ChartError extends Error {
  /** The message can hold what a cluster said. */
  isFromCluster = false;

  constructor(
    readonly reason: ChartErrorReason,
    message: string,
  ) {
    super(message.slice(0, MAX_MESSAGE_CHARS));
  }
}
