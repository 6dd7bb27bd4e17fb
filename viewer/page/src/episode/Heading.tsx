// Which episode this is, and how it ended.

import type { ComponentChildren, JSX } from "preact";
import type { Episode } from "../answers";
import { briefly, briefTitle, count, price } from "../format";
import { Badge, toneOf } from "../parts/Status";
import { changed } from "../route";
import { Actions } from "./Actions";
import { WARNINGS } from "./BranchForm";

const CAVEATS_SHOWN = 3;

function Check({
  check: { property, passed, first_step, detail },
}: {
  check: Episode["checks"][number];
}): JSX.Element {
  return (
    <span>
      <b class={`tinted ${passed ? "good" : passed === null ? "warn" : "bad"}`}>
        {passed ? "✓" : passed === null ? "?" : "✗"} {property}
      </b>{" "}
      {first_step !== null && (
        <a href={changed({ step: Math.max(first_step, 0), from: null, to: null })}>at step {first_step}</a>
      )}{" "}
      {!passed && <span class="muted">{briefly(detail)}</span>}
    </span>
  );
}

interface Props {
  episode: Episode;
  over: string | null;
  children: ComponentChildren;
}

export function Heading({ episode, over, children }: Props): JSX.Element {
  const { status, checks, caveats, error } = episode;
  const verdict = status === "passed" && checks.length === 0 ? "unjudged" : status;
  const [history] = episode.dates;
  const notes = [
    ...(WARNINGS.get(over ?? episode.run_id) ?? []),
    ...(episode.has_caveats_checked ? [] : ["The version that stored it did not look for caveats."]),
    ...(episode.is_evidence ? ["A search picked this episode, so it is no fair sample."] : []),
  ];
  const told = caveats.map(({ kind, step, detail }) => (
    <p key={`${kind} ${detail}`} class="notice warn">
      <span>
        <b>Caveat {kind}</b>,{" "}
        <a href={changed({ step: Math.max(step, 0), from: null, to: null })}>from step {Math.max(step, 0)}</a>
        : {detail}
      </span>
    </p>
  ));
  return (
    <section class={`card heading ${toneOf(verdict)}`}>
      <div class="grows spaced">
        <h1>
          <Badge of={verdict} /> {briefTitle(episode)} <span class="muted">seed {episode.seed}</span>
        </h1>
        {error && <pre class="tinted">{error}</pre>}
        {checks.length > 0 && (
          <p class="checks">
            {checks.map((check) => (
              <Check key={check.property} check={check} />
            ))}
          </p>
        )}
        {history && (
          <p class="muted">
            Dates and the path of {history.token} are from {history.source}
            {Math.abs(history.scale - 1) > 1e-9 &&
              `, with prices scaled from ${price(history.price)} to ${price(history.price * history.scale)}`}
            .
          </p>
        )}
        {told.slice(0, CAVEATS_SHOWN)}
        {told.length > CAVEATS_SHOWN && (
          <details class="spaced">
            <summary>And {count(told.length - CAVEATS_SHOWN, "more caveat")}</summary>
            {told.slice(CAVEATS_SHOWN)}
          </details>
        )}
        {notes.map((note) => (
          <p key={note} class="notice warn">
            {note}
          </p>
        ))}
      </div>
      <div class="toolbar">
        {children}
        <Actions episode={episode} />
      </div>
    </section>
  );
}
