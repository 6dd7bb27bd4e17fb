// The command that does what a button does.

import type { JSX } from "preact";
import { useContext, useState } from "preact/hooks";
import { Grimoire } from "../ask";

const quoted = (word: string): string =>
  /^[\w./=:,%+@-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;

export function Command({ words }: { words: (string | number)[] }): JSX.Element {
  const { db } = useContext(Grimoire);
  const [copied, setCopied] = useState("");
  const line = ["gauntlet", ...words.map(String), ...(db === "grimoire.duckdb" ? [] : ["--db", db])]
    .map(quoted)
    .join(" ");
  const copy = (): void => {
    navigator.clipboard.writeText(line).then(
      () => setCopied(line),
      () => setCopied(""),
    );
  };
  return (
    <div class="command">
      <code>{line}</code>
      <button type="button" class="quiet" onClick={copy} aria-label="Copy the command">
        {copied === line ? "Copied" : "Copy"}
      </button>
    </div>
  );
}
