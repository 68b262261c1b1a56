import { useEffect, useMemo, useState } from "react";
import { get, messageOf, post } from "../api/http";
import type { Config, Corpus, Models } from "../api/types";
import { Store, useWhole } from "./store";

export interface Loaded<T> {
  data?: T;
  error?: string;
  reload: () => Promise<void>;
}

/** A reply that can be fetched again. The old one shows until the new one has come. */
function resource<T>(fetcher: () => Promise<T>): Store<Loaded<T>> {
  let latest = 0;
  const store: Store<Loaded<T>> = new Store<Loaded<T>>({
    async reload() {
      const mine = ++latest;
      const change = await fetcher().then(
        (data) => ({ data, error: undefined }),
        (error: unknown) => ({ data: undefined, error: messageOf(error) }),
      );
      if (mine === latest) store.set(change);
    },
  });
  return store;
}

export const models = resource(() => get<Models>("/api/models"));
export const config = resource(() => get<Config>("/api/config"));
export const corpora = resource(() => get<{ corpora: Corpus[] }>("/api/corpora"));

export async function reloadSetup(): Promise<void> {
  await Promise.all([models, config, corpora].map((store) => store.state.reload()));
}

/** A GET, or a POST if there is a body. The reply is dropped with the component. */
export function useLoad<T>(path: string, body?: object): Loaded<T> {
  const text = body && JSON.stringify(body);
  const store = useMemo(
    () => resource(() => (text ? post<T>(path, JSON.parse(text) as object) : get<T>(path))),
    [path, text],
  );
  useEffect(() => void store.state.reload(), [store]);
  return useWhole(store);
}

/** Reloads now and then, while the page can be seen. */
export function usePolling(reload: () => Promise<void>, seconds: number, isWanted = true): void {
  useEffect(() => {
    if (!isWanted) return;
    let timer: number | undefined;
    let isStopped = false;
    const next = (): void => {
      if (isStopped) return;
      timer = window.setTimeout(
        () => (document.hidden ? next() : void reload().then(next)),
        seconds * 1000,
      );
    };
    next();
    return () => {
      isStopped = true;
      clearTimeout(timer);
    };
  }, [reload, seconds, isWanted]);
}

export interface Action {
  isBusy: boolean;
  error?: string;
  run: (work: () => Promise<unknown>) => void;
}

/** Something that the user asks for, one at a time. Work that was aborted has not failed. */
export function useAction(): Action {
  const [state, setState] = useState<{ isBusy: boolean; error?: string }>({ isBusy: false });
  return {
    ...state,
    run(work) {
      if (state.isBusy) return;
      setState({ isBusy: true });
      work().then(
        () => setState({ isBusy: false }),
        (error: unknown) =>
          setState({
            isBusy: false,
            error: error instanceof DOMException ? undefined : messageOf(error),
          }),
      );
    },
  };
}
