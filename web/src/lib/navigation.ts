import { Store } from "./store";

/** The address names the view and no more, so the browser's history learns nothing else. */
export const place = new Store<{ view: string; wanted: string | null }>({
  view: location.hash.slice(1),
  wanted: null,
});

/** `wanted` is the id of what that view should open. */
export function go(view: string, wanted: string | null = null): void {
  place.set({ view, wanted });
  location.hash = view;
}

addEventListener("hashchange", () => {
  const view = location.hash.slice(1);
  if (view !== place.state.view) place.set({ view, wanted: null });
});
