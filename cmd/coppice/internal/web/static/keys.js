// Keyboard shortcuts. A key presses the element that has it as data-key, unless a module has bound it.
import { all, around, isShown, one } from "./dom.js";
import { covered } from "./place.js";

/** @type {Map<string, () => unknown>} */
const bound = new Map([
  ["j", () => moveFocus("[data-item], .line", 1)],
  ["k", () => moveFocus("[data-item], .line", -1)],
]);

/** @type {(key: string, action: () => unknown) => void} */
export const bind = (key, action) => void bound.set(key, action);

/**
 * Moves the focus to the next or previous element of a kind, from the focus if that is in the window.
 * @param {string} selector
 * @param {1 | -1} direction
 * @param {ScrollLogicalPosition} [block] where in the window to put it
 */
export function moveFocus(selector, direction, block = "nearest") {
  const from = document.activeElement ?? document.body;
  const { top, bottom } = from.getBoundingClientRect();
  const hasPlace = !from.matches("body, main") && bottom > 0 && top < innerHeight;
  const wanted = direction > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const edge = covered();
  /** @param {HTMLElement} item */
  const isBeyond = (item) =>
    hasPlace ? from.compareDocumentPosition(item) & wanted : item.getBoundingClientRect().top >= edge === direction > 0;
  const items = direction > 0 ? all(selector) : all(selector).reverse();
  const next = items.find((item) => isBeyond(item) && isShown(item));
  next?.focus({ preventScroll: true });
  (block === "start" ? (around(".file:has(> header:focus)", next ?? null) ?? next) : next)?.scrollIntoView({ block });
  return next;
}

/** The field that was last typed in, and when. If an update takes it away, the rest of the sentence is no shortcuts. */
let typing = { field: document.body, time: 0 };

document.addEventListener("keydown", (event) => {
  const { target, key, timeStamp } = event;
  if (!typing.field.isConnected && target === document.body && timeStamp - typing.time < 2000) {
    typing.time = timeStamp;
    return event.preventDefault();
  }
  if (target instanceof HTMLElement && target.matches("textarea, select, input:not([type=checkbox])")) {
    const form = target.closest("form");
    typing = { field: key === "Enter" ? document.body : target, time: timeStamp };
    if (key === "Enter" && (event.ctrlKey || event.metaKey)) form?.requestSubmit(one("button:not([type])", form));
    if (key === "Escape" && !around("dialog", target)) target.blur();
    return;
  }
  // AltGr, which some keyboards need for brackets, comes as Ctrl with Alt.
  if (event.metaKey || (event.ctrlKey && !event.altKey) || one("dialog[open]")) return;
  const element = all("[data-key]").find((candidate) => candidate.dataset.key === key && isShown(candidate));
  const action = bound.get(key);
  if (!element && !action) return;
  event.preventDefault();
  if (action) action();
  else if (element?.matches("input, textarea")) element.focus();
  else element?.click();
});
