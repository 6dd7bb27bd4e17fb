// Prints each way of reading the time as `name seconds`, and fails if dates or timers are broken.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Worker } from "node:worker_threads";

const show = (name, ms) => console.log(name, Math.floor(ms / 1000));
class Later extends Date {}
const utc = new Intl.DateTimeFormat("en-US", {
  dateStyle: "medium",
  timeStyle: "medium",
  hourCycle: "h23",
  timeZone: "UTC",
});
const parts = utc.formatToParts().map((part) => part.value);

show("Date.now", Date.now());
show("new-Date", new Date());
show("Date", Date.parse(Date()));
show("subclass", new Later());
show("constructor", new new Date(0).constructor());
show("structuredClone", structuredClone(new Date()));
show("Intl.format", Date.parse(`${utc.format()} UTC`));
show("Intl.formatToParts", Date.parse(`${parts.join("")} UTC`));
if (globalThis.Temporal) {
  const { Now } = Temporal;
  show("Temporal.instant", Now.instant().epochMilliseconds);
  show("Temporal.zoned", Now.zonedDateTimeISO().epochMilliseconds);
  show("Temporal.plain", Now.plainDateTimeISO("UTC").toZonedDateTime("UTC").epochMilliseconds);
}
const worker = new Worker("require('node:worker_threads').parentPort.postMessage(Date.now())", { eval: true });
show("worker", (await once(worker, "message"))[0]);
show("child", Number(execFileSync(process.execPath, ["-p", "String(Date.now())"])));

assert(new Later() instanceof Later && new Later() instanceof Date && !(new Date() instanceof Later));
assert(structuredClone(new Date()) instanceof Date);
assert.equal(new Date().constructor, Date);
assert.deepEqual(new Date(5), structuredClone(new Date(5)));
assert(Number.isNaN(new Date(undefined).getTime()));
assert.equal(Date.parse(`${utc.format(0)} UTC`), 0);
const before = performance.now();
await sleep(20);
assert(performance.now() - before > 10);
