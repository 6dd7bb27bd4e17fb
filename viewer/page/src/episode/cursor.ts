// The step under the cursor and the steps in view, which the keys move and the address keeps.

import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { remember, whole } from "../route";
import type { Span } from "./clock";

/** Browsers refuse to change the address much more often. */
const REMEMBER_MS = 120;
const FEWEST_STEPS = 4;

export interface Cursor {
  step: number;
  span: Span;
  isZoomed: boolean;
  moveTo: (step: number) => void;
  zoomTo: (span: Span) => void;
  /** Around the cursor. Under 1 goes closer. */
  zoomBy: (factor: number) => void;
}

interface Place {
  step: number;
  zoom?: Span;
}

const clamp = (value: number, low: number, high: number): number => Math.max(low, Math.min(high, value));

/** `last` is the last step to stand on, and `end` the last that is drawn. */
export function useCursor(params: URLSearchParams, start: number, last: number, end: number): Cursor {
  const addressed = (): Place => {
    const [from, to] = [whole(params, "from"), whole(params, "to")];
    const zoom =
      from !== undefined && to !== undefined && from < to && from < last ? ([from, to] as const) : undefined;
    return { step: clamp(whole(params, "step") ?? start, 0, last), zoom };
  };
  const [place, setPlace] = useState(addressed);
  const [latest, timer] = [useRef(place), useRef(0)];
  const note = ({ step, zoom }: Place): void => remember({ step, from: zoom?.[0], to: zoom?.[1] });
  const view = useRef("");
  view.current = location.hash.split("?")[0] ?? "";

  const put = (next: Place): void => {
    setPlace((latest.current = next));
    if (timer.current) return;
    note(next);
    timer.current = setTimeout(() => {
      timer.current = 0;
      if (latest.current !== next && location.hash.startsWith(view.current)) note(latest.current);
    }, REMEMBER_MS);
  };
  useEffect(() => () => clearTimeout(timer.current), []);
  // The address is behind while a change waits to be noted.
  useEffect(() => {
    if (!timer.current) setPlace((latest.current = addressed()));
  }, [params]);

  const fitted = (first: number, length: number): Span | undefined => {
    const from = clamp(Math.round(first), 0, end - length);
    return length >= end ? undefined : [from, from + length];
  };
  const lengthOf = (wanted: number): number => Math.max(FEWEST_STEPS, Math.round(wanted));
  const [first, final] = [place.zoom?.[0] ?? 0, Math.min(place.zoom?.[1] ?? end, end)];
  return {
    step: place.step,
    span: useMemo(() => [first, Math.max(final, first + 1)], [first, final]),
    isZoomed: place.zoom !== undefined,
    moveTo(to) {
      const [step, { zoom }] = [clamp(Math.round(to), 0, last), latest.current];
      const isOut = zoom && (step < zoom[0] || step > zoom[1]);
      put({ step, zoom: isOut ? fitted(step - (zoom[1] - zoom[0]) / 2, zoom[1] - zoom[0]) : zoom });
    },
    zoomTo([from, to]) {
      put({ step: Math.min(clamp(place.step, from, to), last), zoom: fitted(from, lengthOf(to - from)) });
    },
    zoomBy(factor) {
      const length = lengthOf((final - first) * factor);
      put({ step: place.step, zoom: fitted(place.step - length / 2, length) });
    },
  };
}

/** Each key with what it does, anywhere but in a field. */
export function useKeys(actions: Record<string, (event: KeyboardEvent) => void>): void {
  const latest = useRef(actions);
  latest.current = actions;
  useEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      const action = latest.current[event.key];
      const isTyping = (event.target as Element).closest(
        "input:not([type=range], [type=checkbox]), textarea, select, .editor, dialog",
      );
      if (!action || isTyping || event.metaKey || event.ctrlKey !== event.altKey) return;
      event.preventDefault();
      action(event);
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
}
