// The frame around each view.

import { render } from "preact";
import type { JSX } from "preact";
import { useEffect, useErrorBoundary, useState } from "preact/hooks";
import "uplot/dist/uPlot.min.css";
import type { Answers } from "./answers";
import { ask, Grimoire, messageOf } from "./ask";
import { EpisodeView } from "./episode/EpisodeView";
import { Empty, Failure } from "./parts/States";
import { useRoute } from "./route";
import type { Route } from "./route";
import { RunsView } from "./runs/RunsView";
import { RunView } from "./runs/RunView";
import { SqlView } from "./sql/SqlView";
import "./styles/base.css";
import "./styles/episode.css";
import "./styles/sql.css";
import { showUnsafeCharactersAsEscapes } from "./text";
import { Theme, useTheme } from "./theme";

const PULSE_MS = 700;

function usePulse(): [Answers["pulse"] | undefined, string | undefined] {
  const [grimoire, setGrimoire] = useState<Answers["pulse"]>();
  const [error, setError] = useState<string>();
  useEffect(() => {
    const feel = async (): Promise<void> => {
      try {
        const now = await ask("pulse");
        setGrimoire((was) => (was?.pulse === now.pulse ? was : now));
        setError(undefined);
      } catch (failure) {
        setError(messageOf(failure));
      }
      setTimeout(feel, PULSE_MS);
    };
    void feel();
  }, []);
  return [grimoire, error];
}

function View({ route: { view, id, params } }: { route: Route }): JSX.Element {
  const [error] = useErrorBoundary();
  useEffect(() => scrollTo(0, 0), []);
  if (error) return <Failure error={`This view could not be drawn: ${messageOf(error)}`} />;
  if (view === "") return <RunsView params={params} />;
  if (view === "run") return <RunView id={id} params={params} />;
  if (view === "episode") return <EpisodeView id={id} params={params} />;
  if (view === "sql") return <SqlView params={params} />;
  return (
    <Empty>
      There is no such view. <a href="#/">See the runs</a>.
    </Empty>
  );
}

function App(): JSX.Element {
  const route = useRoute();
  const [theme, choose] = useTheme();
  const [grimoire, error] = usePulse();
  const other = theme === "dark" ? "light" : "dark";
  return (
    <Theme.Provider value={theme}>
      <header class="top">
        <a class="brand" href="#/">
          Gauntlet
        </a>
        <nav aria-label="Views">
          <a href="#/" aria-current={route.view === "sql" ? undefined : "page"}>
            Runs
          </a>
          <a href="#/sql" aria-current={route.view === "sql" ? "page" : undefined}>
            SQL
          </a>
        </nav>
        <code class="muted db">{grimoire?.db}</code>
        <button class="quiet" onClick={() => choose(other)}>
          {other === "dark" ? "Dark" : "Light"} theme
        </button>
      </header>
      <main>
        {error && <Failure error={error} />}
        {grimoire && (
          <Grimoire.Provider value={grimoire}>
            <View key={`${route.view}/${route.id}`} route={route} />
          </Grimoire.Provider>
        )}
      </main>
    </Theme.Provider>
  );
}

showUnsafeCharactersAsEscapes();
render(<App />, document.body);
