// Shrinking and exporting, a click each.

import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Episode } from "../answers";
import { ask, useAction, useAnswer } from "../ask";
import { Command } from "../parts/Command";
import { Dialog } from "../parts/Dialog";
import { download } from "../parts/download";
import { Failure, Loaded, Loading } from "../parts/States";
import { agentsAt } from "./settings";

function Shrink({ episode }: { episode: Episode }): JSX.Element {
  const [keep, setKeep] = useState<string[]>([]);
  const id = episode.episode_id;
  const asked = useAnswer("shrink", { episode: id, keep });
  const keepable = agentsAt(episode, Infinity).filter(({ mind }) => mind === "builtin" || mind === "script");
  const isBusy = asked.value === undefined && asked.error === undefined;
  const file = `${id}-shrunk.toml`;
  return (
    <>
      {keepable.map(({ name }) => (
        <label key={name} class="choice">
          <input
            type="checkbox"
            disabled={isBusy}
            checked={keep.includes(name)}
            onChange={() =>
              setKeep(keep.includes(name) ? keep.filter((other) => other !== name) : [...keep, name])
            }
          />
          Keep the strategy of {name}, and do not freeze it into its calls
        </label>
      ))}
      <Loaded asked={asked} what="Looking for the smallest scenario that fails the same way">
        {({ told, scenario }) => (
          <>
            <pre>{told}</pre>
            <pre class="listing" tabIndex={0}>
              {scenario}
            </pre>
            <button class="primary" onClick={() => download(file, scenario)}>
              Download the scenario
            </button>
          </>
        )}
      </Loaded>
      <Command words={["shrink", id, ...keep.flatMap((name) => ["--keep", name]), "--out", file]} />
    </>
  );
}

function Export({ id }: { id: string }): JSX.Element {
  const action = useAction();
  const [isDone, setDone] = useState(false);
  const file = `${id}.episode`;
  useEffect(() => {
    action.start(async () => {
      download(
        file,
        Uint8Array.from(atob(await ask("export", { episode: id })), (byte) => byte.charCodeAt(0)),
      );
      setDone(true);
    });
  }, []);
  return (
    <>
      {action.isBusy && <Loading what="Running it again, to keep only the state that it reads" />}
      {action.error && <Failure error={action.error} />}
      {isDone && (
        <p>
          Your browser has <code>{file}</code>. <code>gauntlet replay</code> runs it anywhere, with no
          scenario, RPC or cache.
        </p>
      )}
      <Command words={["export", id]} />
    </>
  );
}

export function Actions({ episode }: { episode: Episode }): JSX.Element {
  const [open, setOpen] = useState<"Shrink" | "Export">();
  const canShrink = episode.status === "failed" || episode.status === "crashed";
  return (
    <>
      {canShrink && <button onClick={() => setOpen("Shrink")}>Shrink</button>}
      <button onClick={() => setOpen("Export")}>Export</button>
      {open && (
        <Dialog title={`${open} episode ${episode.episode_id}`} onClose={() => setOpen(undefined)}>
          {open === "Shrink" ? <Shrink episode={episode} /> : <Export id={episode.episode_id} />}
        </Dialog>
      )}
    </>
  );
}
