// The files of a diff: folding, marks for those that were read, more context, and the choice of layout.
import { all, around, byId, on, one, recall, remember } from "./dom.js";
import { bind, moveFocus } from "./keys.js";
import { covered } from "./place.js";
import { afterChange, beforeChange, change, fetchHTML, load } from "./regions.js";
import { subject } from "./revision.js";
import { toast } from "./toast.js";

/** Has the versions of the files that were marked as read. A file that changes gets another version. */
const readVersions = () => recall(localStorage, `read ${subject}`, /** @type {string[]} */ ([]));

/** Has the files that the reader has opened or folded by hand. */
const chosenFolds = () => recall(sessionStorage, `folds ${subject}`, /** @type {Record<string, boolean>} */ ({}));

/** @param {HTMLElement} file */
const versionOf = (file) => `${file.id} ${file.dataset.version}`;

const isSplit = () => (new URL(location.href).searchParams.get("view") ?? localStorage.getItem("view")) === "split";

afterChange(() => {
  const [read, folds] = [new Set(readVersions()), chosenFolds()];
  const links = new Map(all(".tree a").map((link) => [link.getAttribute("href"), link]));
  for (const file of all(".file")) {
    const isRead = read.has(versionOf(file));
    const folded = folds[versionOf(file)] ?? (isRead || file.hasAttribute("data-folded"));
    file.classList.toggle("folded", folded);
    one(".fold", file)?.setAttribute("aria-expanded", String(!folded));
    links.get(`#${file.id}`)?.classList.toggle("read", isRead);
    const box = one("[data-read]", file);
    if (box instanceof HTMLInputElement) box.checked = isRead;
  }
  byId("files")?.classList.toggle("split", isSplit());
  byId("split")?.setAttribute("aria-pressed", String(isSplit()));
});

// Until its new lines have come, a file that has changed keeps its height, and so the reader's place in it.
beforeChange((fresh) => {
  for (const lines of all(".lines", fresh)) {
    const height = one(`#${around(".file", lines)?.id} .lines`)?.offsetHeight;
    if (height) lines.dataset.rows = String(height / 20);
  }
});

/** @type {(file: HTMLElement, folded: boolean) => void} */
export function setFolded(file, folded) {
  remember(sessionStorage, `folds ${subject}`, { ...chosenFolds(), [versionOf(file)]: folded });
  const wasScrolledPast = file.getBoundingClientRect().top < covered();
  change();
  if (wasScrolledPast && folded) file.scrollIntoView();
}

/** @param {HTMLElement | null} file */
function toggleRead(file) {
  if (!file) return;
  const others = readVersions().filter((version) => version !== versionOf(file));
  const isRead = others.length === readVersions().length;
  remember(localStorage, `read ${subject}`, isRead ? [...others, versionOf(file)] : others);
  if (file.contains(document.activeElement) && !one("header:focus-within", file))
    one("header", file)?.focus({ preventScroll: true });
  setFolded(file, isRead);
}

on("change", "[data-read]", (box) => toggleRead(around(".file", box)));
on("click", ".fold", (button) => {
  const file = around(".file", button);
  if (file) setFolded(file, !file.classList.contains("folded"));
});

on("click", "#split", () => {
  const address = new URL(location.href);
  const view = isSplit() ? "unified" : "split";
  address.searchParams.set("view", view);
  localStorage.setItem("view", view);
  history.replaceState(history.state, "", address);
  change();
});

on("click", "[data-expand]", async (button) => {
  const gap = around(".gap", button);
  const lines = await fetchHTML(button.dataset.expand ?? "");
  if (!gap?.isConnected || !lines) return;
  if (one("[data-failure]", lines)) return toast(one(".outcome", lines));
  const next = one("[data-expand]", lines) ?? one(".line", lines);
  change(() => gap.replaceWith(lines));
  next?.focus({ preventScroll: true });
});

/**
 * Loads and shows a file or a line, whose id is the file's with its side and number.
 * @param {string} id
 */
export async function reveal(id) {
  const [fileId, side, number] = id.split("-");
  const file = byId(fileId);
  if (!file?.matches(".file")) return;
  if (number && file.classList.contains("folded")) setFolded(file, false);
  file.scrollIntoView();
  const lines = one(".lines", file);
  if (number && lines) {
    await load(lines);
    const page = all("[data-src]", lines).findLast((later) => Number(later.dataset[side]) <= Number(number));
    if (page && !byId(id)) await load(page);
  }
  const target = (number && byId(id)) || one("header", file);
  if (target?.matches(".line")) target.scrollIntoView({ block: "center" });
  target?.focus({ preventScroll: true });
}

const focusedFile = () =>
  around(".file", document.activeElement) ??
  all(".file").find((file) => file.getBoundingClientRect().bottom > covered() + 40) ??
  null;

bind("]", () => moveFocus(".file > header", 1, "start"));
bind("[", () => moveFocus(".file > header", -1, "start"));
bind("}", () => moveFocus(".hunk", 1, "start"));
bind("{", () => moveFocus(".hunk", -1, "start"));
bind("v", () => toggleRead(focusedFile()));
bind("D", () => {
  const from = document.activeElement;
  const file = around(".may-drop .file", from);
  if (!from || !file) return;
  /** @param {HTMLElement} hunk */
  const isAbove = (hunk) =>
    hunk.contains(from) || hunk.compareDocumentPosition(from) & Node.DOCUMENT_POSITION_FOLLOWING;
  // With a page missing in between, the hunk above may not be this line's.
  const hunk = all(".hunk, [data-src]:has(> .loading)", file).findLast(isAbove);
  one(".dropping", hunk?.matches(".hunk:not(:has(.dropping))") || !hunk ? file : hunk)?.click();
});
