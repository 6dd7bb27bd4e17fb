// The tree of branches that an episode is in.

import type { JSX } from "preact";
import type { Limb } from "../answers";
import { clipped, grouped, plain } from "../format";
import { Badge, CaveatBadge, Repeats } from "../parts/Status";
import { episodeLink } from "../route";

const VALUE_CHARS = 40;

/** What a branch set. An agent's own parameters and caps go by their last word, and a change to its world in full. */
function changesOf({ variant, parent_variant }: Limb): string {
  const changed = Object.entries(variant).filter(
    ([key, value]) => plain(value) !== plain(parent_variant?.[key]),
  );
  const told = changed.map(([key, value]) => {
    const name = key.replace(/^agents\.(.*?\.(params|grant)\.|.*\.(?=script$))/, "");
    if (value === null) return `no ${name}`;
    return name === "script" ? "a new script" : `${name}=${clipped(plain(value), VALUE_CHARS)}`;
  });
  return told.join(", ");
}

interface Props {
  limbs: Limb[];
  /** The run that is drawn over the episode. */
  over: string | null;
}

function Node({ limb, parent, limbs, over }: Props & { limb: Limb; parent?: Limb }): JSX.Element {
  const { run_id, parent_id, branch_step, episodes, passed, with_caveats } = limb;
  const children = limbs.filter((one) => one.parent_run === run_id && one !== limb);
  const areFutures = episodes > 1 && parent_id !== null;
  const from = parent && parent.episodes > 1 ? `Seed ${limb.parent_seed}, step` : "Step";
  const changes = [changesOf(limb), areFutures ? `${grouped(episodes)} futures` : ""].filter(
    (words) => words !== "",
  );
  const isShown = over === null ? limb.is_current : over === run_id;
  return (
    <li>
      <a
        href={
          areFutures
            ? episodeLink(parent_id, { over: run_id, step: branch_step })
            : episodeLink(limb.episode_id)
        }
        aria-current={isShown}
      >
        <span class="grows">
          {parent
            ? `${from} ${branch_step}: ${changes.join(", ") || "no new setting"}`
            : parent_id
              ? "Oldest stored ancestor"
              : "Original"}{" "}
          {with_caveats > 0 && <CaveatBadge text="caveats" />} <Repeats {...limb} />
        </span>
        {limb.is_unchecked ? (
          <Badge of="unjudged" />
        ) : areFutures ? (
          <span class={`badge ${passed === episodes ? "good" : "bad"}`}>
            {grouped(passed)} of {grouped(episodes)} passed
          </span>
        ) : (
          <Badge of={limb.status} />
        )}
      </a>
      {children.length > 0 && (
        <ul>
          {children.map((child) => (
            <Node key={child.run_id} limb={child} parent={limb} limbs={limbs} over={over} />
          ))}
        </ul>
      )}
    </li>
  );
}

export function Tree({ limbs, over }: Props): JSX.Element | null {
  const [root] = limbs;
  if (!root || limbs.length < 2) return null;
  return (
    <nav class="card padded tree" aria-label="Branches">
      <h3>Branches</h3>
      <ul>
        <Node limb={root} limbs={limbs} over={over} />
      </ul>
    </nav>
  );
}
