// The time axis, and a lane of ticks for each kind of thing that happened.

import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { Episode, MarkKind } from "../answers";
import { span as words } from "../format";
import { elapsed, ticks } from "./clock";
import type { Span } from "./clock";

/** Steps that are closer than one part in this many share a tick. */
const PLACES = 1_000;
const KINDS: [MarkKind, label: string, ink: string][] = [
  ["event", "Events", "series-2"],
  ["call", "Calls", "main"],
  ["words", "Said", "muted"],
  ["denial", "Denied", "bad"],
  ["failure", "Failed calls", "warn"],
  ["liquidation", "Liquidations", "bad"],
  ["caveat", "Caveats", "warn"],
];

export interface Lane {
  label: string;
  ink: string;
  steps: number[];
}

export function lanesOf({ marks }: Episode): Lane[] {
  const lane = ([kind, label, ink]: (typeof KINDS)[number]): Lane => {
    const steps = new Set(marks.filter((mark) => mark.kind === kind).flatMap((mark) => mark.steps));
    return { label, ink, steps: [...steps].toSorted((one, other) => one - other) };
  };
  return KINDS.map(lane).filter(({ steps }) => steps.length > 0);
}

export const shareOf = (step: number, [first, last]: Span): number => (step - first) / (last - first);

export function Axis({ episode, span }: { episode: Episode; span: Span }): JSX.Element {
  return (
    <div class="axis scrubs" aria-hidden="true">
      {ticks(episode, span).map((step) => (
        <span key={step} style={{ left: `${100 * shareOf(step, span)}%` }}>
          {words(elapsed(episode, step))}
        </span>
      ))}
    </div>
  );
}

export function LaneRow({ lane, span }: { lane: Lane; span: Span }): JSX.Element {
  const path = useMemo(() => {
    const inView = lane.steps.filter((step) => step >= span[0] && step <= span[1]);
    return [...new Set(inView.map((step) => Math.round(PLACES * shareOf(step, span))))]
      .map((x) => `M${x} 0V1`)
      .join("");
  }, [lane, span]);
  return (
    <div class={`lane scrubs ${lane.ink}`} data-lane={lane.label}>
      <small>{lane.label}</small>
      <svg
        viewBox={`0 0 ${PLACES} 1`}
        preserveAspectRatio="none"
        role="img"
        aria-label={`${lane.label}, in ${lane.steps.length} steps`}
      >
        <path d={path} />
      </svg>
    </div>
  );
}
