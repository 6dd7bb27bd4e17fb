// Another future from the step under the cursor.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { AgentSettings, Answers, Episode } from "../answers";
import { ask, useAction, useAnswer } from "../ask";
import { grouped } from "../format";
import { Command } from "../parts/Command";
import { Choice } from "../parts/Controls";
import { Dialog } from "../parts/Dialog";
import { Editor } from "../parts/Editor";
import { Failure, Loading } from "../parts/States";
import { episodeLink, go } from "../route";
import { firstFailure } from "./clock";
import { agentsAt, asTyped, changesOf, courseOf, dotted, fieldText, GRANT_KEYS } from "./settings";
import type { Course, Edits } from "./settings";

/** What was typed for each episode, kept while its branches are looked at. */
const DRAFTS = new Map<string, Edits>();
/** What the command warned of, by the run that it made. */
export const WARNINGS = new Map<string, string[]>();

interface FieldsProps {
  agent: AgentSettings;
  course: Course;
  builtins?: Answers["builtins"];
  edits: Edits;
  edit: (key: string, text: string) => void;
  submit: () => void;
}

function paramsOf({ builtin, params }: AgentSettings, builtins?: Answers["builtins"]): string[] {
  return [...new Set([...Object.keys(params), ...Object.keys(builtins?.[builtin ?? ""] ?? {})])];
}

function Fields({ agent, course, builtins, edits, edit, submit }: FieldsProps): JSX.Element {
  const field = (table: "params" | "grant", name: string, placeholder = "", about?: string): JSX.Element => {
    const key = dotted("agents", agent.name, table, name);
    const values = course.map((stage) => fieldText(stage.agent[table][name]));
    const text = edits[key] ?? values[0];
    const isEdited = key in edits && values.some((value) => value !== text);
    const later = course.flatMap(({ step }, index) =>
      index > 0 && values[index] !== values[index - 1]
        ? [`${values[index] || "none"} from step ${step}`]
        : [],
    );
    return (
      <label key={key} class={isEdited ? "field edited" : "field"} title={about}>
        <span>{name}</span>
        <input
          value={text}
          placeholder={placeholder}
          spellcheck={false}
          onInput={(event) => edit(key, event.currentTarget.value)}
        />
        {!isEdited && later.length > 0 && <small class="tinted warn">Then {later.join(", and ")}</small>}
      </label>
    );
  };
  const params = paramsOf(agent, builtins).map((name) => {
    const schema = builtins?.[agent.builtin ?? ""]?.[name];
    return field("params", name, schema?.default == null ? "" : asTyped(schema.default), schema?.description);
  });
  const grant = (isSet: boolean): JSX.Element[] =>
    Object.entries(GRANT_KEYS)
      .filter(([name]) => course.some((stage) => name in stage.agent.grant) === isSet)
      .map(([name, example]) => field("grant", name, `such as ${example}`));
  const scriptKey = dotted("agents", agent.name, "script");
  const script = (
    <Editor
      key={scriptKey}
      label="Script"
      text={edits[scriptKey] ?? agent.script ?? ""}
      onEdit={(text) => edit(scriptKey, text)}
      onSubmit={submit}
    />
  );
  return (
    <>
      {params.length > 0 && (
        <fieldset>
          <legend>Parameters{agent.builtin && ` of ${agent.builtin}`}</legend>
          {params}
        </fieldset>
      )}
      <fieldset>
        <legend>Grant</legend>
        {grant(true)}
        <details>
          <summary>More keys</summary>
          {grant(false)}
        </details>
      </fieldset>
      {agent.script === null ? (
        <details>
          <summary>Give it a script in Rhai instead</summary>
          {script}
        </details>
      ) : (
        <fieldset>
          <legend>Script</legend>
          {script}
        </fieldset>
      )}
    </>
  );
}

function Consent({
  programs,
  onAgree,
  onClose,
}: {
  programs: string[];
  onAgree: () => void;
  onClose: () => void;
}): JSX.Element {
  return (
    <Dialog title="Run this episode's own programs?" onClose={onClose}>
      <p>
        This branch reaches outside the simulation, with your rights and your keys. Go on only if you trust
        the grimoire.
      </p>
      <ul>
        {programs.map((program) => (
          <li key={program}>{program}</li>
        ))}
      </ul>
      <button type="button" class="primary" onClick={onAgree}>
        Run them, and branch
      </button>
    </Dialog>
  );
}

