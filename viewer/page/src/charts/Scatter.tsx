// Points, each of which may lead somewhere. The arrow keys go through them, and Enter opens one.

import type { JSX } from "preact";
import { useCallback, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { go } from "../route";
import { ink } from "../theme";
import { axis, padded, Plot } from "./Plot";
import type { Drawing } from "./Plot";

const REACH_PX = 14;
const RADIUS_PX = 3;

export interface Point {
  x: number;
  y: number;
  ink: string;
  label: string;
  link?: string;
  /** Points that share one are joined, in order. */
  line?: string;
}

interface Props {
  label: string;
  /** In order of x. */
  points: Point[];
  height: number;
  formatX: (x: number) => string;
  formatY: (y: number) => string;
  /** Where x has ticks, if not at round numbers. */
  stepsX?: number[];
  /** A value of x to rule. */
  limit?: number;
}

function paint(plot: uPlot, points: Point[], limit?: number): void {
  const { ctx, bbox } = plot;
  const inks = new Map([...new Set(points.map((point) => point.ink))].map((name) => [name, ink(name, 0.85)]));
  const ends = new Map<string, [number, number]>();
  ctx.save();
  ctx.lineWidth = 1.5 * uPlot.pxRatio;
  // Failures go on top, where a crowd cannot hide them.
  for (const point of points.toSorted(
    (one, other) => Number(one.ink === "bad") - Number(other.ink === "bad"),
  )) {
    const at: [number, number] = [plot.valToPos(point.x, "x", true), plot.valToPos(point.y, "y", true)];
    ctx.fillStyle = ctx.strokeStyle = inks.get(point.ink) ?? "";
    if (point.line !== undefined) {
      ctx.beginPath();
      ctx.moveTo(...(ends.get(point.line) ?? at));
      ctx.lineTo(...at);
      ctx.stroke();
      ends.set(point.line, at);
    }
    ctx.beginPath();
    ctx.arc(...at, (point.line === undefined ? RADIUS_PX : 1.5) * uPlot.pxRatio, 0, 2 * Math.PI);
    ctx.fill();
  }
  const ruled = limit === undefined ? -1 : plot.valToPos(limit, "x", true);
  if (ruled >= bbox.left && ruled <= bbox.left + bbox.width) {
    ctx.fillStyle = ink("muted", 0.7);
    ctx.fillRect(ruled, bbox.top, uPlot.pxRatio, bbox.height);
  }
  ctx.restore();
}

export function Scatter({ label, points, height, formatX, formatY, stepsX, limit }: Props): JSX.Element {
  const plot = useRef<uPlot>(null);
  const [chosen, choose] = useState(-1);
  const draw = useCallback((): Drawing => {
    const [xs, ys] = [points.map((point) => point.x), points.map((point) => point.y)];
    const [x, y] = [xs, ys].map((all) => padded(Math.min(...all), Math.max(...all)));
    const widest = Math.max(...(y ?? []).map((end) => formatY(Number(end.toPrecision(3))).length));
    return {
      data: [xs, ys],
      options: {
        height,
        padding: [8, 24, 0, 0],
        scales: { x: { time: false, range: x }, y: { range: y } },
        axes: [
          axis(formatX, { size: 26, space: 84, ...(stepsX && { incrs: stepsX }) }),
          axis(formatY, { size: 20 + 7 * widest }),
        ],
        series: [{}, { paths: () => null, points: { show: false } }],
        hooks: { draw: [(own) => paint(own, points, limit)] },
      },
    };
  }, [points]);

  const place = ({ x, y }: Point): [number, number] => [
    (plot.current?.valToPos(x, "x", true) ?? 0) / uPlot.pxRatio,
    (plot.current?.valToPos(y, "y", true) ?? 0) / uPlot.pxRatio,
  ];
  const nearest = (event: MouseEvent): number => {
    const box = (event.currentTarget as HTMLElement).getBoundingClientRect();
    const gaps = points
      .map(place)
      .map(([x, y]) => Math.hypot(box.left + x - event.clientX, box.top + y - event.clientY));
    return gaps.indexOf(Math.min(REACH_PX, ...gaps));
  };
  const open = (index: number): void => {
    const link = points[index]?.link;
    if (link) go(link);
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const last = points.length - 1;
    const to = { ArrowLeft: chosen - 1, ArrowRight: chosen + 1, Home: 0, End: last }[event.key];
    if (event.key === "Enter") open(chosen);
    if (to === undefined) return;
    event.preventDefault();
    choose(Math.max(0, Math.min(last, to)));
  };

  const point = points[chosen];
  const [left, top] = point ? place(point) : [0, 0];
  return (
    <div
      class={point?.link ? "scatter leads" : "scatter"}
      tabIndex={0}
      role="group"
      aria-label={`${label}. The arrow keys choose a point, and Enter opens it.`}
      onPointerMove={(event) => choose(nearest(event))}
      onPointerLeave={() => choose(-1)}
      onClick={(event) => open(nearest(event))}
      onFocus={() => choose(Math.max(chosen, 0))}
      onBlur={() => choose(-1)}
      onKeyDown={onKeyDown}
    >
      <Plot label={label} draw={draw} plot={plot} />
      {point && (
        <div class="spot" style={{ left: `${left}px`, top: `${top}px` }}>
          <span class={left > (plot.current?.width ?? 0) / 2 ? "tip leftward" : "tip"} role="status">
            {point.label}
          </span>
        </div>
      )}
    </div>
  );
}
