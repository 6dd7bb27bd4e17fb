// The answer to a query as points, lines or bars, by the columns that are chosen.

import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { Table } from "../answers";
import { Scatter } from "../charts/Scatter";
import type { Point } from "../charts/Scatter";
import { ROUND_SECONDS } from "../episode/clock";
import { amount, clipped, count, date, tick } from "../format";
import { Choice } from "../parts/Controls";
import { Empty } from "../parts/States";
import { adjust, whole } from "../route";
import { firstLink } from "./links";

const [MOST_BARS, MOST_NAMED, INKS] = [60, 12, 6];
const TIME = /^\d{4}-\d\d-\d\d( \d\d:\d\d:[\d.]+(\+00)?)?$/;

type Row = Table["rows"][number];

interface Axes {
  table: Table;
  x: number;
  y: number;
  /** The column that tells series apart, or -1. */
  by: number;
}

function numberOf(cell: string | null | undefined): number {
  if (cell == null) return NaN;
  return TIME.test(cell)
    ? Date.parse(`${cell.replace("+00", "").replace(" ", "T")}${cell.includes(" ") ? "Z" : ""}`) / 1000
    : Number(cell);
}

const isTime = ({ rows }: Table, index: number): boolean =>
  TIME.test(rows.find((row) => row[index] !== null)?.[index] ?? "");

function LeftOut({ rows }: { rows: number }): JSX.Element | null {
  return rows > 0 ? (
    <small>Not drawn: {count(rows, "row")}, with no finite number or past the limit.</small>
  ) : null;
}

function Bars({ table, x, y, by }: Axes): JSX.Element {
  const rows = table.rows.filter((row) => Number.isFinite(numberOf(row[y]))).slice(0, MOST_BARS);
  const values = rows.map((row) => numberOf(row[y]));
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const share = (value: number): string => `${(100 * value) / (high - low || 1)}%`;
  return (
    <>
      <table class="tight bars" aria-label="Bars">
        <tbody>
          {rows.map((row, index) => {
            const [value, link] = [numberOf(row[y]), firstLink(table, row)];
            const name = clipped([row[x] ?? "NULL", ...(by < 0 ? [] : [row[by] ?? "NULL"])].join(", "), 60);
            const bar = (
              <i
                class={value < 0 ? "series-1" : "main"}
                style={{ marginLeft: share(Math.min(value, 0) - low), width: share(Math.abs(value)) }}
              />
            );
            return (
              <tr key={index}>
                <td class="unbroken">{link ? <a href={link}>{name}</a> : name}</td>
                <td class="grows">
                  {link ? (
                    <a href={link} tabIndex={-1} aria-hidden="true">
                      {bar}
                    </a>
                  ) : (
                    bar
                  )}
                </td>
                <td class="n">{amount(value)}</td>
              </tr>
            );
          })}
        </tbody>
      </table>
      <LeftOut rows={table.rows.length - rows.length} />
    </>
  );
}

function Points({ table, x, y, by, isJoined }: Axes & { isJoined: boolean }): JSX.Element {
  const [points, names] = useMemo(() => {
    const nameOf = (row: Row): string => (by < 0 ? "" : (row[by] ?? "NULL"));
    const series = [...new Set(table.rows.map(nameOf))];
    const places = new Map(series.map((name, index) => [name, index]));
    const point = (row: Row): Point => ({
      x: numberOf(row[x]),
      y: numberOf(row[y]),
      ink: `series-${(places.get(nameOf(row)) ?? 0) % INKS}`,
      label: clipped(`${nameOf(row)} ${row[x]}, ${amount(numberOf(row[y]))}`.trim(), 80),
      link: firstLink(table, row),
      line: isJoined ? nameOf(row) : undefined,
    });
    const finite = table.rows.map(point).filter((one) => Number.isFinite(one.x + one.y));
    return [finite.toSorted((one, other) => one.x - other.x), series] as const;
  }, [table, x, y, by, isJoined]);
  const label = `${table.columns[y]?.name} by ${table.columns[x]?.name}`;
  const inTime = isTime(table, x)
    ? { formatX: (time: number) => date(time).slice(5, 16), stepsX: ROUND_SECONDS }
    : { formatX: tick };
  return (
    <>
      {by >= 0 && names.length <= MOST_NAMED && (
        <small class="legend">
          {names.map((name, index) => (
            <span key={name}>
              <i class={`dot series-${index % INKS}`} /> {clipped(name, 40)}
            </span>
          ))}
        </small>
      )}
      {points.length > 0 && <Scatter label={label} points={points} height={380} formatY={tick} {...inTime} />}
      <LeftOut rows={table.rows.length - points.length} />
    </>
  );
}

export function ResultChart({ table, params }: { table: Table; params: URLSearchParams }): JSX.Element {
  const all = table.columns.map((_, index) => index);
  const numbers = all.filter((index) => table.columns[index]?.kind === "Number");
  const chosen = (key: string, among: number[]): number | undefined =>
    among.find((index) => index === whole(params, key));
  const y = chosen("y", numbers) ?? numbers.at(-1);
  if (y === undefined || table.rows.length === 0)
    return <Empty>A chart needs some rows, and a column of numbers.</Empty>;
  const along = all.find((index) => isTime(table, index) || table.columns[index]?.name === "step");
  const x =
    chosen("x", all) ??
    along ??
    (table.rows.length > MOST_BARS ? numbers.find((index) => index !== y) : undefined) ??
    0;
  const texts = all.filter((index) => index !== x && !numbers.includes(index) && !isTime(table, index));
  const by = params.get("by") === "none" ? -1 : (chosen("by", all) ?? texts[0] ?? -1);
  const isNumeric = numbers.includes(x) || isTime(table, x);
  const isJoined = (params.get("as") ?? (x === along ? "lines" : "points")) === "lines";
  const options = (among: number[]): [string, string][] =>
    among.map((index) => [String(index), table.columns[index]?.name ?? ""]);
  return (
    <div class="card padded spaced">
      <div class="toolbar">
        <Choice
          label="Draw"
          value={String(y)}
          options={options(numbers)}
          onChoose={(to) => adjust({ y: to })}
        />
        <Choice
          label="against"
          value={String(x)}
          options={options(all)}
          onChoose={(to) => adjust({ x: to })}
        />
        <Choice
          label="for each"
          value={by < 0 ? "none" : String(by)}
          options={[["none", "(nothing)"], ...options(all)]}
          onChoose={(to) => adjust({ by: to })}
        />
        {isNumeric && (
          <Choice
            label="as"
            value={isJoined ? "lines" : "points"}
            options={["points", "lines"].map((form) => [form, form])}
            onChoose={(to) => adjust({ as: to })}
          />
        )}
      </div>
      {isNumeric ? (
        <Points table={table} x={x} y={y} by={by} isJoined={isJoined} />
      ) : (
        <Bars table={table} x={x} y={y} by={by} />
      )}
    </div>
  );
}
