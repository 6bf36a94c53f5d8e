// Writes comments on a diff, and shows the drafts under their lines.
import { all, around, byId, on, one, recall, remember } from "./dom.js";
import { setFolded } from "./files.js";
import { bind, moveFocus } from "./keys.js";
import { afterChange, change } from "./regions.js";
import { shownGuard, subject } from "./revision.js";
import { say } from "./toast.js";

/**
 * @typedef {object} Target What a comment is being written on. With the line 0, it is the whole file.
 * @property {string} file the id of the file's element
 * @property {string} version the file's version, in which the numbers hold
 * @property {string} side
 * @property {number} line
 * @property {number} end
 * @property {string} [replaces] the id of the draft that it is an edit of
 */

const form = byId("comment");
const field = form && one("textarea", form);

/** @type {Target | null} */
let target = recall(sessionStorage, `comment ${subject}`, null);

/** @type {HTMLElement | null} The line that a range begins at, while it is being chosen. */
let rangeStart = null;

/** @type {(line: HTMLElement, side: string) => number} */
const numberOn = (line, side) => Number(one(`.number.${side}`, line)?.dataset.n);

/**
 * Returns the lines from one to another of the same file that can take a comment.
 * @type {(from: HTMLElement | null, to: HTMLElement | null) => HTMLElement[]}
 */
function linesBetween(from, to) {
  const file = around(".may-comment .file", from);
  const lines = file ? all(":not(.expanded) > .line", file) : [];
  const ends = [from, to].map((line) => (line ? lines.indexOf(line) : -1)).sort((a, b) => a - b);
  // The old side of a diff since some revision is not that of the pending work.
  return ends[0] < 0 ? [] : lines.slice(ends[0], ends[1] + 1).filter((line) => !line.matches(".since .removed"));
}

/** @param {HTMLElement[]} lines */
function select(lines) {
  for (const line of all(".selected")) line.classList.remove("selected");
  for (const line of lines) line.classList.add("selected");
}

/** @param {Target | null} next */
function setTarget(next) {
  target = next;
  rangeStart = null;
  remember(sessionStorage, `comment ${subject}`, next);
  const file = next && byId(next.file);
  if (file?.classList.contains("folded") && next?.line) setFolded(file, false);
  change();
  if (!next) return;
  form?.scrollIntoView({ block: "nearest" });
  field?.focus();
}

/** @param {HTMLElement[]} lines */
function commentOn(lines) {
  const file = around(".file", lines[0] ?? null);
  if (!file) return say("Only the lines of the pending diff take a comment. Comment on the file instead.");
  const has = (/** @type {string} */ kind) => lines.some((line) => line.classList.contains(kind));
  const side = has("removed") && !has("added") ? "old" : "new";
  const numbers = lines.map((line) => numberOn(line, side)).filter(Boolean);
  setTarget({ file: file.id, version: file.dataset.version ?? "", side, line: numbers[0], end: numbers.at(-1) ?? 0 });
}

/** @param {HTMLElement | null} file */
function commentOnFile(file) {
  if (file) setTarget({ file: file.id, version: file.dataset.version ?? "", side: "", line: 0, end: 0 });
}

/**
 * Returns the element that a comment on some line goes in, if that is on the page.
 * @type {(file: HTMLElement | null, side: string, line: number) => HTMLElement | null}
 */
function homeOf(file, side, line) {
  if (!file) return null;
  return line ? around(".line", one(`.number.${side}[data-n="${line}"]`, file)) : one(".attached", file);
}

