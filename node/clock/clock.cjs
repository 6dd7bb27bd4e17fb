// Makes Node's wall clock follow chain time. NODE_OPTIONS=--require loads it. Timers and performance.now stay real.
//
// GAUNTLET_CLOCK_FILE holds `<chain ms> <real ms>`. The time stands at the first until the real clock reaches the
// second, and runs from there.
"use strict";

const { readFileSync } = require("node:fs");

const INSTALLED = Symbol.for("gauntlet.clock");
const VIEM_CACHE = /[\\/]viem[\\/].*[\\/]withCache\.[jt]s$/;

function chainClock(file, realNow) {
  let chain, runsFrom, latest;

  // A file that is gone or garbled leaves the last setting in force.
  function read() {
    try {
      return /^\s*(\d+)\s+(\d+)\s*$/.exec(readFileSync(file, "utf8"));
    } catch {
      return null;
    }
  }

  return function now() {
    const setting = read();
    if (setting) {
      const next = Number(setting[1]);
      if (chain === undefined || next < chain) latest = next;
      chain = next;
      runsFrom = Number(setting[2]);
    }
    if (chain === undefined) return realNow();
    latest = Math.max(latest, chain + Math.max(0, realNow() - runsFrom));
    return latest;
  };
}

// The file of the code that is calling `callee`.
function callerOf(callee) {
  const { prepareStackTrace, stackTraceLimit } = Error;
  const trace = {};
  Reflect.set(Error, "prepareStackTrace", (_, sites) => sites);
  Reflect.set(Error, "stackTraceLimit", 1);
  try {
    Error.captureStackTrace(trace, callee);
    return trace.stack?.[0]?.getFileName?.() ?? "";
  } finally {
    Reflect.set(Error, "prepareStackTrace", prepareStackTrace);
    Reflect.set(Error, "stackTraceLimit", stackTraceLimit);
  }
}

function patchDate(now) {
  // viem keeps the block number until its clock has moved, so a loop on `getBlockNumber` would hang while time stands.
  // That cache alone ages by real time too.
  const nowFor = (callee) => now() + (VIEM_CACHE.test(callerOf(callee)) ? Math.floor(process.uptime() * 1000) : 0);
  const construct = (Real, args, target) => Reflect.construct(Real, args.length ? args : [nowFor(construct)], target);
  const dateNow = () => nowFor(dateNow);
  Date.now = dateNow;
  // The proxy shares the real prototype, so every date is still a real one.
  globalThis.Date = Date.prototype.constructor = new Proxy(Date, {
    apply: (Real) => new Real(now()).toString(),
    construct,
  });
}

function patchIntl(now) {
  const { prototype } = Intl.DateTimeFormat;
  const realFormat = Object.getOwnPropertyDescriptor(prototype, "format").get;
  const realParts = prototype.formatToParts;
  // `format` is a getter that gives the same bound function each time.
  const formats = new WeakMap();
  Object.defineProperty(prototype, "format", {
    get() {
      const format = realFormat.call(this);
      if (!formats.has(format)) formats.set(format, (date = now()) => format(date));
      return formats.get(format);
    },
  });
  prototype.formatToParts = function formatToParts(date = now()) {
    return realParts.call(this, date);
  };
}

function patchTemporal(now) {
  const { Instant, Now } = Temporal;
  const instant = () => Instant.fromEpochMilliseconds(now());
  const zoned = (zone = Intl.DateTimeFormat().resolvedOptions().timeZone) => instant().toZonedDateTimeISO(zone);
  Object.assign(Now, {
    instant,
    zonedDateTimeISO: zoned,
    plainDateTimeISO: (zone) => zoned(zone).toPlainDateTime(),
    plainDateISO: (zone) => zoned(zone).toPlainDate(),
    plainTimeISO: (zone) => zoned(zone).toPlainTime(),
  });
}

if (process.env.GAUNTLET_CLOCK_FILE && !globalThis[INSTALLED]) {
  Object.defineProperty(globalThis, INSTALLED, { value: true });
  const now = chainClock(process.env.GAUNTLET_CLOCK_FILE, Date.now);
  patchDate(now);
  if (globalThis.Intl) patchIntl(now);
  if (globalThis.Temporal) patchTemporal(now);
}
