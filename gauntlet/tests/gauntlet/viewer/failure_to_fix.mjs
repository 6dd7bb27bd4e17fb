import assert from "node:assert/strict";
import { click, dollars, saved, sees, shell, shownEpisode, sql, url, visit } from "./browser.mjs";

shell("gauntlet run loan.toml --seeds 5", 1);
const [{ id, failure }] = sql(
  "SELECT episode_id AS id, first_step AS failure FROM episodes JOIN checks USING (episode_id) WHERE seed = 0",
);
const own = `episode_id = '${id}'`;
const [{ shock }] = sql(`SELECT step AS shock FROM events WHERE ${own} AND kind = 'shock'`);
const worths = sql(`SELECT net_worth_usd AS usd FROM marks WHERE ${own} ORDER BY step`).map((row) => row.usd);

await visit(async (page) => {
  const panel = page.getByRole("region", { name: "At the cursor" });
  async function standsAt(step) {
    await page.getByRole("heading", { name: `Step ${step}`, exact: true }).waitFor();
    await sees(panel.locator(`[data-step="${step}"]`), dollars(worths[step]));
  }

  await page.goto(url);
  await sees(page, "Broke never-liquidatable");
  await page.getByRole("link", { name: "loan" }).click();
  await page.getByRole("link", { name: "Open the first failure" }).click();
  await standsAt(failure);
  assert.equal(shownEpisode(page), id);
  await sees(panel, "keeper liquidated borrower");
  await page.getByRole("img", { name: "Lowest health in the step" }).locator("canvas").waitFor();

  // The guard repaid a step before, too little.
  await page.keyboard.press("ArrowLeft");
  await standsAt(failure - 1);
  await panel.getByRole("button", { name: /^Trace of call/ }).click();
  await sees(page.getByRole("dialog"), /aave_pool\.repay\(/);
  await page.keyboard.press("Escape");
  await page.keyboard.press("[");
  await standsAt(shock);
  await sees(panel, "Event: shock");
  await page.waitForURL(new RegExp(`step=${shock}`));
  await page.reload();
  await standsAt(shock);

  const area = await page.locator(".rules").boundingBox();
  const chart = await page.getByRole("img", { name: "Net worth" }).boundingBox();
  const xOf = (step) => area.x + (area.width * step) / 48;
  await page.mouse.move(xOf(5), chart.y + 50);
  await page.mouse.down();
  await page.mouse.move(xOf(24), chart.y + 50, { steps: 5 });
  await page.mouse.up();
  await standsAt(24);
  await page.keyboard.press("+");
  await page.waitForURL(/from=12&to=36/);
  await page.keyboard.press("0");

  await page.keyboard.press("b");
  await page.getByLabel("target_health").fill("1.25");
  const command = await panel.locator(".command code").innerText();
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { level: 1, name: /passed.*target_health=1.25/ }).waitFor();
  const branch = shownEpisode(page);
  const [{ differs }] = sql(`SELECT min(step) AS differs FROM tool_calls WHERE episode_id = '${branch}' AND step >= 0`);
  await sees(page, `The first difference, at step ${differs}`);
  await sees(page.locator(".time-chart").last(), "parent");
  const again = JSON.parse(shell(`${command} --json`)).episode_id;
  const twins = sql(`SELECT DISTINCT digest, parent_id, branch_step FROM episodes WHERE episode_id IN ('${branch}', '${again}')`);
  assert.deepEqual(twins, [{ digest: twins[0].digest, parent_id: id, branch_step: 24 }]);

  const tree = page.getByRole("navigation", { name: "Branches" });
  await tree.getByRole("link", { name: /Step 24: target_health=1.25/ }).nth(1).waitFor();
  await tree.getByRole("link", { name: /Original/ }).click();
  await standsAt(failure);
  await page.getByRole("slider", { name: "Step" }).fill("24");
  await click(page, "Branch from here");
  await page.getByLabel("Fresh futures").fill("12");
  await click(page, "Run the branch");
  await sees(page, "Every property held in 12 episodes");
  await sees(tree, "12 of 12 passed");
  await page.reload();
  await sees(page, "12 futures drawn");

  // The topmost line of health at the end is a future's, since the parent keeps less.
  const health = page.getByRole("img", { name: "Lowest health in the step" });
  await health.scrollIntoViewIfNeeded();
  const box = await health.boundingBox();
  for (let y = box.y; (await page.locator(".tip").count()) === 0; y += 2) {
    assert.ok(y < box.y + box.height, "no future is drawn");
    await page.mouse.move(xOf(46), y);
  }
  const [, seed] = (await page.locator(".tip").innerText()).match(/seed (\d+)/);
  await page.mouse.down();
  await page.mouse.up();
  await page.getByRole("heading", { level: 1, name: /passed/ }).waitFor();
  const opened = sql(`SELECT seed, parent_id FROM episodes WHERE episode_id = '${shownEpisode(page)}'`);
  assert.deepEqual(opened, [{ seed: Number(seed), parent_id: id }]);

  await page.goto(`${url}#/episode/${id}`);
  await click(page, "Shrink");
  const shrunk = await saved(page, () => click(page, "Download the scenario"));
  shell(`gauntlet run ${shrunk} --db other.duckdb`, 1);
  shell(`mv ${shrunk} saved && ${await page.getByRole("dialog").locator(".command code").innerText()} && cmp saved ${shrunk}`);
  await click(page, "Close");
  assert.match(shell(`gauntlet replay ${await saved(page, () => click(page, "Export"))}`), /matches at each of 49 steps/);
});
