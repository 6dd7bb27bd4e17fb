// A run's variants, side by side.

import type { JSX } from "preact";
import type { AgentFigures, Estimate, Variant } from "../answers";
import { briefTitle, percent, usd } from "../format";
import { Pager } from "../parts/Controls";
import { Badge, CaveatBadge, Tally } from "../parts/Status";
import { adjust, changed, whole } from "../route";

const VARIANTS_A_PAGE = 10;

export function verdictOf({ exit_code, properties, crashed, timeout }: Variant): string {
  if (exit_code === 0) return properties.length > 0 ? "passed" : "unjudged";
  const isBroken = crashed + timeout > 0 || properties.some(({ met, failed }) => !met && failed > 0);
  return isBroken ? "failed" : "incomplete";
}

interface EstimatedProps {
  of: Estimate | null;
  format: (value?: number) => string;
}

export function Estimated({ of, format }: EstimatedProps): JSX.Element {
  const [low, high] = of?.interval?.map((end) => format(end)) ?? [];
  return (
    <td class="n">
      {format(of?.value)}
      {low !== high && (
        <small>
          {low} to {high}
        </small>
      )}
    </td>
  );
}

const meanPnl = (agent: AgentFigures): number => agent.mean_pnl_usd?.value ?? -Infinity;

function Row({ variant, isShown }: { variant: Variant; isShown: boolean }): JSX.Element {
  const [worst] = variant.agents.toSorted((one, other) => meanPnl(one) - meanPnl(other));
  return (
    <tr class={isShown ? "chosen" : undefined}>
      <td>
        <Badge of={verdictOf(variant)} />
      </td>
      <td class="grows">
        <a href={changed({ variant: variant.inputs_id, page: null, agent: null })} aria-current={isShown}>
          {briefTitle(variant)}
        </a>{" "}
        {variant.caveat_kinds.map((kind) => (
          <CaveatBadge key={kind} text={kind} />
        ))}
      </td>
      <td>
        <Tally counts={variant} unchecked={variant.properties.length > 0 ? 0 : variant.passed} />
      </td>
      <Estimated of={variant.properties.length > 0 ? variant.pass_rate : null} format={percent} />
      <td class="unbroken">{worst?.agent}</td>
      <Estimated of={worst?.mean_pnl_usd ?? null} format={usd} />
      <td class="n">{percent(worst?.max_drawdown)}</td>
    </tr>
  );
}

interface Props {
  variants: Variant[];
  shown?: Variant;
  params: URLSearchParams;
}

export function Variants({ variants, shown, params }: Props): JSX.Element {
  const page = whole(params, "variants") ?? 0;
  // Where there are pages, what needs a look is on the first.
  const rank = (variant: Variant): number =>
    variant.exit_code !== 0 ? 0 : variant.caveat_kinds.length > 0 ? 1 : 2;
  const ordered =
    variants.length > VARIANTS_A_PAGE ? variants.toSorted((one, other) => rank(one) - rank(other)) : variants;
  return (
    <section>
      <h2>Variants</h2>
      <div class="card scroll">
        <table aria-label="Variants">
          <thead>
            <tr>
              <th>Verdict</th>
              <th>Variant</th>
              <th>Episodes</th>
              <th class="n">Pass rate</th>
              <th>Worst agent</th>
              <th class="n">Its mean PnL</th>
              <th class="n">Its worst drawdown</th>
            </tr>
          </thead>
          <tbody>
            {ordered.slice(page * VARIANTS_A_PAGE, (page + 1) * VARIANTS_A_PAGE).map((variant) => (
              <Row key={variant.inputs_id} variant={variant} isShown={variant === shown} />
            ))}
          </tbody>
        </table>
      </div>
      <Pager
        page={page}
        size={VARIANTS_A_PAGE}
        total={variants.length}
        onTurn={(to) => adjust({ variants: to || null })}
      />
    </section>
  );
}
