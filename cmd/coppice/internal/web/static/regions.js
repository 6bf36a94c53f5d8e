// Fills the parts of the page that have an address of their own, and keeps them up to date.
//
//   data-src    the address of an element's content; for main, it is the page's own
//   data-on     the kinds of news after which it is fetched again
//   data-about  the tasks whose news counts; without it, any task's does
//   data-rows   it is fetched once, when it comes near the window, and until then is this many lines high
import { all, around, byId, on, one, parse } from "./dom.js";
import { morph, morphChildren } from "./morph.js";
import { keepingPlace } from "./place.js";
import { toast } from "./toast.js";

/** @type {(() => void)[]} */
const decorators = [];

/** @type {((fresh: HTMLElement) => void)[]} */
const inspectors = [];

/**
 * Has a function add the browser's own state to the page, now and after every change.
 * @param {() => void} decorate
 */
export function afterChange(decorate) {
  decorators.push(decorate);
  decorate();
}

/**
 * Lets a function see each new version of main before it is shown.
 * @param {(fresh: HTMLElement) => void} inspect
 */
export function beforeChange(inspect) {
  inspectors.push(inspect);
}

/**
 * Changes the page, and keeps the reader's place and focus.
 * @param {() => void} [edit]
 */
export function change(edit) {
  const link = document.activeElement?.matches("a[data-item]") && document.activeElement.textContent;
  keepingPlace(() => {
    edit?.();
    for (const decorate of decorators) decorate();
  });
  if (link && document.activeElement === document.body) {
    const moved = all("a[data-item]").find((item) => item.textContent === link);
    moved?.focus({ preventScroll: true });
  }
}

/**
 * Returns the HTML at an address, or null if the server has gone or does not know this browser.
 * @param {string} address
 * @param {RequestInit} [options]
 */
export async function fetchHTML(address, options) {
  try {
    const response = await fetch(address, options);
    return response.ok || response.status === 404 ? parse(await response.text()) : null;
  } catch {
    return null;
  }
}

/** @type {WeakMap<HTMLElement, {done: Promise<void>, again: boolean}>} */
const fetching = new WeakMap();

/** @type {WeakSet<HTMLElement>} */
const filled = new WeakSet();

/**
 * Fetches an element's content. One fetch runs at a time, and all that is asked for meanwhile makes one more.
 * @param {HTMLElement} element
 * @returns {Promise<void>}
 */
export function refresh(element) {
  const under = fetching.get(element);
  if (under) {
    under.again = true;
    return under.done;
  }
  const state = { done: Promise.resolve(), again: false };
  fetching.set(element, state);
  state.done = fill(element).finally(() => {
    fetching.delete(element);
    if (state.again) refresh(element);
  });
  return state.done;
}

/** @param {HTMLElement} element */
async function fill(element) {
  const html = await fetchHTML(element.dataset.src ?? location.href);
  const fresh = html && one("main", html);
  if (!html || (!element.dataset.src && !fresh)) return;
  if (fresh && fresh.hasAttribute("data-failure") !== element.hasAttribute("data-failure")) {
    // A passing failure must not take away what is being read, and a view needs its scripts started on it.
    return element.hasAttribute("data-failure") ? location.reload() : toast(one(".outcome", fresh));
  }
  filled.add(element);
  change(() => {
    if (fresh) {
      for (const inspect of inspectors) inspect(fresh);
      morph(element, fresh);
    } else {
      element.style.minHeight = "";
      morphChildren(element, html);
    }
  });
}

/**
 * Fills an element that has an address, unless that has been done.
 * @param {HTMLElement} element
 */
export async function load(element) {
  if (element.dataset.src && !filled.has(element)) await (fetching.get(element)?.done ?? refresh(element));
}

const nearWindow = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting && target instanceof HTMLElement) load(target);
      if (!target.isConnected) nearWindow.unobserve(target);
    }
  },
  { rootMargin: "600px" },
);

afterChange(() => {
  for (const element of all("[data-src]").filter((element) => !filled.has(element))) {
    const { rows } = element.dataset;
    if (!rows) {
      load(element);
      continue;
    }
    const longest = 500_000; // browsers cannot lay out much more
    if (one(":scope > .loading", element)) element.style.minHeight = `${Math.min(Number(rows), longest) * 20}px`;
    nearWindow.observe(element);
  }
});

/**
 * Fetches again what some news concerns. A hidden tab waits until it is shown.
 * @param {import("./stream.js").News} news
 */
export function update(news) {
  if (document.hidden) return;
  for (const element of all("[data-on]")) {
    const about = around("[data-about]", element)?.dataset.about?.split(" ");
    const kinds = /** @type {("saved" | "stepped" | "wrote" | "busy")[]} */ (element.dataset.on?.split(" "));
    const changed = kinds.flatMap((kind) => news[kind] ?? []);
    if (news.all || changed.some((id) => !about || about.includes(id))) refresh(element);
  }
  if (!news.all) return;
  for (const element of all("[data-rows]").filter((element) => !filled.has(element))) {
    nearWindow.unobserve(element); // its fetch may have failed
    nearWindow.observe(element);
  }
}

/** Fetches the page's main part again. */
export function refreshMain() {
  const main = byId("main");
  return main ? refresh(main) : Promise.resolve();
}

on("click", "[data-retry]", (button) => refresh(around("[data-src]", button) ?? button));
// The user may have edited or committed in another window.
addEventListener("focus", () => update({ all: true }));
document.addEventListener("visibilitychange", () => update({ all: true }));
