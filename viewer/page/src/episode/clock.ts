// An episode's steps as times. Charts go by step, so that a warp leaves no gulf and a branch lines up with its parent.

import type { Episode } from "../answers";

const [MINUTE, HOUR, DAY] = [60, 3_600, 86_400];
export const ROUND_SECONDS = [
  [1, 5, 15, 30],
  [1, 2, 5, 10, 15, 30].map((many) => many * MINUTE),
  [1, 2, 3, 6, 12].map((many) => many * HOUR),
  [1, 2, 5, 10, 30, 60, 120, 365, 730, 3_650].map((many) => many * DAY),
].flat();
const MOST_TICKS = 9;

export type Span = readonly [first: number, last: number];

/** One that was cut short has a last step that it began and did not end. */
export const lastStep = ({ times, has_ended }: Episode): number =>
  Math.max(0, times.length - (has_ended ? 1 : 0));

export function chainTime({ times, step_seconds }: Episode, step: number): number {
  const known = Math.min(step, times.length - 1);
  return (times[known] ?? 0) + (step - Math.max(known, 0)) * step_seconds;
}

export const elapsed = (episode: Episode, step: number): number =>
  chainTime(episode, step) - chainTime(episode, 0);

/** With real prices, it is their own date. */
export function dateOf(episode: Episode, step: number): number {
  const stretch = episode.dates.findLast((one) => one.step <= step);
  return stretch ? stretch.starts + (step - stretch.step) * episode.step_seconds : chainTime(episode, step);
}

/** The steps to label, at round times where those are steps. */
export function ticks({ step_seconds }: Episode, [first, last]: Span): number[] {
  const least = (last - first) / MOST_TICKS;
  const round = ROUND_SECONDS.map((seconds) => seconds / step_seconds).find(
    (steps) => Number.isInteger(steps) && steps >= least,
  );
  const gap = round !== undefined && round <= 4 * least + 1 ? round : Math.max(1, Math.ceil(least));
  const from = Math.ceil(first / gap);
  return Array.from({ length: Math.floor(last / gap) - from + 1 }, (_, index) => (from + index) * gap);
}

/** A property that is judged at the end has no step of its own, and nor has a crash, which ends the episode. */
export function firstFailure(episode: Episode): number | undefined {
  const steps = episode.checks
    .filter((check) => check.passed === false)
    .map((check) => check.first_step ?? lastStep(episode));
  if (!episode.has_ended) steps.push(lastStep(episode));
  return steps.length > 0 ? Math.max(0, Math.min(...steps, lastStep(episode))) : undefined;
}
