// Verdicts and statuses. Each has a sign and a word, so that none rests on colour alone.

import type { JSX } from "preact";
import type { Counts, Status } from "../answers";
import { count, grouped } from "../format";

const UNPASSED: Status[] = ["failed", "crashed", "timeout", "error"];
const LOOKS: Record<string, [tone: string, sign: string, word?: string]> = {
  passed: ["good", "✓"],
  ok: ["good", "✓"],
  failed: ["bad", "✗"],
  crashed: ["bad", "✗"],
  timeout: ["bad", "✗"],
  denied: ["bad", "⊘"],
  running: ["main", "●"],
  search: ["main", "◎"],
  unjudged: ["muted", "○", "no properties"],
};

export const toneOf = (status: string): string => LOOKS[status]?.[0] ?? "warn";

export function Badge({ of }: { of: string }): JSX.Element {
  const [tone, sign, word = of] = LOOKS[of] ?? ["warn", "!"];
  return (
    <span class={`badge ${tone}`}>
      <span aria-hidden="true">{sign}</span> {word}
    </span>
  );
}

export function CaveatBadge({ text }: { text: string }): JSX.Element {
  return <span class="badge warn wraps">! {text}</span>;
}

/** Futures that repeat each other are fewer trials than they seem. */
export function Repeats({ episodes, repeats }: { episodes: number; repeats: number }): JSX.Element | null {
  return repeats > 0 ? <CaveatBadge text={`only ${count(episodes - repeats, "distinct future")}`} /> : null;
}

interface TallyProps {
  counts: Counts;
  /** Of those that passed, how many had no property. */
  unchecked: number;
  missing?: number;
}

/** Episodes by status, with those that are yet to run as the empty end of the bar. */
export function Tally({ counts, unchecked, missing = 0 }: TallyProps): JSX.Element {
  const parts = [
    { many: counts.passed - unchecked, word: "passed", tone: toneOf("passed") },
    { many: unchecked, word: "unchecked", tone: toneOf("unjudged") },
    ...UNPASSED.map((status) => ({ many: counts[status], word: status, tone: toneOf(status) })),
    { many: missing, word: "not run", tone: undefined },
  ].filter(({ many }) => many > 0);
  return (
    <div class="tally">
      <div class="bar" aria-hidden="true">
        {parts.map(({ many, word, tone }) => (
          <i key={word} class={tone} style={{ flexGrow: many }} />
        ))}
      </div>
      <small>{parts.map(({ many, word }) => `${grouped(many)} ${word}`).join(", ") || "no episodes"}</small>
    </div>
  );
}
