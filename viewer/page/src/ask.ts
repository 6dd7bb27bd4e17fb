// Asking the binary, once or whenever the grimoire changes.

import { createContext } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import type { Answers } from "./answers";

/** A question that is asked again first waits this many times as long as it took, to leave a run its cores. */
const REST = 3;

export const Grimoire = createContext<Answers["pulse"]>({ db: "", pulse: "" });

export async function ask<Name extends keyof Answers>(
  name: Name,
  about: object = {},
): Promise<Answers[Name]> {
  const body = JSON.stringify({ ask: name, ...about });
  const response = await fetch(`${location.pathname}/ask`, { method: "POST", body }).catch(() => {
    throw new Error("`gauntlet view` does not answer. If it was stopped, start it again.");
  });
  if (!response.ok) throw new Error(await response.text());
  const reply = (await response.json()) as { answer: Answers[Name] } | { error: string };
  if ("error" in reply) throw new Error(reply.error);
  return reply.answer;
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

export interface Asked<Value> {
  value?: Value;
  error?: string;
  /** Whether `value` is the answer to an earlier question. */
  isStale?: boolean;
  retry: () => void;
}

interface Options {
  /** Ask again whenever the grimoire changes. */
  isLive?: boolean;
  /** Go on giving the last answer while another question is out. */
  keepsLast?: boolean;
}

/** With `about` null, it asks nothing. */
export function useAnswer<Name extends keyof Answers>(
  name: Name,
  about: object | null,
  { isLive, keepsLast }: Options = {},
): Asked<Answers[Name]> {
  const { pulse } = useContext(Grimoire);
  const question = JSON.stringify(about);
  const [tries, setTries] = useState(0);
  const [got, setGot] = useState<{
    question: string;
    value?: Answers[Name];
    error?: string;
    pulse: string;
    took: number;
  }>();
  const isCurrent = got?.question === question;
  const latestPulse = useRef(pulse);
  latestPulse.current = pulse;

  useEffect(() => {
    if (about === null) return;
    let isWanted = true;
    const [began, askedAt] = [performance.now(), latestPulse.current];
    const keep = (outcome: { value: Answers[Name] } | { error: string }): void => {
      if (isWanted) setGot({ question, pulse: askedAt, took: performance.now() - began, ...outcome });
    };
    ask(name, about).then(
      (value) => keep({ value }),
      (error: unknown) => keep({ error: messageOf(error) }),
    );
    return () => {
      isWanted = false;
    };
  }, [name, question, tries]);

  const isOutdated = isCurrent && isLive === true && got.pulse !== pulse;
  useEffect(() => {
    if (!isOutdated) return;
    const timer = setTimeout(() => setTries((before) => before + 1), REST * got.took);
    return () => clearTimeout(timer);
  }, [isOutdated, got]);

  const retry = (): void => {
    setGot(undefined);
    setTries(tries + 1);
  };
  if (isCurrent) return { value: got.value, error: got.error, retry };
  return keepsLast && about !== null ? { value: got?.value, isStale: true, retry } : { retry };
}

export interface Action {
  isBusy: boolean;
  error?: string;
  start: (work: () => Promise<void>) => void;
}

/** Something that a click starts. */
export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, "start">>({ isBusy: false });
  const start = (work: () => Promise<void>): void => {
    if (state.isBusy) return;
    setState({ isBusy: true });
    work().then(
      () => setState({ isBusy: false }),
      (error: unknown) => setState({ isBusy: false, error: messageOf(error) }),
    );
  };
  return { ...state, start };
}
