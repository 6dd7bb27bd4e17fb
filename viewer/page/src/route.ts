// The address. All that says what is on the screen is in its fragment, as `#/run/ID?status=failed`.

import { useEffect, useState } from "preact/hooks";

export type Changes = Record<string, string | number | null | undefined>;

export interface Route {
  view: string;
  id: string;
  params: URLSearchParams;
}

function current(): Route {
  const [path = "", ...query] = location.hash.replace(/^#\/?/, "").split("?");
  const [view = "", id = ""] = path.split("/");
  return { view, id, params: new URLSearchParams(query.join("?")) };
}

function address(path: string, changes: Changes, params = new URLSearchParams()): string {
  for (const [key, value] of Object.entries(changes)) {
    if (value === null || value === undefined || value === "") params.delete(key);
    else params.set(key, String(value));
  }
  return params.size > 0 ? `#/${path}?${params}` : `#/${path}`;
}

export const runLink = (id: string, params: Changes = {}): string => address(`run/${id}`, params);
export const episodeLink = (id: string, params: Changes = {}): string => address(`episode/${id}`, params);
export const sqlLink = (query: string): string => address("sql", { q: query });

/** This view, with some parameters changed. */
export function changed(changes: Changes): string {
  const { view, id, params } = current();
  return address(id ? `${view}/${id}` : view, changes, params);
}

export function go(link: string): void {
  location.hash = link;
}

/** Changes the view, but adds nothing for the back button. */
export function adjust(changes: Changes): void {
  location.replace(changed(changes));
}

/** Notes in the address what is on the screen already. */
export function remember(changes: Changes): void {
  history.replaceState(null, "", changed(changes));
}

export function whole(params: URLSearchParams, key: string): number | undefined {
  const text = params.get(key) ?? "";
  return /^\d{1,9}$/.test(text) ? Number(text) : undefined;
}

export function useRoute(): Route {
  const [route, setRoute] = useState(current);
  useEffect(() => {
    const follow = (): void => setRoute(current());
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return route;
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Gauntlet`;
  }, [title]);
}