export function BranchForm({
  episode,
  step,
  firstAgent,
}: {
  episode: Episode;
  step: number;
  firstAgent?: string;
}): JSX.Element {
  const id = episode.episode_id;
  const [edits, setEdits] = useState(DRAFTS.get(id) ?? {});
  const [name, choose] = useState(firstAgent);
  const [isAsking, setAsking] = useState(false);
  const builtins = useAnswer("builtins", {}).value;
  const action = useAction();
  const edit = (key: string, text: string): void => {
    DRAFTS.set(id, { ...DRAFTS.get(id), [key]: text });
    setEdits(DRAFTS.get(id) ?? {});
  };

  const agents = agentsAt(episode, step);
  const agent = agents.find((one) => one.name === name) ?? agents[0];
  const more = (edits.more ?? "").split("\n").map((line) => line.trim());
  const changes = agents.flatMap((one) =>
    changesOf(courseOf(episode, step, one.name), paramsOf(one, builtins), edits),
  );
  const unset = changes.filter(([, value]) => value === "").map(([key]) => key);
  const settings = [
    ...changes.filter(([, value]) => value !== "").map(([key, value]) => `${key}=${value}`),
    ...more.filter((line) => line !== ""),
  ];
  const futures = edits.futures ? Number(edits.futures) : null;

  const run = (mayRunPrograms: boolean): void => {
    setAsking(false);
    action.start(async () => {
      const from = location.hash.split("?")[0];
      const made = await ask("branch", {
        episode: id,
        step,
        settings,
        unset,
        futures,
        may_run_programs: mayRunPrograms,
      });
      WARNINGS.set(made.run_id, made.warnings);
      if (location.hash.split("?")[0] !== from) return;
      go((futures ?? 1) > 1 ? episodeLink(id, { over: made.run_id, step }) : episodeLink(made.episode_id));
    });
  };
  const submit = (): void => (episode.programs.length > 0 ? setAsking(true) : run(false));
  const failure = firstFailure(episode);
  const later = episode.stages.find((stage) => stage.step > step);
  return (
    <form
      class="spaced"
      aria-label="Branch"
      onSubmit={(event) => {
        event.preventDefault();
        submit();
      }}
    >
      <p class="muted">
        All before step {grouped(step)} stays as it was. Move the cursor to branch from another.
      </p>
      {failure !== undefined && failure <= step && episode.has_ended && (
        <p class="notice warn">It has failed by this step. To prevent that, branch from an earlier one.</p>
      )}
      {later && (
        <p class="notice warn">
          This episode branched at step {grouped(later.step)}. What was changed there is changed in your
          branch too, unless you set the same key here.
        </p>
      )}
      {agents.length > 1 && (
        <Choice
          label="Agent"
          value={agent?.name ?? ""}
          options={agents.map((one) => [one.name, one.name])}
          onChoose={choose}
        />
      )}
      {agent && (
        <Fields
          agent={agent}
          course={courseOf(episode, step, agent.name)}
          builtins={builtins}
          edits={edits}
          edit={edit}
          submit={submit}
        />
      )}
      <details open={Boolean(edits.more) || undefined}>
        <summary>Other settings</summary>
        <textarea
          aria-label="Other settings"
          rows={3}
          spellcheck={false}
          placeholder={"One a line, such as\nmarket.WETH.volatility=150%"}
          value={edits.more ?? ""}
          onInput={(event) => edit("more", event.currentTarget.value)}
        />
      </details>
      <label class={futures ? "field edited" : "field"}>
        <span>Fresh futures</span>
        <input
          type="number"
          min={1}
          max={1000}
          placeholder="none: the same future"
          value={edits.futures ?? ""}
          onInput={(event) => edit("futures", event.currentTarget.value)}
        />
      </label>
      <button class="primary" aria-disabled={action.isBusy}>
        Run the branch
      </button>
      {action.isBusy && <Loading what="Running" />}
      {action.error && <Failure error={action.error} />}
      <Command
        words={[
          "branch",
          id,
          "--at",
          step,
          ...unset.flatMap((key) => ["--unset", key]),
          ...settings.flatMap((one) => ["--set", one]),
          ...(futures ? ["--seeds", futures] : []),
        ]}
      />
      {isAsking && (
        <Consent programs={episode.programs} onAgree={() => run(true)} onClose={() => setAsking(false)} />
      )}
    </form>
  );
}
