// One exchange with a language model: what it was told that was new, and what it replied.

import type { JSX } from "preact";
import type { Json, Moments } from "../answers";
import { grouped, plain } from "../format";

const field = (of: Json | undefined, key: string | number): Json | undefined =>
  typeof of === "object" && of !== null ? (of as Record<string, Json>)[key] : undefined;

/** The words of a message, or of a part of one, in OpenAI's forms or Anthropic's. Any other is shown as JSON. */
function wordsOf(part: Json | undefined): string {
  if (part === undefined || part === null) return "";
  if (typeof part !== "object") return plain(part);
  if (Array.isArray(part)) {
    return part
      .map(wordsOf)
      .filter((words) => words !== "")
      .join("\n");
  }
  const call = part.function ?? part;
  const given = field(call, "arguments") ?? field(call, "input");
  if (given !== undefined) return `${plain(field(call, "name"))}(${plain(given)})`;
  const keys = ["reasoning_content", "thinking", "text", "refusal", "content", "tool_calls", "output"].filter(
    (key) => key in part,
  );
  return keys.length > 0 ? wordsOf(keys.map((key) => part[key] ?? null)) : plain(part);
}

function Message({ role, message }: { role: string; message: Json | undefined }): JSX.Element {
  return (
    <div class="message">
      <small>{role}</small>
      <pre>{wordsOf(message)}</pre>
    </div>
  );
}

export function Exchange({ exchange }: { exchange: Moments["llm_calls"][number] }): JSX.Element {
  const { agent, model, cached, input_tokens, output_tokens, request, reply } = exchange;
  return (
    <li class="entry series-3">
      <b>{agent}</b> asked {model}
      <small>
        {" "}
        {grouped(input_tokens)} tokens in, {grouped(output_tokens)} out{cached && ", from the cache"}
      </small>
      {request.map((message, index) => (
        <Message key={index} role={plain(field(message, "role") ?? "tool")} message={message} />
      ))}
      <Message role="reply" message={field(field(field(reply, "choices"), 0), "message") ?? reply} />
    </li>
  );
}
