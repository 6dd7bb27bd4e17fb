// An editor for queries, with the schema and the cookbook beside it.

import { PostgreSQL, sql } from "@codemirror/lang-sql";
import type { JSX } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import type { SqlHelp } from "../answers";
import { useAnswer } from "../ask";
import { Editor } from "../parts/Editor";
import { Empty, Loaded } from "../parts/States";
import { go, sqlLink, useTitle } from "../route";
import { Results } from "./Results";

function tablesOf({ columns }: SqlHelp): Map<string, SqlHelp["columns"]> {
  const tables = new Map<string, SqlHelp["columns"]>();
  for (const column of columns) tables.set(column[0], [...(tables.get(column[0]) ?? []), column]);
  return tables;
}

function Help({ help }: { help: SqlHelp }): JSX.Element {
  return (
    <>
      <h3>Questions</h3>
      <ul class="plain questions">
        {help.questions.map(({ question, query }) => (
          <li key={question}>
            <a href={sqlLink(query)}>{question}</a>
          </li>
        ))}
      </ul>
      <h3>Tables</h3>
      <div>
        {[...tablesOf(help)].map(([table, columns]) => (
          <details key={table} class="schema">
            <summary>
              <code>{table}</code>
            </summary>
            <p>
              <small>{columns[0]?.[1]}</small> <a href={sqlLink(`FROM ${table} LIMIT 100`)}>See rows</a>
            </p>
            {columns.map(([, , name, type, comment]) => (
              <p key={name}>
                <code>{name}</code> <small>{`${type.toLowerCase()}${comment ? `. ${comment}` : ""}`}</small>
              </p>
            ))}
          </details>
        ))}
      </div>
    </>
  );
}

export function SqlView({ params }: { params: URLSearchParams }): JSX.Element {
  const query = params.get("q") ?? "";
  const [draft, setDraft] = useState(query);
  const help = useAnswer("schema", {});
  const result = useAnswer("sql", query.trim() ? { query } : null);
  useEffect(() => setDraft(query), [query]);
  useTitle("SQL");
  const language = useMemo(() => {
    const tables = help.value ? [...tablesOf(help.value)] : [];
    const schema = Object.fromEntries(
      tables.map(([table, columns]) => [table, columns.map((column) => column[2])]),
    );
    // Any column is offered anywhere, since its table is often named after it.
    const columns = [...new Set(Object.values(schema).flat())];
    return sql({
      dialect: PostgreSQL,
      schema: { ...schema, any: columns },
      defaultTable: "any",
      upperCaseKeywords: true,
    });
  }, [help.value]);
  const run = (text: string): void => (text === query ? result.retry() : go(sqlLink(text)));
  return (
    <div class="sql">
      <div class="spaced">
        <h1>SQL</h1>
        <Editor label="Query" text={draft} language={language} onEdit={setDraft} onSubmit={run} />
        <div class="toolbar">
          <button class="primary" onClick={() => run(draft)}>
            Run the query
          </button>
          <small>
            <kbd>Ctrl</kbd> <kbd>Enter</kbd> · One SELECT in DuckDB's SQL, for up to 10 seconds. It can change
            nothing, and read no file.
          </small>
        </div>
        {query.trim() ? (
          <Loaded asked={result} what="Running the query">
            {(table) => <Results query={query} table={table} params={params} />}
          </Loaded>
        ) : (
          <Empty>Write a query, or pick a question.</Empty>
        )}
      </div>
      <aside class="card padded spaced" aria-label="Questions and tables">
        <Loaded asked={help} what="Reading the schema">
          {(found) => <Help help={found} />}
        </Loaded>
      </aside>
    </div>
  );
}
