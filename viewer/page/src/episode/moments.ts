// The rows of the step under the cursor. They are fetched some steps at a time, one stretch after another.

import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Moments } from "../answers";
import { ask, messageOf } from "../ask";
import type { Asked } from "../ask";

const STEPS_AT_A_TIME = 64;
const STRETCHES_KEPT = 32;
/** A stretch that the cursor leaves sooner would come too late, and its query would cost frames. */
const LINGER_MS = 60;
export const SETUP_STEP = -1;

/** Step 0 has the calls of `setup` too, and all that those sent and said. */
function at(moments: Moments, step: number): Moments {
  const own = Object.entries(moments).map(([table, rows]: [string, { step: number }[]]) => [
    table,
    rows.filter((row) => row.step === step || (step === 0 && row.step === SETUP_STEP)),
  ]);
  return Object.fromEntries(own) as Moments;
}

export function useMoment(episode: string, step: number): Asked<Moments> {
  const stretches = useRef(new Map<number, Moments>()).current;
  const [state, setState] = useState<{ isAsking?: boolean; error?: string }>({});
  const index = Math.floor(step / STEPS_AT_A_TIME);
  const stretch = stretches.get(index);

  const load = (): void => {
    setState({ isAsking: true });
    const first = index * STEPS_AT_A_TIME;
    ask("moments", { episode, from: first || SETUP_STEP, to: first + STEPS_AT_A_TIME - 1 }).then(
      (moments) => {
        const [oldest] = stretches.keys();
        if (oldest !== undefined && stretches.size >= STRETCHES_KEPT) stretches.delete(oldest);
        stretches.set(index, moments);
        setState({});
      },
      (error: unknown) => setState({ error: messageOf(error) }),
    );
  };
  useEffect(() => {
    if (stretch || state.isAsking || state.error) return undefined;
    const timer = setTimeout(load, LINGER_MS);
    return () => clearTimeout(timer);
  }, [index, state]);

  const value = useMemo(() => stretch && at(stretch, step), [stretch, step]);
  return { value, error: stretch ? undefined : state.error, retry: () => setState({}) };
}
