// Choosing and paging.

import type { JSX } from "preact";
import { grouped } from "../format";

interface ChoiceProps {
  label: string;
  value: string;
  options: (readonly [value: string, text: string])[];
  onChoose: (value: string) => void;
}

export function Choice({ label, value, options, onChoose }: ChoiceProps): JSX.Element {
  return (
    <label class="choice">
      <span>{label}</span>
      <select aria-label={label} value={value} onChange={(event) => onChoose(event.currentTarget.value)}>
        {options.map(([own, text]) => (
          <option key={own} value={own}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}

interface PagerProps {
  page: number;
  size: number;
  total: number;
  onTurn: (page: number) => void;
}

export function Pager({ page, size, total, onTurn }: PagerProps): JSX.Element | null {
  if (page === 0 && total <= size) return null;
  const end = Math.min(total, (page + 1) * size);
  return (
    <div class="pager">
      <span class="muted">
        {total > 0 && `${grouped(page * size + 1)}–${grouped(end)} of ${grouped(total)}`}
      </span>
      <button disabled={page === 0} onClick={() => onTurn(total > 0 ? page - 1 : 0)}>
        Previous
      </button>
      <button disabled={end >= total} onClick={() => onTurn(page + 1)}>
        Next
      </button>
    </div>
  );
}
