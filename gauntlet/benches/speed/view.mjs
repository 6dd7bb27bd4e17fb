// Times the viewer on the grimoires that view.rs has made.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chromium } from "playwright-core";

const [executablePath, gauntlet] = process.argv.slice(2);
const [SIZES, ROUNDS, FRAMES] = [[100, 100_000], 9, 300];
const browser = await chromium.launch({ executablePath });
const quantile = (values, share) => values.toSorted((one, other) => one - other)[Math.floor(share * (values.length - 1))];

/** A new viewer and a new page each time, so that nothing is cached. */
async function withPage(db, path, measure) {
  const viewer = spawn(gauntlet, ["view", "--no-open", "--json", "--db", db], { stdio: ["ignore", "pipe", "inherit"] });
  try {
    const { url } = JSON.parse(await once(viewer.stdout, "data"));
    const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
    await page.goto(url + path, { waitUntil: "commit" });
    const found = await measure(page);
    await page.close();
    return found;
  } finally {
    viewer.kill();
  }
}

/** Milliseconds from the start of navigation to the frame that has these. */
async function shown(page, selector) {
  const found = await page.waitForFunction((it) => document.querySelector(it) && performance.now(), selector, { timeout: 0 });
  return found.jsonValue();
}

for (const [what, path, selector] of [
  ["the first screen", "", "table .tally"],
  ["a run's verdict and episodes", "#/run/last", "table[aria-label=Episodes] .id"],
]) {
  const times = SIZES.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, size] of SIZES.entries()) {
      times[index].push(await withPage(`episodes-${size}.duckdb`, path, (page) => shown(page, selector)));
    }
  }
  const [small, large] = times.map((all) => quantile(all, 0.5));
  console.log(`  ${what}: 100,000 episodes ${large.toFixed(0)} ms, 100 ${small.toFixed(0)} ms, ratio ${(large / small).toFixed(2)}`);
}
const statistics = await withPage("episodes-100000.duckdb", "#/run/last", (page) => shown(page, "canvas"));
console.log(`  the statistics and charts of 100,000 episodes: ${(statistics / 1000).toFixed(1)} s`);

/** Takes the cursor from end to end, a move each frame, and gives the time between frames. */
async function scrub(frames) {
  const slider = document.querySelector("input[type=range]");
  const gaps = [];
  for (let [frame, before] = [0, await new Promise(requestAnimationFrame)]; frame <= frames; frame++) {
    slider.value = Math.round((slider.max * frame) / frames);
    slider.dispatchEvent(new Event("input", { bubbles: true }));
    const now = await new Promise(requestAnimationFrame);
    gaps.push(now - before);
    before = now;
  }
  const stopped = performance.now();
  while (!document.querySelector(`[data-step="${slider.max}"]`)) await new Promise(requestAnimationFrame);
  return { gaps, settled: performance.now() - stopped };
}

async function timeScrubbing(page, when) {
  const { gaps, settled } = await page.evaluate(scrub, FRAMES);
  const mean = gaps.reduce((sum, gap) => sum + gap) / gaps.length;
  const frames = `a frame ${mean.toFixed(1)} ms, the 95th percentile ${quantile(gaps, 0.95).toFixed(1)} ms`;
  console.log(`    scrubbing ${when}: ${frames}; the last step's rows ${settled.toFixed(0)} ms later`);
  return mean;
}

const means = [];
for (const size of SIZES) {
  await withPage(`steps-${size}.duckdb`, "#/episode/last", async (page) => {
    const replayed = page.waitForResponse((reply) => reply.request().postData()?.includes("unstored"), { timeout: 0 });
    console.log(`  ${size} steps: drawn in ${(await shown(page, "canvas")).toFixed(0)} ms`);
    await timeScrubbing(page, "at once, while it is run again for its grant");
    await replayed;
    means.push(await timeScrubbing(page, "after that"));
  });
}
console.log(`  a frame of 100,000 steps to one of 100: ratio ${(means[1] / means[0]).toFixed(2)}`);
await browser.close();
