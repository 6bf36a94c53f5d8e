// Posts forms without leaving the page, and shows how that ended.
import { all, around, byId, on, one, parse, recall, remember } from "./dom.js";
import { afterChange, change, fetchHTML, update } from "./regions.js";

/** @param {string} id */
function dialog(id) {
  const element = byId(id);
  return element instanceof HTMLDialogElement ? element : null;
}

/**
 * Opens a dialog, if there is one with this id, with the focus on its element that has data-first.
 * @param {string} id
 */
export function openDialog(id) {
  dialog(id)?.showModal();
  one("[data-first]", dialog(id) ?? new DocumentFragment())?.focus();
  return dialog(id) !== null;
}

on("click", "[data-open]", (button) => openDialog(button.dataset.open ?? ""));
on("click", "[data-close]", (button) => button.closest("dialog")?.close());
on("change", "[data-submits]", (field) => field.closest("form")?.requestSubmit());

/**
 * Asks a question, with the words of the button that led to it.
 * @type {(question: string, yes: string) => Promise<boolean>}
 */
function confirmed(question, yes) {
  const asking = dialog("confirm");
  if (!asking) return Promise.resolve(false);
  byId("confirm-question")?.replaceChildren(question);
  byId("confirm-yes")?.replaceChildren(yes);
  openDialog("confirm");
  return new Promise((resolve) => {
    asking.onsubmit = (event) => resolve(event.submitter?.id === "confirm-yes");
    asking.oncancel = () => resolve(false);
  });
}

/** @type {((outcome: HTMLElement) => void)[]} */
const listeners = [];

/**
 * Has a function told of each form that went through.
 * @param {(outcome: HTMLElement) => void} listener
 */
export function afterPost(listener) {
  listeners.push(listener);
}

/** @type {HTMLFormElement | null} The last form that was refused, which a next step may send again. */
let refused = null;

on("submit", "form[method=post]", async (form, event) => {
  event.preventDefault();
  const button = event.submitter;
  if (!(form instanceof HTMLFormElement) || form.hasAttribute("aria-busy")) return;
  // The fields are read now, so that what is confirmed is what was on screen.
  const body = new URLSearchParams(Array.from(new FormData(form, button), ([name, value]) => [name, String(value)]));
  const address = button?.getAttribute("formaction") ?? form.getAttribute("action") ?? "";
  if (button?.dataset.confirm && !(await confirmed(button.dataset.confirm, button.textContent ?? ""))) return;

  for (const busy of [form, button]) busy?.setAttribute("aria-busy", "true");
  const outcome = one(".outcome", (await fetchHTML(address, { method: "POST", body })) ?? noReply());
  for (const busy of [form, button]) busy?.removeAttribute("aria-busy");
  if (!outcome) return;
  if (outcome.hasAttribute("data-refused")) {
    if (!form.hasAttribute("data-repeats")) refused = form;
    byId("refusal-body")?.replaceChildren(outcome);
    openDialog("refusal");
  } else {
    succeed(form, outcome);
  }
  update({ all: true });
});

const noReply = () =>
  parse(`<div class="outcome" data-refused><p class="title">No reply</p><p class="cause">Coppice cannot be reached,
    so that may or may not have happened. Run coppice web again, and look at the task. What you typed is kept.</p></div>`);

/** @type {(form: HTMLFormElement, outcome: HTMLElement) => void} */
function succeed(form, outcome) {
  form.reset();
  if (form.hasAttribute("data-repeats")) refused?.reset();
  for (const open of document.querySelectorAll("dialog")) open.close();
  for (const listener of listeners) listener(outcome);
  const { go } = outcome.dataset;
  if (go && go !== location.pathname) {
    remember(sessionStorage, "outcome", outcome.outerHTML);
    location.assign(go);
  } else {
    toast(outcome);
  }
}

/**
 * Shows an outcome that has anything to say. One with more than a title stays until it is closed.
 * @param {HTMLElement | null} outcome
 */
function toast(outcome) {
  if (!outcome?.firstElementChild) return;
  if (outcome.matches(":has(> :not(.title))"))
    outcome.append(parse(`<button type="button" data-remove>Close</button>`));
  else setTimeout(() => outcome.remove(), 6000);
  byId("toasts")?.append(outcome);
}

on("click", "[data-remove]", (button) => button.parentElement?.remove());
toast(one(".outcome", parse(recall(sessionStorage, "outcome", ""))));
remember(sessionStorage, "outcome", null);

// Text that was typed into a field with data-keep outlives a reload, until its form is sent.

/** @param {Element} field */
const isText = (field) => field instanceof HTMLTextAreaElement || field instanceof HTMLInputElement;

on(
  "input",
  "[data-keep]",
  (field) => isText(field) && remember(sessionStorage, `typed ${field.dataset.keep}`, field.value || null),
);
on("reset", "form", (form) => {
  for (const field of all("[data-keep]", form)) remember(sessionStorage, `typed ${field.dataset.keep}`, null);
});
afterChange(() => {
  for (const field of all("[data-keep]")) {
    const typed = recall(sessionStorage, `typed ${field.dataset.keep}`, "");
    if (typed && isText(field) && !field.value) field.value = typed;
  }
});

// The outcome of a merge stays on the server until the task changes, so the browser notes which were closed.

on("click", "[data-dismiss]", (button) => {
  const closed = recall(localStorage, "dismissed", /** @type {string[]} */ ([]));
  remember(localStorage, "dismissed", [...closed.slice(-50), around("[data-dismissible]", button)?.id]);
  change();
});
afterChange(() => {
  const closed = recall(localStorage, "dismissed", /** @type {string[]} */ ([]));
  for (const panel of all("[data-dismissible]")) panel.hidden = closed.includes(panel.id);
});
