// Small typed helpers for the document and the browser's storage.

/** The path that every page is under. */
export const root = document.documentElement.dataset.root ?? "";

/** @type {(selector: string, within?: ParentNode) => HTMLElement[]} */
export const all = (selector, within = document) => Array.from(within.querySelectorAll(selector));

/** @type {(selector: string, within?: ParentNode) => HTMLElement | null} */
export const one = (selector, within = document) => within.querySelector(selector);

/** @type {(selector: string, from: Element | null) => HTMLElement | null} */
export const around = (selector, from) => from?.closest(selector) ?? null;

/** @type {(id: string) => HTMLElement | null} */
export const byId = (id) => document.getElementById(id);

/** @type {(element: Element) => boolean} */
export const isShown = (element) => element.getClientRects().length > 0;

/**
 * Handles an event of each element that matches, now or later.
 * @template {keyof DocumentEventMap} Type
 * @param {Type} type
 * @param {string} selector
 * @param {(element: HTMLElement, event: DocumentEventMap[Type]) => unknown} handle
 */
export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target instanceof Element && around(selector, event.target);
    if (element) handle(element, event);
  });
}

/**
 * Parses HTML that the server has made.
 * @param {string} html
 */
export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

/**
 * Returns what was stored under a key for this repository.
 * @template Value
 * @param {Storage} storage
 * @param {string} key
 * @param {Value} otherwise
 * @returns {Value}
 */
export function recall(storage, key, otherwise) {
  return JSON.parse(storage.getItem(`${root} ${key}`) ?? "null") ?? otherwise;
}

/**
 * Stores a value, or with null deletes it.
 * @type {(storage: Storage, key: string, value: unknown) => void}
 */
export function remember(storage, key, value) {
  try {
    if (value === null) storage.removeItem(`${root} ${key}`);
    else storage.setItem(`${root} ${key}`, JSON.stringify(value));
  } catch {
    // The storage is full. The page works on, and forgets this at a reload.
  }
}
