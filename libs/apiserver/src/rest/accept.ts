export type MediaRange = { type: string; parameters: Map<string, string> };

/** The ranges of an `Accept` header, the most wanted first. */
export function parseAccept(header: string | undefined): MediaRange[] {
  const ranges = (header || '*/*').split(',').map((range) => {
    const [type = '', ...parameters] = range.split(';').map((part) => part.trim());
    const pairs = parameters.map((parameter): [string, string] => {
      const [name = '', value = ''] = parameter.split('=');
      return [name, value];
    });
    return { type: type.toLowerCase(), parameters: new Map(pairs) };
  });
  const quality = ({ parameters }: MediaRange): number => Number(parameters.get('q') ?? 1) || 0;
  return ranges.sort((a, b) => quality(b) - quality(a));
}
