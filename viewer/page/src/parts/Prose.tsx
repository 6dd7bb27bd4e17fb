// Gauntlet's own sentences, which put names in backticks.

import type { JSX } from "preact";

export function Prose({ text }: { text: string }): JSX.Element {
  return <>{text.split(/`([^`]*)`/).map((part, index) => (index % 2 === 1 ? <code>{part}</code> : part))}</>;
}
