// Gauntlet's own sentences, which have names in backticks, episodes' ids, and bars made of blocks.

import type { ComponentChild, JSX } from "preact";
import { briefly } from "../format";
import { episodeLink } from "../route";

const PARTS = /(`[^`]*`|█+|░+|(?<=gauntlet show )[0-9a-f]{16})/;

function dressed(part: string): ComponentChild {
  if (part.startsWith("`")) return <code>{part.slice(1, -1)}</code>;
  if (/^[█░]/.test(part))
    return <span class={part.startsWith("█") ? "tinted good" : "tinted bad"}>{part}</span>;
  return <a href={episodeLink(part)}>{part}</a>;
}

export function Prose({ text }: { text: string }): JSX.Element {
  return <>{text.split(PARTS).map((part, index) => (index % 2 === 1 ? dressed(part) : briefly(part)))}</>;
}
