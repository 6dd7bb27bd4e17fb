// A uPlot that fills its width and follows the theme.

import type { JSX, RefObject } from "preact";
import { useContext, useLayoutEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { ink, Theme } from "../theme";

export interface Drawing {
  options: Omit<uPlot.Options, "width">;
  data: uPlot.AlignedData;
}

interface Props {
  label: string;
  /** It is drawn afresh whenever this is another function. */
  draw: () => Drawing;
  plot: RefObject<uPlot | null>;
}

export function axis(format: (value: number) => string, more: uPlot.Axis = {}): uPlot.Axis {
  return {
    stroke: ink("muted"),
    font: "11px system-ui, sans-serif",
    grid: { stroke: ink("rule", 0.7), width: 1 },
    ticks: { show: false },
    values: (_, splits) => splits.map(format),
    ...more,
  };
}

/** With some room at each end, even around a single value. */
export function padded(low: number | null, high: number | null): [number, number] {
  if (low === null || high === null) return [0, 1];
  const room = Math.max((high - low) * 0.08, Math.abs(high) * 1e-5) || 1;
  return [low - room, high + room];
}

export function Plot({ label, draw, plot }: Props): JSX.Element {
  const holder = useRef<HTMLDivElement>(null);
  const theme = useContext(Theme);
  useLayoutEffect(() => {
    const box = holder.current;
    if (!box) return;
    const { options, data } = draw();
    const bare = { legend: { show: false }, cursor: { show: false }, width: box.clientWidth };
    const own = new uPlot({ ...bare, ...options }, data, box);
    plot.current = own;
    const watcher = new ResizeObserver(() => {
      if (box.clientWidth !== own.width) own.setSize({ width: box.clientWidth, height: own.height });
    });
    watcher.observe(box);
    return () => {
      watcher.disconnect();
      own.destroy();
    };
  }, [draw, theme]);
  return <div class="plot" ref={holder} role="img" aria-label={label} />;
}
