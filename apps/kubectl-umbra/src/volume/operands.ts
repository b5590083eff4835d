export interface Place {
  claim: string;
  path: string;
}

export type Copy = Place & { direction: 'upload' | 'download'; local: string };

const CLAIM = /^(?:(?:pvc|persistentvolumeclaims?)\/)?([a-z\d](?:[a-z\d.-]*[a-z\d])?)(?::(.*))?$/s;

/** `CLAIM:PATH`, or `CLAIM` for its root. */
export function parsePlace(operand: string): Place {
  const [, claim, path = ''] = CLAIM.exec(operand) ?? [];
  if (claim === undefined) throw new Error(`${JSON.stringify(operand)} does not name a claim, as data:/backup does`);
  return { claim, path };
}

export function parseCopy(source: string, destination: string): Copy {
  const isInVolume = (operand: string): boolean => CLAIM.exec(operand)?.[2] !== undefined;
  if (isInVolume(source) === isInVolume(destination)) {
    throw new Error(
      'give one local path and one CLAIM:PATH. Write a local name that has a colon in it as ./NAME, and a namespace with -n',
    );
  }
  const [direction, local, place] = isInVolume(source)
    ? (['download', destination, source] as const)
    : (['upload', source, destination] as const);
  if (local === '') throw new Error('the local path is empty');
  if (local === '-') throw new Error('for standard input or output, use `volume shell CLAIM -- cat PATH` or the like');
  return { direction, local, ...parsePlace(place) };
}
