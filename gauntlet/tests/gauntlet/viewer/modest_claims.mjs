import assert from "node:assert/strict";
import { click, sees, shell, shownEpisode, sql, url, visit } from "./browser.mjs";

const json = (command, code) => JSON.parse(shell(`gauntlet ${command} --json`, code));
const denials = (id) => sql(`SELECT denied FROM outcomes WHERE episode_id = '${id}'`)[0].denied;

await visit(async (page) => {
  shell("gauntlet run buyer.toml");
  const capped = json("branch last --at 8 --set 'agents.a.grant.max_per_call=$50'", 1).episode_id;
  async function branchAtStep3(key, value) {
    await page.goto(`${url}#/episode/${capped}?step=3&branch=1`);
    await page.reload();
    await sees(page, "Then $50 from step 8");
    await page.getByRole("textbox", { name: new RegExp(`^${key}`) }).fill("edited");
    await page.getByRole("textbox", { name: new RegExp(`^${key}`) }).fill(value);
    const command = await page.getByRole("form").locator(".command code").innerText();
    await click(page, "Run the branch");
    await page.waitForURL((address) => !address.hash.includes(capped));
    return [shownEpisode(page), command];
  }
  // Steps 8 to 12 buy for more than the cap.
  const [lifted, command] = await branchAtStep3("rate", "");
  assert.deepEqual([denials(lifted), denials(JSON.parse(shell(`${command} --json`, 1)).episode_id)], [5, 5]);
  await sees(page.getByRole("navigation", { name: "Branches" }), "Step 3: no rate");
  assert.equal(denials((await branchAtStep3("max_per_call", "$500"))[0]), 0);

  await page.getByRole("button", { name: /^Trace of call/ }).click();
  await page.waitForURL(/trace=/);
  await page.reload();
  await sees(page.getByRole("dialog"), /exactInput/);

  const mixed = json("run buyer.toml real.toml --seeds 2").run_id;
  await page.goto(`${url}#/run/${mixed}`);
  await sees(page, "Every property held in 2 episodes. 2 episodes had none to check.");
  await sees(page.getByRole("table", { name: "Episodes" }), "no properties");

  const [{ id }] = sql("SELECT episode_id AS id FROM episodes WHERE scenario = 'real' LIMIT 1");
  await page.goto(`${url}#/episode/${id}?over=${json(`branch ${id} --at 0 --seeds 6`).run_id}`);
  await sees(page, "scaled from $2,000.00 to $3,000.00");
  await sees(page.getByRole("region", { name: "Futures" }), "All 6 seeds share one history");
  await sees(page.getByRole("navigation", { name: "Branches" }), "only 1 distinct future");
  await page.goto(`${url}#/episode/${id}?over=${mixed}`);
  await sees(page.getByRole("alert"), "has no branch of episode");

  await page.goto(`${url}#/run/${json("run buyer.toml --seeds 6 --shard 1/2").run_id}`);
  await page.getByRole("heading", { level: 1, name: /incomplete/ }).waitFor();
  await sees(page, "This shard has 3 of 6 episodes");

  const { run_id, crashed } = json("run fragile.toml --seeds 12", 1);
  await page.goto(`${url}#/run/${run_id}`);
  await sees(page, `leave out ${crashed} episodes that did not reach the end`);
  await sees(page, `With ${12 - crashed} seeds, VaR and CVaR tell little`);
});
