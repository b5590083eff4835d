/**
 * Work that can take long, as a generator that yields wherever it may be paused. It stays pure: whoever runs it decides
 * whether anything else happens in between.
 */
export type Steps<T> = Generator<void, T, void>;

/** Runs the steps with no pause. */
export function atOnce<T>(steps: Steps<T>): T {
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}
