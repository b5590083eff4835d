import type { Figure } from '../figure.js';

type Bound = Pick<Figure, 'required' | 'aim'>;

export type Bounds = Partial<
  Record<'delivery' | 'edit' | 'editCost' | 'reads' | 'restart' | 'quiet' | 'memory', Bound>
>;

const USUAL: Bounds = {
  edit: { required: 2000 },
  reads: { required: 100 },
  restart: { required: 30 },
  quiet: { required: 5 },
  memory: { required: 1024 },
};

/** By clusters, templates and store. */
const PARTICULAR: Record<string, Bounds> = {
  '10000 10 sqlite': {
    edit: { required: 2000, aim: 1000 },
    editCost: { required: 3000, aim: 1500 },
    reads: { required: 150, aim: 50 },
    restart: { required: 60, aim: 30 },
    quiet: {},
    memory: { required: 1200, aim: 800 },
  },
  '1000 100 sqlite': { delivery: { required: 15, aim: 8 }, memory: { required: 450, aim: 300 } },
  '100 100 crd': { delivery: { required: 45, aim: 15 } },
};

/** What is asked of a fleet of one size. */
export function boundsOf({
  clusters,
  templates,
  store,
}: {
  clusters: number;
  templates: number;
  store?: string;
}): Bounds {
  return { ...USUAL, ...PARTICULAR[`${clusters} ${templates} ${store ?? 'sqlite'}`] };
}
