import { useSyncExternalStore } from "react";

/** State that outlives a view. It is in memory only, as everything in this page is. */
export class Store<T extends object> {
  private listeners = new Set<() => void>();

  constructor(public state: T) {}

  set(change: Partial<T>): void {
    this.state = { ...this.state, ...change };
    this.listeners.forEach((listener) => listener());
  }

  subscribe = (listener: () => void): (() => void) => {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  };
}

/** `pick` must give the same value for the same state. */
export function useStore<T extends object, V>(store: Store<T>, pick: (state: T) => V): V {
  return useSyncExternalStore(store.subscribe, () => pick(store.state));
}

export function useWhole<T extends object>(store: Store<T>): T {
  return useStore(store, (state) => state);
}
