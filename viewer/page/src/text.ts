// Text from users, agents and contracts stays text. Preact sees to markup, and this to characters that hide or reorder.

import { options } from "preact";
import type { ComponentChildren } from "preact";

const UNSAFE = /[^\P{Cc}\n\t]|\p{Bidi_Control}/gu;

function printable(child: ComponentChildren): ComponentChildren {
  if (Array.isArray(child)) return child.map(printable);
  if (typeof child !== "string") return child;
  return child.replace(UNSAFE, (character) => `\\u{${character.charCodeAt(0).toString(16)}}`);
}

export function showUnsafeCharactersAsEscapes(): void {
  options.vnode = ({ props }) => {
    if (props.children) props.children = printable(props.children);
  };
}
