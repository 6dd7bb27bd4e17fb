// The makers' own clients, set up by the environment alone. It runs the cases that its arguments name.
import assert from "node:assert/strict";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";

// Without its variable, a client would go to its maker's server.
function local(Client, variable) {
  assert.match(process.env[variable] ?? "", /^http:\/\/127\.0\.0\.1:/);
  return new Client({ maxRetries: 0 });
}
const openai = () => local(OpenAI, "OPENAI_BASE_URL");
const anthropic = () => local(Anthropic, "ANTHROPIC_BASE_URL");

const model = "scripted";
const ask = (content) => ({ model, messages: [{ role: "user", content }] });
const pick = (object, ...keys) => Object.fromEntries(keys.map((key) => [key, object[key]]));

async function joined(stream, textOf) {
  let text = "";
  for await (const event of await stream) text += textOf(event) ?? "";
  return text;
}

const cases = {
  async chat() {
    const { completions } = openai().chat;
    const whole = await completions.create(ask("Whole?"));
    const stream = completions.stream({ ...ask("Streamed?"), stream_options: { include_usage: true } });
    for (const reply of [whole, await stream.finalChatCompletion()]) {
      const [{ message, finish_reason }] = reply.choices;
      assert.deepEqual([message.role, message.content, finish_reason], ["assistant", "Buy\n\nnow.", "tool_calls"]);
      const calls = message.tool_calls.map((call) => [call.id, call.function.name, call.function.arguments]);
      assert.deepEqual(calls, [["c1", "buy", '{"usd":5}'], ["c2", "wait", "{}"]]);
      assert.equal(reply.usage.prompt_tokens, 100);
    }
    const raw = completions.create({ ...ask("Raw?"), stream: true });
    assert.equal(await joined(raw, (chunk) => chunk.choices[0].delta.content), "Buy\n\nnow.");
  },

  async responses() {
    const { responses } = openai();
    const whole = await responses.create({ model, input: "Whole?" });
    const streamed = await responses.stream({ model, input: "Streamed?" }).finalResponse();
    for (const { output, status, usage } of [whole, streamed]) {
      assert.deepEqual([status, usage.input_tokens], ["completed", 100]);
      assert.deepEqual([output[0].encrypted_content, output[0].summary[0].text], ["c2ln", "Hm."]);
      assert.equal(output[1].content[0].text, "Buy\n\nnow.");
      assert.deepEqual(pick(output[2], "call_id", "name", "arguments"), { call_id: "c1", name: "buy", arguments: '{"usd":5}' });
    }
    const raw = responses.create({ model, input: "Raw?", stream: true });
    assert.equal(await joined(raw, (event) => event.delta), 'Hm.Buy\n\nnow.{"usd":5}');
  },

  async messages() {
    const client = anthropic();
    const short = (content) => ({ ...ask(content), max_tokens: 1000 });
    const whole = await client.messages.create(short("Whole?"));
    const streamed = await client.messages.stream(short("Streamed?")).finalMessage();
    for (const { content, stop_reason, usage } of [whole, streamed]) {
      assert.deepEqual([stop_reason, usage.input_tokens, usage.output_tokens], ["tool_use", 100, 7]);
      assert.deepEqual(pick(content[0], "thinking", "signature"), { thinking: "Hm.", signature: "c2ln" });
      assert.equal(content[1].text, "Buy\n\nnow.");
      assert.deepEqual(pick(content[2], "id", "name", "input"), { id: "c1", name: "buy", input: { wei: 1e20 } });
    }
    // Every digit arrives, though JavaScript's numbers cannot hold them.
    const raw = client.beta.messages.create({ ...short("Raw?"), stream: true, betas: ["some-beta"] });
    assert.equal(await joined(raw, (event) => event.delta?.partial_json), '{"wei":100000000000000000001}');
  },

  async lookups() {
    const client = openai();
    assert.equal((await client.models.list()).data[0].id, model);
    const { data } = await client.embeddings.create({ model, input: "ETH", encoding_format: "float" });
    assert.deepEqual(data[0].embedding, [0.25, -0.5]);
    await assert.rejects(client.files.list(), { status: 404, message: /does not relay GET \/files/ });
  },

  // As many bots do, it takes any failure for "do nothing".
  async careless() {
    const reply = await openai().chat.completions.create(ask("Trade?")).catch((error) => error);
    console.log("got", reply.choices?.[0].message.content ?? reply.status);
  },

  async environment() {
    console.log(Object.entries(process.env).filter(([name]) => name.endsWith("KEY")).join(" "));
  },
};

for (const name of process.argv.slice(2)) await cases[name]();
