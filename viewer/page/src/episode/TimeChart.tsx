// One chart on the time axis. The cursor is no part of it, so scrubbing redraws no canvas.

import type { JSX } from "preact";
import { useCallback, useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import type { Episode } from "../answers";
import { axis, padded, Plot } from "../charts/Plot";
import type { Drawing } from "../charts/Plot";
import { episodeLink, go } from "../route";
import { ink } from "../theme";
import type { Chart, Trace } from "./charts";
import { ticks } from "./clock";
import type { Span } from "./clock";

/** As `--axis` and `--edge` in the style sheet. */
const [AXIS_PX, EDGE_PX] = [84, 16];
const REACH_PX = 4;
/** Health above this is of no interest, and would flatten the rest. */
const HEALTH_SHOWN = 3;
/** A range whose end is this factor from every price is as good as open there. */
const FAR = 1.5;
const [STAIRS, LINE] = [uPlot.paths.stepped?.({ align: -1 }), uPlot.paths.linear?.()];
const LOOKS: Record<Trace["look"], { width: number; opacity: number; dash?: number[] }> = {
  parent: { width: 4, opacity: 0.3 },
  future: { width: 1, opacity: 0.4 },
  solid: { width: 1.75, opacity: 1 },
  dashed: { width: 1.25, opacity: 0.9, dash: [5, 4] },
};

/** Only a line is thinned to the pixels that there are, and stairs narrower than a pixel look the same. */
const sinceTheStepBefore: uPlot.Series.PathBuilder = (plot, series, first, last) =>
  (last - first > plot.bbox.width ? LINE : STAIRS)?.(plot, series, first, last) ?? null;

function extent({ kind, ranges = [] }: Chart, low: number | null, high: number | null): [number, number] {
  if (low === null || high === null) return padded(low, high);
  if (kind === "health")
    return padded(Math.min(low, 1), Math.max(1, Math.min(high, Math.max(HEALTH_SHOWN, low * 1.5))));
  const ends = ranges
    .flatMap((range) => range.prices)
    .filter((end): end is number => end !== null && end > low / FAR && end < high * FAR);
  return padded(
    ends.reduce((least, end) => Math.min(least, end), low),
    ends.reduce((most, end) => Math.max(most, end), high),
  );
}

/** Ranges in a pool, and the health under which a loan can be liquidated. */
function shade(plot: uPlot, { kind, ranges = [] }: Chart): void {
  const { ctx, bbox } = plot;
  const x = (step: number): number =>
    Math.max(bbox.left, Math.min(bbox.left + bbox.width, plot.valToPos(step, "x", true)));
  const y = (value: number): number =>
    Math.max(bbox.top, Math.min(bbox.top + bbox.height, plot.valToPos(value, "y", true)));
  const inks = new Map([...new Set(ranges.map((range) => range.ink))].map((name) => [name, ink(name)]));
  ctx.save();
  for (const range of ranges) {
    const [left, top] = [x(range.steps[0]), y(range.prices[1] ?? Infinity)];
    ctx.fillStyle = inks.get(range.ink) ?? "";
    const [width, bottom] = [x(range.steps[1] + 1) - left, y(range.prices[0])];
    ctx.globalAlpha = bottom - top >= bbox.height ? 0.05 : 0.16;
    ctx.fillRect(left, top, width, bottom - top);
    ctx.globalAlpha = 0.8;
    for (const end of [top, bottom].filter((one) => one > bbox.top && one < bbox.top + bbox.height)) {
      ctx.fillRect(left, end, width, uPlot.pxRatio);
    }
  }
  if (kind === "health") {
    ctx.fillStyle = ink("bad", 0.09);
    ctx.fillRect(bbox.left, y(1), bbox.width, bbox.top + bbox.height - y(1));
    ctx.fillStyle = ink("bad", 0.7);
    ctx.fillRect(bbox.left, y(1), bbox.width, uPlot.pxRatio);
  }
  ctx.restore();
}

function drawing(chart: Chart, episode: Episode, span: () => Span): Drawing {
  // Failures go over the futures that passed, and the episode itself over all.
  const layer = ({ look, ink: name }: Trace): number =>
    2 * Object.keys(LOOKS).indexOf(look) + Number(name === "bad");
  const traces = chart.traces.toSorted((one, other) => layer(one) - layer(other));
  const steps = (traces[0]?.values ?? []).map((_, step) => step);
  // Step 0 has no low or high, but the band of step 1 starts there.
  const band = chart.band?.map((values) => [values[1] ?? null, ...values.slice(1)]) ?? [];
  const lines = traces.map(({ look, ink: name }): uPlot.Series => {
    const { width, opacity, dash } = LOOKS[look];
    const stroke = ink(name, name === "bad" ? 0.85 : opacity);
    const isMetric = chart.kind === "metric";
    // A value with a gap on each side has no line to show it.
    const lone = (plot: uPlot, index: number): number[] =>
      steps.filter((step) =>
        [-1, 0, 1].every((by) => (plot.data[index]?.[step + by] == null) === (by !== 0)),
      );
    const points = {
      show: false,
      size: 5,
      stroke,
      fill: stroke,
      filter: look === "solid" && steps.length < 2_000 ? lone : null,
    };
    return { stroke, width, dash, points, spanGaps: isMetric };
  });
  return {
    data: [steps, ...band, ...traces.map((trace) => trace.values)],
    options: {
      height: chart.kind === "metric" ? 96 : 136,
      padding: [6, EDGE_PX, 6, 0],
      scales: {
        x: { time: false, range: () => [...span()] },
        y: { range: (_, low, high) => extent(chart, low, high) },
      },
      axes: [
        axis(() => "", { size: 0, gap: 0, splits: () => ticks(episode, span()) }),
        axis(chart.short, { size: AXIS_PX, space: 26 }),
      ],
      series: [
        {},
        ...band.map(() => ({ stroke: "transparent", paths: sinceTheStepBefore, points: { show: false } })),
        ...lines,
      ],
      bands: chart.band ? [{ series: [2, 1], fill: ink("muted", 0.18) }] : [],
      hooks: { drawAxes: [(plot) => shade(plot, chart)] },
    },
  };
}

interface Props {
  chart: Chart;
  episode: Episode;
  span: Span;
  step: number;
}

export function TimeChart({ chart, episode, span, step }: Props): JSX.Element {
  const [plot, latestSpan] = [useRef<uPlot>(null), useRef(span)];
  latestSpan.current = span;
  const draw = useCallback(() => drawing(chart, episode, () => latestSpan.current), [chart]);
  useLayoutEffect(() => plot.current?.setScale("x", { min: span[0], max: span[1] }), [span]);

  const [near, setNear] = useState<{ trace: Trace; step: number; left: number; top: number }>();
  const find = (event: PointerEvent): typeof near => {
    const own = plot.current;
    if (!own || chart.traces.every((trace) => !trace.other)) return undefined;
    const [over, box] = [
      own.over.getBoundingClientRect(),
      (event.currentTarget as HTMLElement).getBoundingClientRect(),
    ];
    const at = own.posToVal(event.clientX - over.left, "x");
    const gap = ({ values, other }: Trace): number => {
      const [before, after] = [values[Math.floor(at)], values[Math.ceil(at)]];
      if (before == null || after == null) return Infinity;
      // Where another episode is no different, a click is for the cursor.
      return (
        Math.abs(over.top + own.valToPos(before + (after - before) * (at % 1), "y") - event.clientY) +
        (other ? 1 : 0)
      );
    };
    const trace = chart.traces.reduce((best, one) => (gap(one) < gap(best) ? one : best));
    const place = { step: Math.round(at), left: event.clientX - box.left, top: event.clientY - box.top };
    return trace.other && gap(trace) <= REACH_PX + 1 ? { trace, ...place } : undefined;
  };
  const open = (event: PointerEvent): void => {
    const found = find(event);
    if (!found?.trace.other || event.shiftKey || event.button !== 0) return;
    event.stopPropagation();
    go(episodeLink(found.trace.other.episode_id, { step: found.step }));
  };

  return (
    <figure class="time-chart">
      <figcaption>
        <b>{chart.title}</b>
        <span class="legend">
          {chart.traces
            .filter((trace) => trace.look !== "future")
            .map((trace) => (
              <span key={trace.label}>
                <i class={`line ${trace.look} ${trace.ink}`} /> {trace.label}{" "}
                <output>{chart.exact(trace.values[step] ?? null)}</output>
              </span>
            ))}
          {chart.band && (
            <span>
              <i class="line band muted" /> low to high
            </span>
          )}
          {[...new Map(chart.ranges?.map((range) => [range.agent, range.ink]))].map(([agent, name]) => (
            <span key={agent}>
              <i class={`line band ${name}`} /> {agent}
            </span>
          ))}
        </span>
      </figcaption>
      <div
        class={near ? "scrubs leads" : "scrubs"}
        onPointerMove={(event) => setNear(find(event))}
        onPointerLeave={() => setNear(undefined)}
        onPointerDown={open}
      >
        <Plot label={chart.title} draw={draw} plot={plot} />
        {near?.trace.other && (
          <div class="spot" style={{ left: `${near.left}px`, top: `${near.top}px` }}>
            <span class="tip leftward">
              Open {near.trace.label} ({near.trace.other.status}):{" "}
              {chart.exact(near.trace.values[near.step] ?? null)}
            </span>
          </div>
        )}
      </div>
    </figure>
  );
}
