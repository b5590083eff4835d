import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { connectionFlags, isOn, rewritten, scan, valueOf } from './arguments.js';
import { podTargetOf } from './locate.js';
import { hubUrlOf, proxyUrl } from './route.js';

const line = (text: string) => scan(text.split(' '));

describe('a kubectl command line', () => {
  it.each([
    ['-n shop --context hub logs -fc app web-0', 'logs', ['web-0']],
    ['--cluster-id c1 exec -it web-0 -- sh -c x', 'exec', ['web-0']],
    ['--all-clusters logs -p --tail 3 -nshop deploy/web app', 'logs', ['deploy/web', 'app']],
    ['port-forward --address 127.0.0.1 svc/web 80', 'port-forward', ['svc/web', '80']],
  ])('finds the verb and operands of %s', (text, verb, operands) => {
    expect(line(text)).toMatchObject({ verb, operands });
  });

  it('reads a flag in each of its spellings, and the last one wins', () => {
    for (const spelling of ['-n shop', '-nshop', '-n=shop', '--namespace shop', '--namespace=shop', '-An shop']) {
      expect(valueOf(line(`get pods -n other ${spelling}`), 'namespace')).toBe('shop');
    }
    expect(isOn(line('get pods --all-clusters=false'), 'all-clusters')).toBe(false);
    expect(isOn(line('get pods -owide'), 'watch')).toBe(false);
    expect(connectionFlags(line('logs x -nshop --as bob --tail 1'))).toEqual(['--namespace=shop', '--as=bob']);
  });

  it('puts the server where no flag that lacks its value can swallow it', () => {
    const words = rewritten(line('--cluster-id c1 apply -f x --field-manager'), ['--server=S']);
    expect(words).toEqual(['apply', '--server=S', '-f', 'x', '--field-manager']);
  });

  it('loses only our own flags, and nothing after --', () => {
    const theirs = fc.array(fc.constantFrom('pods', '-A', '--force', '-o=json', 'a b', '$(x)', '', '-'));
    const ours = fc.constantFrom(['--cluster-id', 'c1'], ['--cluster-id=c1'], ['--all-clusters']);
    const tail = fc.array(fc.oneof(fc.string(), fc.constant('--cluster-id')));
    fc.assert(
      fc.property(theirs, ours, theirs, tail, (before, flag, after, rest) => {
        const words = rewritten(scan(['exec', ...before, ...flag, ...after, '--', ...rest]), []);
        expect(words).toEqual(['exec', ...before, ...after, '--', ...rest]);
      }),
      { seed: 1 },
    );
  });
});

describe('the pods that a command is aimed at', () => {
  it.each([
    ['logs web-0', 'pod/web-0'],
    ['exec po/web-0 -- sh', 'pod/web-0'],
    ['logs -l app=web', 'pods with app=web'],
    ['port-forward deploy/web 80', 'deploy/web'],
    ['cp ./file shop/web-0:/tmp', 'pod/web-0'],
    ['logs web-0~c1', undefined],
    ['get pods web-0', undefined],
  ])('%s', (text, description) => {
    expect(podTargetOf(line(text))?.description).toBe(description);
  });
});

it("keeps a cluster's name inside its segment of the path", () => {
  fc.assert(
    fc.property(fc.string({ minLength: 3, unit: 'grapheme' }), (name) => {
      fc.pre(!name.includes('/'));
      const url = proxyUrl('https://hub', name);
      expect(new URL(url).pathname.split('/').map(decodeURIComponent)).toEqual(['', 'clusters', name, 'proxy']);
      expect(hubUrlOf(url)).toBe('https://hub');
    }),
    { seed: 1 },
  );
  expect(() => proxyUrl('https://hub', '..')).toThrow("not a cluster's name");
});
