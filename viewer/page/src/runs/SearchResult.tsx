// What a search found, in its own words.

import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { Search, Told } from "../answers";
import { Scatter } from "../charts/Scatter";
import { ROUND_SECONDS } from "../episode/clock";
import { price, span, usdTick } from "../format";
import { Prose } from "../parts/Prose";

function Path({ path: { token, points } }: { path: Told["paths"][number] }): JSX.Element {
  const drawn = useMemo(
    () => points.map(([x, y]) => ({ x, y, ink: "main", line: token, label: `${price(y)} at ${span(x)}` })),
    [points],
  );
  const label = `${token}, on the mildest path that fails`;
  return (
    <figure>
      <figcaption>
        <b>{label}</b>
      </figcaption>
      <Scatter
        label={label}
        points={drawn}
        height={220}
        formatX={span}
        formatY={usdTick}
        stepsX={ROUND_SECONDS}
      />
    </figure>
  );
}

export function SearchResult({ search: { told } }: { search: Search }): JSX.Element | null {
  if (!told) return null;
  const [header, ...rows] = told.table;
  return (
    <section>
      <h2>What it found</h2>
      <div class="card padded spaced">
        {header && (
          <div class="scroll">
            <table class="as-printed" aria-label="The search's result">
              <thead>
                <tr>
                  {header.map((cell, index) => (
                    <th key={index}>{cell}</th>
                  ))}
                </tr>
              </thead>
              <tbody>
                {rows.map((row, place) => (
                  <tr key={place}>
                    {row.map((cell, index) => (
                      <td key={index}>
                        <Prose text={cell} />
                      </td>
                    ))}
                  </tr>
                ))}
              </tbody>
            </table>
          </div>
        )}
        {told.lines.map((line) => (
          <p key={line}>
            <Prose text={line} />
          </p>
        ))}
        {told.warnings.map((warning) => (
          <p key={warning} class="notice warn">
            <span>
              <Prose text={warning} />
            </span>
          </p>
        ))}
        {told.paths.map((path) => (
          <Path key={path.token} path={path} />
        ))}
      </div>
    </section>
  );
}