/** Puts the form under its line. If the file has changed, the form waits at the top with its text. */
function placeForm() {
  if (!(form instanceof HTMLFormElement)) return;
  const file = target && byId(target.file);
  const holds = target && file?.matches(".may-comment .file") && file.dataset.version === target.version;
  const home = (holds && target && homeOf(file, target.side, target.end)) || byId("comment-home");
  const hadFocus = document.activeElement === field || (!form.isConnected && target);
  if (form.parentElement !== home) {
    home?.append(form);
    if (hadFocus) field?.focus({ preventScroll: true });
  }
  form.hidden = !target;
  if (!rangeStart) select(holds && target?.line ? linesBetween(homeOf(file, target.side, target.line), home) : []);
  if (!target) return;
  const { side, line, end, replaces } = target;
  const values = {
    revision: shownGuard(),
    path: file?.dataset.path,
    side,
    line,
    end_line: end,
    remove_comments: replaces,
  };
  for (const [name, value] of Object.entries(values))
    one(`[name=${name}]`, form)?.setAttribute("value", String(value || ""));
  const lines = end > line ? `lines ${line} to ${end}` : `line ${line}`;
  const label = `Comment on ${line ? `${side === "old" ? "old " : ""}${lines}` : "this file"}`;
  one("#comment-label", form)?.replaceChildren(
    holds ? label : "The lines of this comment are not on screen. Click a line's number to move it there.",
  );
  one("#comment-save", form)?.toggleAttribute("disabled", !holds);
}

/** Copies each draft from the list to its line. */
function placeDrafts() {
  const wanted = new Map();
  for (const draft of all("#drafts [data-draft]")) {
    const { file = "", side = "", line, end } = draft.dataset;
    const home = homeOf(byId(file), side, Math.max(Number(line), Number(end)));
    if (home && draft.dataset.draft !== target?.replaces) wanted.set(draft.dataset.draft, { draft, home });
  }
  for (const copy of all(".file [data-draft]")) {
    if (wanted.get(copy.dataset.draft)?.home === copy.parentElement) wanted.delete(copy.dataset.draft);
    else copy.remove();
  }
  for (const { draft, home } of wanted.values())
    home.insertBefore(draft.cloneNode(true), one(":scope > #comment", home));
}

afterChange(() => {
  placeForm();
  placeDrafts();
});

on("reset", "#comment", () => {
  const line = around(".line", form);
  setTarget(null);
  line?.focus({ preventScroll: true });
});
on("keydown", "#comment textarea", (_, event) => {
  if (event.key === "Escape" && field instanceof HTMLTextAreaElement && !field.value) field.form?.reset();
});
on("click", "[data-comment-file]", (button) => commentOnFile(around(".file", button)));
on("click", "[data-edit]", (button) => {
  const draft = around("[data-draft]", button);
  const { file = "", side = "", line, end } = draft?.dataset ?? {};
  if (!draft || !(field instanceof HTMLTextAreaElement)) return;
  if (target && field.value) {
    field.focus();
    return say("First add or cancel the comment that you are writing.");
  }
  field.value = one(".prose", draft)?.textContent ?? "";
  field.dispatchEvent(new Event("input", { bubbles: true }));
  const version = byId(file)?.dataset.version ?? "";
  setTarget({
    file,
    version,
    side,
    line: Number(line),
    end: Math.max(Number(line), Number(end)),
    replaces: draft.dataset.draft,
  });
});

// With a mouse: click a number, drag over several, or hold Shift for the other end. A finger's tap ends in mouseup too.
let dragging = false;
on("mousedown", ".may-comment .number", (number, event) => {
  if (event.button !== 0) return;
  event.preventDefault();
  const earlier = event.shiftKey && target ? homeOf(byId(target.file), target.side, target.line) : null;
  rangeStart = earlier ?? around(".line", number);
  dragging = true;
  select(linesBetween(rangeStart, around(".line", number)));
});
on("mouseover", ".line", (line) => dragging && select(linesBetween(rangeStart, line)));
on("mouseup", "body", () => {
  if (!dragging) return;
  dragging = false;
  rangeStart = null;
  commentOn(all(".selected"));
});

/** @param {1 | -1} direction */
function extendRange(direction) {
  rangeStart ??= around(".line", document.activeElement);
  select(linesBetween(rangeStart, moveFocus(".line", direction) ?? null));
}

bind("J", () => extendRange(1));
bind("K", () => extendRange(-1));
on("keydown", ".line", (_, event) => {
  if (!rangeStart || !["j", "k", "Escape"].includes(event.key)) return;
  rangeStart = null;
  change();
});
bind("c", () => {
  const line = around(".line", document.activeElement);
  if (line) commentOn(linesBetween(rangeStart ?? line, line));
  else commentOnFile(around(".may-comment .file", document.activeElement));
});
