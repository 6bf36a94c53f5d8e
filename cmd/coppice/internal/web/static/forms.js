// Posts forms without leaving the page, and shows how that ended.
import { byId, on, one, parse } from "./dom.js";
import { afterNextJob } from "./job.js";
import { fetchHTML, update } from "./regions.js";
import { toast, toastOnNextPage } from "./toast.js";
import { clearSent, fieldsOf } from "./typed.js";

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
  const body = fieldsOf(form, button);
  const address = button?.getAttribute("formaction") ?? form.getAttribute("action") ?? "";
  if (button?.dataset.confirm && !(await confirmed(button.dataset.confirm, button.textContent ?? ""))) return;

  if (form.hasAttribute("data-starts-job")) afterNextJob(() => clearSent(form, body));
  for (const busy of [form, button]) busy?.setAttribute("aria-busy", "true");
  const outcome = one(".outcome", (await fetchHTML(address, { method: "POST", body })) ?? noReply());
  for (const busy of [form, button]) busy?.removeAttribute("aria-busy");
  if (!outcome) return;
  if (outcome.hasAttribute("data-refused")) {
    if (!form.matches("#refusal [data-repeats]")) refused = form;
    byId("refusal-body")?.replaceChildren(outcome);
    openDialog("refusal");
  } else {
    if (!form.hasAttribute("data-starts-job")) clearSent(form, body);
    succeed(form, outcome);
  }
  update({ all: true });
});

const noReply = () =>
  parse(`<div class="outcome" data-refused><p class="title">No reply</p><p class="cause">Coppice cannot be reached,
    so that may or may not have happened. Run coppice web again, and look at the task. What you typed is kept.</p></div>`);

/** @type {(form: HTMLFormElement, outcome: HTMLElement) => void} */
function succeed(form, outcome) {
  if (form.matches("#refusal [data-repeats]")) {
    refused?.reset();
    refused?.closest("dialog")?.close();
  }
  form.closest("dialog")?.close();
  for (const listener of listeners) listener(outcome);
  const { go } = outcome.dataset;
  if (go && go !== location.pathname) {
    toastOnNextPage(outcome);
    location.assign(go);
  } else {
    toast(outcome);
  }
}
