// Verdicts and statuses. Each has a sign and a word, so that none rests on colour alone.

import type { JSX } from "preact";
import type { Counts, Status } from "../answers";
import { grouped } from "../format";

const STATUSES: Status[] = ["passed", "failed", "crashed", "timeout", "error"];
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

/** Episodes by status, with those that are yet to run as the empty end of the bar. */
export function Tally({ counts, missing = 0 }: { counts: Counts; missing?: number }): JSX.Element {
  const seen = STATUSES.filter((status) => counts[status] > 0);
  const words = seen.map((status) => `${grouped(counts[status])} ${status}`);
  if (missing > 0) words.push(`${grouped(missing)} not run`);
  return (
    <div class="tally">
      <div class="bar" aria-hidden="true">
        {seen.map((status) => (
          <i key={status} class={toneOf(status)} style={{ flexGrow: counts[status] }} />
        ))}
        {missing > 0 && <i style={{ flexGrow: missing }} />}
      </div>
      <small>{words.join(", ") || "no episodes"}</small>
    </div>
  );
}
