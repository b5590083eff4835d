import type { HubState } from '@umbra/access';
import type { PlannedChange } from '@umbra/api';
import { ChartError, type Charts } from '@umbra/charts';
import { changeOf, chartChanges, dueOf, isChart, renderDenial, type Shift } from '@umbra/delivery';
import type { User } from '@umbra/kube';
import { eachAtOnce } from '@umbra/runtime';

/** A request must end, and a chart that calls `lookup` is rendered once for each cluster. */
const RENDER_FOR_MS = 40_000;

async function changesOf(state: HubState, charts: Charts, shift: Shift, user: User): Promise<PlannedChange[]> {
  const due = dueOf(state, shift);
  if (!due) return chartChanges(state, shift, undefined, user);
  const held = (note: string): PlannedChange[] => [{ object: shift.key, action: 'Hold', note }];
  try {
    const { inputs, digest, content, objects, isUpgrade, isAdopted } = await charts.prepare(due, user);
    const denial = renderDenial(due, inputs, objects);
    if (denial) return held(denial);
    const runsHooks = !isAdopted && !inputs.chart.spec.disableHooks && digest !== due.release?.inputs;
    const event = runsHooks ? (isUpgrade ? 'upgrade' : 'install') : undefined;
    return chartChanges(state, shift, { content, objects, event }, user);
  } catch (error) {
    if (!(error instanceof ChartError)) throw error;
    return held(shift.conceal(error.message, user));
  }
}

/** For each shift of a HelmChart, what would become of the objects that it renders. */
export async function planCharts(
  state: HubState,
  charts: Charts,
  shifts: readonly Shift[],
  user: User,
): Promise<Map<Shift, PlannedChange[]>> {
  const deadline = Date.now() + RENDER_FOR_MS;
  const changes = new Map<Shift, PlannedChange[]>();
  const changed = shifts.filter(
    (shift) =>
      isChart(shift.key) &&
      state.rights.mayRead(user, shift.key, shift.cluster) &&
      (changeOf(shift)?.action ?? 'Hold') !== 'Hold',
  );
  await eachAtOnce(changed, 4, async (shift) => {
    const late: PlannedChange[] = [
      { object: shift.key, action: 'Update', note: 'there was no time to render it for these clusters' },
    ];
    changes.set(shift, Date.now() < deadline ? await changesOf(state, charts, shift, user) : late);
  });
  return changes;
}
