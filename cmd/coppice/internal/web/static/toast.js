// Shows how an action ended, in a corner of the window.
import { byId, on, one, parse, recall, remember } from "./dom.js";

/**
 * Shows an outcome that has anything to say. One with more than a title stays until it is closed.
 * @param {HTMLElement | null} outcome
 */
export function toast(outcome) {
  const toasts = byId("toasts");
  if (!outcome?.firstElementChild || toasts?.textContent?.includes(outcome.textContent ?? "")) return;
  if (one(":scope > :not(.title)", outcome)) outcome.append(parse(`<button type="button" data-remove>Close</button>`));
  else setTimeout(() => outcome.remove(), 6000);
  toasts?.append(outcome);
}

/** @param {string} sentence */
export function say(sentence) {
  const outcome = one("div", parse(`<div><p class="title"></p></div>`));
  outcome?.firstElementChild?.append(sentence);
  toast(outcome);
}

/** @param {HTMLElement} outcome */
export const toastOnNextPage = (outcome) => remember(sessionStorage, "outcome", outcome.outerHTML);

on("click", "[data-remove]", (button) => button.parentElement?.remove());
toast(one(".outcome", parse(recall(sessionStorage, "outcome", ""))));
remember(sessionStorage, "outcome", null);
