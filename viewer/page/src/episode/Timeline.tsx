// All the charts on one time axis, under one cursor.

import type { ComponentChildren, JSX } from "preact";
import { useMemo, useRef, useState } from "preact/hooks";
import type { Episode } from "../answers";
import { date, grouped, span as words } from "../format";
import type { Chart } from "./charts";
import { dateOf, elapsed, firstFailure, lastStep } from "./clock";
import type { Span } from "./clock";
import { useKeys } from "./cursor";
import type { Cursor } from "./cursor";
import { Axis, LaneRow, lanesOf, shareOf } from "./Lanes";
import { TimeChart } from "./TimeChart";

/** A click this near a tick of a lane, as a share of the width, means that tick. */
const SNAP = 0.008;

export interface Flag {
  step: number;
  label: string;
  ink: string;
}

interface Props {
  episode: Episode;
  charts: Chart[];
  flags: Flag[];
  cursor: Cursor;
  /** Shown under the charts, or in their place. */
  children: ComponentChildren;
}

export function Timeline({ episode, charts, flags, cursor, children }: Props): JSX.Element {
  const { step, span, moveTo } = cursor;
  const area = useRef<HTMLDivElement>(null);
  const [picked, pick] = useState<Span>();
  const lanes = useMemo(() => lanesOf(episode), [episode]);
  const [last, failure] = [lastStep(episode), firstFailure(episode)];
  const marked = (): number[] => [...lanes.flatMap((lane) => lane.steps), ...flags.map((flag) => flag.step)];
  const toPrevious = (): void =>
    moveTo(marked().reduce((best, one) => (one < step && one > best ? one : best), 0));
  const toNext = (): void =>
    moveTo(marked().reduce((best, one) => (one > step && one < best ? one : best), last));
  const stride = (event: KeyboardEvent): number =>
    event.shiftKey ? Math.max(10, Math.round((span[1] - span[0]) / 50)) : 1;
  useKeys({
    ArrowLeft: (event) => moveTo(step - stride(event)),
    ArrowRight: (event) => moveTo(step + stride(event)),
    Home: () => moveTo(0),
    End: () => moveTo(last),
    "[": toPrevious,
    "]": toNext,
    f: () => moveTo(failure ?? step),
    "+": () => cursor.zoomBy(0.5),
    "=": () => cursor.zoomBy(0.5),
    "-": () => cursor.zoomBy(2),
    "0": () => cursor.zoomBy(Infinity),
  });

  const stepAt = (event: PointerEvent): number => {
    const { left, width } = area.current?.getBoundingClientRect() ?? { left: 0, width: 1 };
    return Math.round(
      span[0] + Math.max(0, Math.min(1, (event.clientX - left) / width)) * (span[1] - span[0]),
    );
  };
  const onPointerDown = (event: PointerEvent): void => {
    const target = (event.target as Element).closest<HTMLElement>(".scrubs");
    if (!target || event.button !== 0) return;
    (event.currentTarget as Element).setPointerCapture(event.pointerId);
    const at = stepAt(event);
    if (event.shiftKey) return pick([at, at]);
    const ticks = lanes.find((lane) => lane.label === target.dataset.lane)?.steps ?? [];
    const nearest = ticks.reduce(
      (best, one) => (Math.abs(one - at) < Math.abs(best - at) ? one : best),
      Infinity,
    );
    moveTo(Math.abs(nearest - at) <= SNAP * (span[1] - span[0]) ? nearest : at);
  };
  const onPointerMove = (event: PointerEvent): void => {
    if (!(event.currentTarget as Element).hasPointerCapture(event.pointerId)) return;
    if (picked) pick([picked[0], stepAt(event)]);
    else moveTo(stepAt(event));
  };
  const onPointerUp = (): void => {
    if (picked && picked[0] !== picked[1]) cursor.zoomTo([Math.min(...picked), Math.max(...picked)]);
    pick(undefined);
  };

  const at = (place: number): string => `${100 * shareOf(place, span)}%`;
  const inView = flags.filter((flag) => flag.step >= span[0] && flag.step <= span[1]);
  const when =
    episode.times.length > 0 ? `+${words(elapsed(episode, step))} · ${date(dateOf(episode, step))}` : "";
  return (
    <section class="card padded timeline" aria-label="Timeline">
      <div class="toolbar">
        <h2>Step {grouped(step)}</h2>
        <span class="muted grows unbroken">{when}</span>
        <span class="group">
          <button onClick={toPrevious} title="The mark before: [" aria-label="Previous mark">
            ‹ Mark
          </button>
          <button onClick={toNext} title="The next mark: ]" aria-label="Next mark">
            Mark ›
          </button>
        </span>
        {failure !== undefined && (
          <button onClick={() => moveTo(failure)} title="f">
            First failure
          </button>
        )}
        <span class="group">
          <button onClick={() => cursor.zoomBy(0.5)} aria-label="Zoom in" title="Zoom in: +">
            +
          </button>
          <button
            onClick={() => cursor.zoomBy(2)}
            disabled={!cursor.isZoomed}
            aria-label="Zoom out"
            title="Zoom out: -"
          >
            −
          </button>
        </span>
      </div>
      <div
        class="stack"
        onPointerDown={onPointerDown}
        onPointerMove={onPointerMove}
        onPointerUp={onPointerUp}
      >
        {inView.map((flag) => (
          <div key={flag.label} class="flag-row">
            <button
              class={`flag ${flag.ink} ${shareOf(flag.step, span) > 0.75 ? "leftward" : ""}`}
              style={{ left: at(flag.step) }}
              onClick={() => moveTo(flag.step)}
            >
              {flag.label}
            </button>
          </div>
        ))}
        <input
          type="range"
          aria-label="Step"
          aria-valuetext={`step ${step}, ${when}`}
          min={span[0]}
          max={span[1]}
          value={step}
          onInput={(event) => moveTo(event.currentTarget.valueAsNumber)}
        />
        <Axis episode={episode} span={span} />
        {lanes.map((lane) => (
          <LaneRow key={lane.label} lane={lane} span={span} />
        ))}
        {charts.map((chart) => (
          <TimeChart
            key={`${chart.kind} ${chart.title}`}
            chart={chart}
            episode={episode}
            span={span}
            step={step}
          />
        ))}
        {charts.length > 0 && <Axis episode={episode} span={span} />}
        <div class="rules" ref={area} style={{ "--flags": inView.length }}>
          {inView.map((flag, row) => (
            <i key={flag.label} class={`rule ${flag.ink}`} style={{ left: at(flag.step), "--row": row }} />
          ))}
          {picked && (
            <i
              class="picked"
              style={{ left: at(Math.min(...picked)), right: `calc(100% - ${at(Math.max(...picked))})` }}
            />
          )}
          <div class="cursor" style={{ transform: `translateX(${at(step)})` }} />
        </div>
      </div>
      {children}
      <small class="keys">
        <kbd>←</kbd> <kbd>→</kbd> step, further with <kbd>Shift</kbd> · <kbd>[</kbd> <kbd>]</kbd> marks ·{" "}
        <kbd>f</kbd> failure · <kbd>+</kbd> <kbd>-</kbd> <kbd>0</kbd> or <kbd>Shift</kbd>-drag to zoom ·{" "}
        <kbd>b</kbd> branch
      </small>
    </section>
  );
}
