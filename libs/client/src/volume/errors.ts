export type VolumeErrorReason =
  | 'NoSuchClaim'
  | 'NoSuchFile'
  | 'BadPath'
  | 'Full'
  | 'ReadOnly'
  | 'PermissionDenied'
  | 'ChecksumMismatch'
  | 'CutShort'
  | 'CannotMount'
  | 'Failed';

/** The cluster was reached and allowed the call, but the files could not be read or written. */
export class VolumeError extends Error {
  override readonly name = 'VolumeError';
  readonly reason: VolumeErrorReason;

  constructor(reason: VolumeErrorReason, message: string) {
    super(message);
    this.reason = reason;
  }
}

/** What the C library and our own scripts say, the most telling first, and what it means. */
const CAUSES: [RegExp, VolumeErrorReason, string?][] = [
  [/: (No space left on device|(Disk q|Q)uota exceeded)$/m, 'Full', 'the volume is full'],
  [/: Read-only file system$/m, 'ReadOnly', 'the volume is read-only'],
  [/: (Permission denied|Operation not permitted)$/m, 'PermissionDenied', "the pod's user lacks permission"],
  [/: (FAILED|short read|Unexpected EOF in archive)$/m, 'ChecksumMismatch', 'the files did not arrive whole'],
  [/: No such file or directory$/m, 'NoSuchFile'],
  [/: (Not a directory|Is a directory|Leads out of the volume|File name too long)$/m, 'BadPath'],
];

/** The error for a script that failed, from what it printed. */
export function errorFromScript(printed: string): VolumeError {
  const lines = printed.trim().split('\n');
  for (const [pattern, reason, meaning] of CAUSES) {
    const index = lines.findIndex((line) => pattern.test(line));
    if (index < 0) continue;
    // The cause may follow a name that has line breaks in it.
    const said = lines.slice(Math.max(0, index - 2), index + 1).join('\n');
    return new VolumeError(reason, meaning ? `${meaning} (${said})` : said);
  }
  const said = lines.filter(Boolean).slice(0, 5).join('; ');
  return new VolumeError('Failed', said || 'the command in the pod failed, and gave no reason');
}
