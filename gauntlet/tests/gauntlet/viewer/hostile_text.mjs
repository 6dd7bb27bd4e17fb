import assert from "node:assert/strict";
import { existsSync, rmSync } from "node:fs";
import { click, sees, shell, shownEpisode, sql, url, visit } from "./browser.mjs";

const SHOWN = "<img src=x onerror=alert(1)></script>'\\u{202e}";

shell("gauntlet run hostile.toml", 1);
await visit(async (page) => {
  const panel = page.getByRole("region", { name: "At the cursor" });
  async function showsAsText(within) {
    await sees(within, SHOWN);
    assert.equal(await page.locator("body img, body script").count(), 0);
    assert.doesNotMatch(await page.locator("body").innerText(), /\u202e/);
  }
  await page.goto(url);
  await showsAsText(page);
  await page.getByRole("table", { name: "Runs" }).getByRole("link").click();
  await sees(page, "What these figures assume");
  await showsAsText(page.getByRole("table", { name: "Episodes" }));
  await page.getByRole("table", { name: "Episodes" }).getByRole("link").click();

  // It opens at the step that crashed, which has calls and no end.
  await page.getByRole("heading", { name: "Step 3", exact: true }).waitFor();
  await showsAsText(panel);
  await sees(panel, "denied");
  await page.keyboard.press("Home");
  await sees(panel.getByRole("row", { name: /^spend/ }), "150 USDC");
  await page.keyboard.press("ArrowRight");
  await sees(panel.getByRole("row", { name: /^spend/ }), /^50 USDC/);

  await click(page, "Branch from here");
  await page.getByRole("textbox", { name: "Script" }).fill(`print("it's $HOME"); swap("USDC", "WETH", 200);`);
  await page.getByLabel("spend").fill("");
  await page.getByLabel("max_per_call").fill("$300");
  await page.locator("summary", { hasText: "Other settings" }).click();
  await page.getByRole("textbox", { name: "Other settings" }).fill("agents.x.command=['touch', 'ran']");
  await click(page, "Run the branch");
  await sees(page.getByRole("alert"), "the page cannot set");
  await page.getByRole("textbox", { name: "Other settings" }).fill("");
  const command = await panel.locator(".command code").innerText();
  await click(page, "Run the branch");
  await page.getByRole("heading", { level: 1, name: /no properties/ }).waitFor();
  await sees(panel, "it's $HOME");
  await sees(panel.getByRole("row", { name: /^max_per_call/ }), "$300.00");
  const ids = [shownEpisode(page), JSON.parse(shell(`${command} --json`)).episode_id];
  for (const id of ids) {
    const bought = sql(`SELECT sum(amount_in) AS usdc FROM swaps WHERE episode_id = '${id}'`);
    assert.deepEqual(bought, [{ usdc: 100 + 4 * 200 }]);
  }

  await page.goto(`${url}#/sql?q=${encodeURIComponent("SELECT scenario, count(*) FROM episodes GROUP BY ALL")}`);
  await showsAsText(page.getByRole("table", { name: "The answer" }));
  await click(page, "Chart");
  await showsAsText(page.getByRole("table", { name: "Bars" }));

  shell("gauntlet run model.toml");
  rmSync("ran");
  await page.goto(`${url}#/episode/last`);
  await showsAsText(panel.locator(".message", { hasText: "reply" }));
  await click(page, "Branch from here");
  await click(page, "Run the branch");
  await sees(page.getByRole("dialog"), "bot runs `touch ran`");
  await sees(page.getByRole("dialog"), "talker asks a language model");
  await page.keyboard.press("Escape");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  assert.ok(!existsSync("ran"));
  await click(page, "Run the branch");
  await click(page, "Run them, and branch");
  await sees(page, "nothing differs from its parent");
  assert.ok(existsSync("ran"));
});
