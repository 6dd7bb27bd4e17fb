import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { click, dollars, saved, sees, shell, shownEpisode, sql, url, visit } from "./browser.mjs";

await visit(async (page) => {
  await page.goto(url);
  await sees(page, "There are no runs yet");
  const run = spawn("gauntlet", ["run", "loan.toml", "--seeds", "1000000", "-s"], { stdio: "ignore" });
  try {
    await sees(page, /running/);
    await sees(page, /\d failed/);
    const count = await page.locator(".tally").innerText();
    await page.waitForFunction((before) => document.querySelector(".tally").innerText !== before, count);
  } finally {
    run.kill("SIGINT");
  }
  await once(run, "exit");
  await page.getByText("running").waitFor({ state: "detached" });
  await sees(page, "not run");
  shell("gauntlet runs delete last");

  const key = "agents.borrower.params.target_health";
  shell(`(cat loan.toml; printf '[sweep]\\n"${key}" = [1.05, 1.3]\\n') > swept.toml; gauntlet run swept.toml --seeds 8`, 1);
  await page.getByRole("link", { name: "swept" }).click();
  await page.getByRole("link", { name: "swept target_health=1.3" }).click();
  await page.getByRole("heading", { name: "swept target_health=1.3" }).waitFor();
  const best = sql(`SELECT episode_id, pnl_usd FROM outcomes JOIN episodes USING (episode_id)
    WHERE variant::VARCHAR LIKE '%1.3%' ORDER BY pnl_usd DESC`);
  await sees(page.getByRole("table", { name: "Agents" }), dollars(best.reduce((sum, row) => sum + row.pnl_usd, 0) / 8));
  await click(page, "PnL");
  await page.locator("[aria-sort=ascending]", { hasText: "PnL" }).waitFor();
  await click(page, "PnL");
  await page.waitForURL(/down=1/);
  await page.reload();
  const episodes = page.getByRole("table", { name: "Episodes" }).getByRole("link");
  await episodes.first().waitFor();
  assert.deepEqual(await episodes.allInnerTexts(), best.map((row) => row.episode_id));
  await page.getByLabel("Status").selectOption("not-passed");
  await sees(page, "No episode fits these filters");

  // By the keys, and then by the mouse.
  const points = page.getByRole("group", { name: /^PnL/ });
  await points.press("End");
  const spot = await points.locator(".spot").boundingBox();
  await points.press("ArrowLeft");
  await points.press("Enter");
  await page.waitForURL(/episode/);
  assert.equal(shownEpisode(page), best[1].episode_id);
  await page.goBack();
  await points.press("End");
  const again = await points.locator(".spot").boundingBox();
  assert.equal(again.x, spot.x);
  await points.blur();
  await page.mouse.click(again.x + again.width / 2, again.y + again.height / 2);
  await page.waitForURL(/episode/);
  assert.equal(shownEpisode(page), best[0].episode_id);

  const found = JSON.parse(shell(`gauntlet threshold loan.toml ${key} --from 1.05 --to 1.3 --seeds 1 --scan 3 --json`));
  await page.goto(`${url}#/run/${found.run_id}`);
  await sees(page.getByRole("table", { name: "The search's result" }), String(found.fails));
  await sees(page, "They are no fair sample");

  await page.getByRole("link", { name: "SQL" }).click();
  await page.getByRole("link", { name: "Which episodes came closest to liquidation, and when?" }).click();
  const answer = page.getByRole("table", { name: "The answer" });
  await answer.waitFor();
  const editor = page.getByRole("textbox", { name: "Query" });
  assert.match(await editor.innerText(), /arg_min\(time, min_health_factor\)/);
  await editor.fill("SELECT nothing FROM marks");
  await click(page, "Run the query");
  await sees(page.getByRole("alert"), /"nothing" not found/);
  const query = `SELECT episode_id, step, net_worth_usd FROM marks WHERE episode_id = '${best[0].episode_id}' ORDER BY step DESC`;
  await editor.fill(query);
  await page.keyboard.press("Control+Enter");
  await sees(page, "49 rows");
  const file = readFileSync(await saved(page, () => click(page, "Download CSV")), "utf8");
  shell(await page.locator(".command code").innerText());
  assert.equal(file, readFileSync("answer.csv", "utf8"));
  assert.equal(await answer.getByRole("link").first().getAttribute("href"), `#/episode/${best[0].episode_id}?step=48`);
  await click(page, "Chart");
  await page.waitForURL(/chart/);
  await page.reload();
  const line = page.getByRole("group", { name: /^net_worth_usd by step/ });
  for (const pressed of ["Home", "ArrowRight", "Enter"]) await line.press(pressed);
  await page.getByRole("heading", { name: "Step 1", exact: true }).waitFor();

  const colours = () => page.evaluate(() => [getComputedStyle(document.body).color, document.querySelector("canvas").toDataURL()]);
  await page.locator("canvas").first().waitFor();
  const light = await colours();
  await page.emulateMedia({ colorScheme: "dark" });
  await sees(page, "Light theme");
  const dark = await colours();
  assert.ok(light[0] !== dark[0] && light[1] !== dark[1]);
  await page.setViewportSize({ width: 700, height: 900 });
  await page.waitForFunction(() => document.documentElement.scrollWidth <= innerWidth);

  await page.goto(`${url}#/episode/0123456789`);
  await sees(page.getByRole("alert"), "no episode's id starts with");
});
