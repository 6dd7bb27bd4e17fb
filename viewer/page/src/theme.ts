// Light and dark. It follows the system until the user chooses.

import { createContext } from "preact";
import { useEffect, useState } from "preact/hooks";

export type ThemeName = "light" | "dark";

export const Theme = createContext<ThemeName>("light");
const SYSTEM = matchMedia("(prefers-color-scheme: dark)");

function wanted(): ThemeName {
  const chosen = localStorage.getItem("theme") ?? (SYSTEM.matches ? "dark" : "light");
  // Before anything is drawn, since charts read their colours from the page.
  return (document.documentElement.dataset.theme = chosen === "dark" ? "dark" : "light");
}

export function useTheme(): [ThemeName, (theme: ThemeName) => void] {
  const [theme, setTheme] = useState(wanted);
  useEffect(() => {
    SYSTEM.onchange = () => setTheme(wanted());
  }, []);
  const choose = (chosen: ThemeName): void => {
    localStorage.setItem("theme", chosen);
    setTheme(wanted());
  };
  return [theme, choose];
}

/** A colour of the style sheet's, for a canvas. */
export function ink(name: string, opacity = 1): string {
  const colour = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  return `color-mix(in srgb, ${colour} ${opacity * 100}%, transparent)`;
}
