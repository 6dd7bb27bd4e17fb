// An editor for SQL and scripts. Tab leaves it, as it does any field.

import { autocompletion } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { bracketMatching, syntaxHighlighting } from "@codemirror/language";
import { Compartment } from "@codemirror/state";
import type { Extension } from "@codemirror/state";
import { EditorView, highlightSpecialChars, keymap, lineNumbers } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";
import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

interface Props {
  label: string;
  text: string;
  language?: Extension;
  onEdit: (text: string) => void;
  /** At Ctrl-Enter. */
  onSubmit: (text: string) => void;
}

const LANGUAGE = new Compartment();

export function Editor(props: Props): JSX.Element {
  const [holder, view, latest] = [useRef<HTMLDivElement>(null), useRef<EditorView>(null), useRef(props)];
  latest.current = props;

  useLayoutEffect(() => {
    const submit = ({ state }: EditorView): boolean => {
      latest.current.onSubmit(state.doc.toString());
      return true;
    };
    const extensions = [
      keymap.of([{ key: "Mod-Enter", run: submit }, ...defaultKeymap, ...historyKeymap]),
      [
        lineNumbers(),
        history(),
        bracketMatching(),
        highlightSpecialChars(),
        autocompletion({ icons: false }),
      ],
      syntaxHighlighting(classHighlighter),
      LANGUAGE.of([]),
      EditorView.lineWrapping,
      EditorView.contentAttributes.of({ "aria-label": props.label }),
      EditorView.updateListener.of((update) => {
        if (update.docChanged) latest.current.onEdit(update.state.doc.toString());
      }),
    ];
    view.current = new EditorView({ doc: props.text, extensions, parent: holder.current ?? undefined });
    return () => view.current?.destroy();
  }, []);

  useLayoutEffect(() => {
    view.current?.dispatch({ effects: LANGUAGE.reconfigure(props.language ?? []) });
  }, [props.language]);

  useLayoutEffect(() => {
    const shown = view.current?.state.doc.toString() ?? "";
    if (shown !== props.text)
      view.current?.dispatch({ changes: { from: 0, to: shown.length, insert: props.text } });
  }, [props.text]);

  return <div class="editor" ref={holder} />;
}
