// The answer to a query, as a table or a chart.

import type { JSX } from "preact";
import type { Table } from "../answers";
import { ask, useAction } from "../ask";
import { clipped, count } from "../format";
import { Command } from "../parts/Command";
import { Pager } from "../parts/Controls";
import { download } from "../parts/download";
import { Empty, Failure } from "../parts/States";
import { adjust, whole } from "../route";
import { linkOf } from "./links";
import { ResultChart } from "./ResultChart";

const ROWS_A_PAGE = 100;
const CELL_CHARS = 2_000;

function Rows({ table, page }: { table: Table; page: number }): JSX.Element {
  const align = (index: number): string | undefined =>
    table.columns[index]?.kind === "Number" ? "n" : undefined;
  return (
    <>
      <div class="card scroll" tabIndex={0}>
        <table class="answer" aria-label="The answer">
          <thead>
            <tr>
              {table.columns.map((column, index) => (
                <th key={index} class={align(index)}>
                  {column.name}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {table.rows.slice(page * ROWS_A_PAGE, (page + 1) * ROWS_A_PAGE).map((row, place) => (
              <tr key={place}>
                {row.map((cell, index) => {
                  const link = linkOf(table, row, index);
                  return (
                    <td key={index} class={align(index)}>
                      {link ? (
                        <a class="id" href={link}>
                          {cell}
                        </a>
                      ) : cell === null ? (
                        <i class="muted">NULL</i>
                      ) : (
                        <div>{clipped(cell, CELL_CHARS)}</div>
                      )}
                    </td>
                  );
                })}
              </tr>
            ))}
          </tbody>
        </table>
        {table.rows.length === 0 && <Empty>The query gave no rows.</Empty>}
      </div>
      <Pager
        page={page}
        size={ROWS_A_PAGE}
        total={table.rows.length}
        onTurn={(to) => adjust({ page: to || null })}
      />
    </>
  );
}

export function Results({
  query,
  table,
  params,
}: {
  query: string;
  table: Table;
  params: URLSearchParams;
}): JSX.Element {
  const saving = useAction();
  const isChart = params.has("chart");
  const rows = count(table.rows.length, "row");
  return (
    <section class="spaced" aria-label="Results">
      <div class="toolbar">
        <span class="group">
          <button aria-pressed={!isChart} onClick={() => adjust({ chart: null })}>
            Table
          </button>
          <button aria-pressed={isChart} onClick={() => adjust({ chart: 1 })}>
            Chart
          </button>
        </span>
        <span class={table.is_cut ? "grows tinted warn" : "grows muted"} role="status">
          {table.is_cut ? `Only the first ${rows} are here. A download has them all.` : rows}
        </span>
        <button
          aria-disabled={saving.isBusy}
          onClick={() => saving.start(async () => download("answer.csv", await ask("csv", { query })))}
        >
          Download CSV
        </button>
      </div>
      {saving.error && <Failure error={saving.error} />}
      {isChart ? (
        <ResultChart table={table} params={params} />
      ) : (
        <Rows table={table} page={whole(params, "page") ?? 0} />
      )}
      <Command words={["sql", query, "--out", "answer.csv"]} />
    </section>
  );
}
