// Functions for the expressions that package browser evaluates in a page.

const isReady = () => document.documentElement.hasAttribute("data-ready");

/**
 * Returns the elements that are shown and have some text.
 * @type {(selector: string, text?: string) => HTMLElement[]}
 */
const shown = (selector, text = "") =>
  Array.from(document.querySelectorAll(selector)).flatMap((element) =>
    element instanceof HTMLElement && element.checkVisibility() && element.textContent?.includes(text) ? [element] : [],
  );

/**
 * Reports whether something becomes true within a second.
 * @param {() => unknown} holds
 */
async function soon(holds) {
  for (const end = Date.now() + 1000; Date.now() < end; await new Promise((go) => setTimeout(go, 20))) {
    if (holds()) return true;
  }
  return false;
}

/**
 * Returns the first such element if a mouse can reach it, after scrolling to it if need be.
 * @type {(selector: string, text?: string) => HTMLElement | undefined}
 */
function reachable(selector, text) {
  const [element] = shown(selector, text);
  const isOnTop = () => {
    const { x, y, width, height } = element.getClientRects()[0];
    return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  };
  if (element && !isOnTop()) element.scrollIntoView({ block: "center" });
  return element && isOnTop() && !element.matches(":disabled") ? element : undefined;
}

/** @type {(selector: string, text?: string) => boolean} */
function press(selector, text) {
  const element = reachable(selector, text);
  element?.focus({ preventScroll: true });
  element?.click();
  return element !== undefined;
}

/** @type {(selector: string, value: string) => boolean} */
function choose(selector, value) {
  const select = reachable(selector);
  if (!(select instanceof HTMLSelectElement) || !Array.from(select.options).some((option) => option.value === value))
    return false;
  select.value = value;
  for (const type of ["input", "change"]) select.dispatchEvent(new Event(type, { bubbles: true }));
  return true;
}

/**
 * Returns the top of the first such element in the window.
 * @type {(selector: string, text?: string) => number}
 */
const topOf = (selector, text) => Math.round(shown(selector, text)[0]?.getBoundingClientRect().top ?? Number.NaN);

/** Returns the controls that have no name for a screen reader. */
const unlabelled = () =>
  Array.from(document.querySelectorAll("button, a[href], input:not([type=hidden]), select, textarea, img"))
    .filter((control) => !control.matches("[aria-label], [alt], label *, #confirm-yes, :has(img[alt])"))
    .filter((control) => control.matches("input, select, textarea") || !control.textContent?.trim())
    .map((control) => control.outerHTML);

/** Returns the texts whose contrast with their background is below WCAG's 4.5 to 1. */
function faintTexts() {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  /** @param {string[]} layers colours, from the bottom up */
  const luminance = (layers) => {
    for (const colour of layers) Object.assign(canvas ?? {}, { fillStyle: colour }) && canvas?.fillRect(0, 0, 1, 1);
    const [r, g, b] = Array.from(canvas?.getImageData(0, 0, 1, 1).data ?? [], (c) =>
      c <= 10 ? c / 3294.6 : ((c / 255 + 0.055) / 1.055) ** 2.4,
    );
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  /** @type {(element: Element | null) => string[]} */
  const behind = (element) =>
    element ? [...behind(element.parentElement), getComputedStyle(element).backgroundColor] : [];
  return shown("body *")
    .filter((element) => Array.from(element.childNodes).some((node) => node instanceof Text && node.data.trim()))
    .filter((element) => {
      const [back, front] = [luminance(behind(element)), luminance([getComputedStyle(element).color])];
      return Math.max(back / front, front / back) < 4.5;
    })
    .map((element) => element.outerHTML.slice(0, 120));
}
