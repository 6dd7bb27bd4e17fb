// Numbers and times, in words.

import type { Health, Json } from "./answers";

type Maybe = number | null | undefined;

const UNKNOWN = "–";
const style = (options: Intl.NumberFormatOptions): Intl.NumberFormat =>
  new Intl.NumberFormat("en-US", options);
const [WHOLE, AMOUNT, LARGE] = [
  style({}),
  style({ maximumSignificantDigits: 7 }),
  style({ maximumFractionDigits: 2 }),
];
const CENTS = style({ style: "currency", currency: "USD", signDisplay: "negative" });
const SMALL = style({
  style: "currency",
  currency: "USD",
  minimumSignificantDigits: 5,
  maximumSignificantDigits: 5,
});
const TICK = style({ notation: "compact", maximumSignificantDigits: 7 });

export const grouped = (number: Maybe): string => (number == null ? UNKNOWN : WHOLE.format(number));
export const count = (number: number, thing: string): string =>
  `${grouped(number)} ${thing}${number === 1 ? "" : "s"}`;
export const usd = (dollars: Maybe): string => (dollars == null ? UNKNOWN : CENTS.format(dollars));
export const price = (dollars: Maybe): string =>
  dollars == null || dollars >= 10 ? usd(dollars) : SMALL.format(dollars);

export function amount(number: Maybe): string {
  if (number == null) return UNKNOWN;
  const size = Math.abs(number);
  if (size >= 1e15 || (size > 0 && size < 1e-6)) return number.toExponential(3);
  return (size >= 1e5 ? LARGE : AMOUNT).format(number);
}

export const tick = (number: number): string =>
  Math.abs(number) >= 1e6 && Math.abs(number) < 1e15 ? TICK.format(number) : amount(number);
export function usdTick(dollars: number): string {
  const size = Math.abs(dollars);
  return /^[1-9][\d,]*\.\d$/.test(tick(size)) ? usd(dollars) : `${dollars < 0 ? "-" : ""}$${tick(size)}`;
}
export const percentTick = (share: number): string => `${amount(share * 100)}%`;

/** Never 0% or 100% unless it is. */
export function percent(share: Maybe): string {
  if (share == null) return UNKNOWN;
  const shown = [1, 2, 3, 4, 5].map((decimals) => (share * 100).toFixed(decimals));
  const fitting = shown.find((text) => share === 0 || share === 1 || ![0, 100].includes(Number(text)));
  return `${fitting ?? shown[0]}%`;
}

/** Rounded down, as the binary prints it, so that no loan looks safer than it is. */
export function health(factor: Health | null | undefined): string {
  if (factor == null || factor === "inf") return UNKNOWN;
  return factor >= 1000 ? amount(factor) : (Math.floor(factor * 1e3) / 1e3).toFixed(3);
}

export function span(seconds: number): string {
  const units = [
    ["d", Math.floor(seconds / 86_400)],
    ["h", Math.floor(seconds / 3_600) % 24],
    ["m", Math.floor(seconds / 60) % 60],
    ["s", Math.round(seconds % 60)],
  ] as const;
  return units.map(([unit, many]) => (many > 0 ? `${many}${unit}` : "")).join("") || "0";
}

export const date = (seconds: number): string =>
  `${new Date(seconds * 1000).toISOString().slice(0, 19).replace("T", " ").replace(/:00$/, "")} UTC`;

export const plain = (value: Json | undefined): string =>
  typeof value === "string" ? value : (JSON.stringify(value) ?? "");

export const clipped = (text: string, length: number): string =>
  text.length > length ? `${text.slice(0, length)}…` : text;

/** Cuts the long fractions in a text short. It never rounds, which could take a number across its limit. */
export const briefly = (text: string | null): string => (text ?? "").replace(/(\d\.0*\d{5})\d{4,}\b/g, "$1…");

/** A variant's title has its settings, which may be a whole script. */
export const briefTitle = ({ title }: { title: string }): string =>
  clipped(title.replace(/\n.*/s, " …"), 120);
