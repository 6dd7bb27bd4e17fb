// Empty, loading and failed.

import type { ComponentChildren, JSX } from "preact";
import type { Asked } from "../ask";

export function Empty({ children }: { children: ComponentChildren }): JSX.Element {
  return <div class="empty">{children}</div>;
}

export function Loading({ what }: { what: string }): JSX.Element {
  return (
    <p class="loading" role="status">
      {what}…
    </p>
  );
}

export function Failure({ error, retry }: { error: string; retry?: () => void }): JSX.Element {
  return (
    <div class="notice bad" role="alert">
      <pre>{error}</pre>
      {retry && <button onClick={retry}>Try again</button>}
    </div>
  );
}

interface Props<Value> {
  asked: Asked<Value>;
  what: string;
  children: (value: Value) => ComponentChildren;
}

export function Loaded<Value>({ asked, what, children }: Props<Value>): JSX.Element {
  if (asked.error !== undefined) return <Failure error={asked.error} retry={asked.retry} />;
  return asked.value === undefined ? <Loading what={what} /> : <>{children(asked.value)}</>;
}
