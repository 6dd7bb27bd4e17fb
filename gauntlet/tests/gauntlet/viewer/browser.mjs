// What each visit shares. It fails on anything in the console, and on any request that is not to the viewer.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { chromium } from "playwright-core";

const [executablePath, url] = process.argv.slice(2);
export { url };

export function shell(command, code = 0) {
  const ran = spawnSync("sh", ["-c", command], { encoding: "utf8" });
  assert.equal(ran.status, code, ran.stdout + ran.stderr);
  return ran.stdout;
}

export function sql(query) {
  const ran = spawnSync("gauntlet", ["sql", "--format", "json", query], { encoding: "utf8" });
  assert.equal(ran.status, 0, ran.stderr);
  return JSON.parse(ran.stdout);
}

export const dollars = (usd) => usd.toLocaleString("en-US", { style: "currency", currency: "USD" });
export const shownEpisode = (page) => page.url().match(/episode\/(\w+)/)[1];
export const sees = (within, text) => within.getByText(text).first().waitFor();
export const click = (within, name) => within.getByRole("button", { name, exact: true }).click();

export async function saved(page, start) {
  const [download] = await Promise.all([page.waitForEvent("download"), start()]);
  await download.saveAs(download.suggestedFilename());
  return download.suggestedFilename();
}

export async function visit(act) {
  const browser = await chromium.launch({ executablePath });
  const page = await browser.newPage({ viewport: { width: 1440, height: 1000 } });
  page.setDefaultTimeout(120_000);
  const troubles = [];
  page.on("console", (message) => troubles.push(message.text()));
  page.on("pageerror", (error) => troubles.push(`${error}`));
  page.on("dialog", (dialog) => troubles.push(`a dialog: ${dialog.message()}`));
  page.on("request", (request) => request.url().startsWith(url) || troubles.push(request.url()));
  try {
    await act(page);
    assert.deepEqual(troubles, []);
  } catch (error) {
    console.error(troubles, page.url(), await page.locator("body").innerText());
    throw error;
  } finally {
    await browser.close();
  }
}
