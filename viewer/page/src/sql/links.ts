// Where the cells of an answer lead.

import type { Table } from "../answers";
import { episodeLink, runLink } from "../route";

const EPISODE_ID = /^[0-9a-f]{16}$/;
const RUN_ID = /^\d{8}-\d{6}-\d{6}$/;

type Row = Table["rows"][number];

/** An episode opens at the row's `step`, if it has one. */
export function linkOf({ columns }: Table, row: Row, index: number): string | undefined {
  const text = columns[index]?.kind === "Text" ? (row[index] ?? "") : "";
  if (RUN_ID.test(text)) return runLink(text);
  const step = row[columns.findIndex((column) => ["step", "first_step"].includes(column.name))];
  return EPISODE_ID.test(text) ? episodeLink(text, { step: step === "-1" ? 0 : step }) : undefined;
}

export const firstLink = (table: Table, row: Row): string | undefined =>
  row.map((_, index) => linkOf(table, row, index)).find((link) => link?.startsWith("#/episode"));
