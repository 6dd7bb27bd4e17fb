// Opens a report in Chromium, in each theme, and prints what it finds as JSON. A third argument names screenshots.
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const [executablePath, file, shots] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath });
const found = { errors: [], requests: [], themes: [] };
for (const colorScheme of ["light", "dark"]) {
  const page = await browser.newPage({ colorScheme, viewport: { width: 1100, height: 1000 } });
  page.on("console", (message) => found.errors.push(message.text()));
  page.on("pageerror", (error) => found.errors.push(`${error}`));
  page.on("request", (request) => request.isNavigationRequest() || found.requests.push(request.url()));
  await page.goto(pathToFileURL(file).href);
  const look = () => ({
    drawn: [...document.querySelectorAll("figure")]
      .filter((figure) => figure.querySelector("svg").getBBox().width > 500)
      .map((figure) => figure.querySelector("figcaption").firstChild.textContent),
    ink: getComputedStyle(document.querySelector("polygon")).fill,
    injected: document.querySelectorAll("script, img").length,
    overflows: document.documentElement.scrollWidth > innerWidth,
    text: document.body.innerText,
  });
  found.themes.push(await page.evaluate(look));
  if (shots) await page.screenshot({ path: `${shots}-${colorScheme}.png`, fullPage: true });
}
await browser.close();
console.log(JSON.stringify(found));
