// Keeps the reader's place while the page changes, and across a reload or Back.
import { around, byId, isShown, one } from "./dom.js";

/** @typedef {{ids: string[], top: number} | "end"} Place The ids lead from the page's main part down to one element. */

history.scrollRestoration = "manual";

/** Returns how much of the window's top the sticky bar covers. */
export function covered() {
  const bar = one(".sticky");
  return bar && getComputedStyle(bar).position === "sticky" ? bar.offsetHeight : 0;
}

/**
 * Yields the innermost elements with an id that are in the window, from the top down.
 * @param {Element} within
 * @returns {Generator<Element>}
 */
function* inWindow(within) {
  for (const child of within.children) {
    const { top, bottom, height } = child.getBoundingClientRect();
    if (top > innerHeight && !child.matches(".line")) return;
    if (height === 0 || bottom < 0 || top > innerHeight || child.matches(".sticky, .pinned, aside, dialog")) continue;
    if (child.querySelector("[id]") && !child.matches(".line")) yield* inWindow(child);
    else if (child.hasAttribute("id")) yield child;
  }
}

/** Returns the elements to hold still, best first: those that begin in the window, and then what they are in. */
function anchors() {
  const edge = covered();
  const seen = Array.from(inWindow(byId("main") ?? document.body));
  const best = seen.filter((element) => element.getBoundingClientRect().top >= edge);
  return [...best, ...outwardsFrom(seen[0])];
}

/**
 * Returns an element, and then each one with an id that it is in.
 * @type {(inner: Element | null | undefined) => Element[]}
 */
const outwardsFrom = (inner) => (inner ? [inner, ...outwardsFrom(around("[id]", inner.parentElement))] : []);

/** Returns where the transcript ends in the window, on a page that follows one. */
const transcriptEnd = () => one("[data-follows] #conversation")?.getBoundingClientRect().bottom;

/** Reports whether the reader can see the end of the transcript. */
function isFollowing() {
  const end = transcriptEnd();
  return end !== undefined && end > 0 && end <= innerHeight + 40;
}

function goToEnd() {
  scrollBy(0, Math.max(0, (transcriptEnd() ?? 0) - innerHeight));
}

/** The part of a pixel that the last scroll could not do. Left out, such parts would add up to a creep. */
let owed = 0;

/** @param {number} pixels */
function scrollExactly(pixels) {
  const wanted = scrollY + pixels + owed;
  scrollTo(scrollX, Math.round(wanted));
  owed = Math.abs(wanted - scrollY) < 1 ? wanted - scrollY : 0;
}

/**
 * Makes a change, and scrolls so that what was in the window stays where it was.
 * @param {() => void} change
 */
export function keepingPlace(change) {
  const following = isFollowing();
  const before =
    scrollY === 0 ? [] : anchors().map((element) => ({ element, top: element.getBoundingClientRect().top }));
  change();
  const held = before.find(({ element }) => element.isConnected && isShown(element));
  const shift = held ? held.element.getBoundingClientRect().top - held.top : 0;
  if (shift !== 0) scrollExactly(shift);
  if (following) goToEnd();
}

/** Notes the place in the browser's history. */
export function savePlace() {
  const [anchor] = scrollY === 0 ? [] : anchors();
  const ids = outwardsFrom(anchor).map((element) => element.getAttribute("id") ?? "");
  /** @type {Place} */
  const place = isFollowing() ? "end" : { ids: ids.reverse(), top: anchor?.getBoundingClientRect().top ?? 0 };
  history.replaceState({ place }, "");
}

/**
 * Goes back to a place, as near as the page still allows.
 * @param {Place} place
 * @param {(element: HTMLElement) => Promise<void>} load fills an element whose content has an address
 */
export async function restorePlace(place, load) {
  if (place === "end") return goToEnd();
  scrollTo(0, 0);
  for (const id of place.ids) {
    const element = byId(id);
    if (!element || !isShown(element)) continue;
    const top = id === place.ids.at(-1) ? place.top : covered();
    scrollBy(0, element.getBoundingClientRect().top - top);
    await load(element);
  }
}
