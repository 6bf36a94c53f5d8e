// Keeps what was entered in each form that has data-keep across a reload, until the form has gone through.
import { all, on, recall, remember } from "./dom.js";
import { afterChange } from "./regions.js";

/** @param {HTMLElement} form */
const controlsOf = (form) =>
  /** @type {HTMLInputElement[]} */ (all("textarea, select, input:not([type=hidden])", form));

/** @param {HTMLElement} form */
function keep(form) {
  const values = controlsOf(form).map((field) => [field.name, field.type === "checkbox" ? field.checked : field.value]);
  remember(sessionStorage, `typed ${form.dataset.keep}`, Object.fromEntries(values));
}

on("input", "[data-keep]", keep);
on("reset", "[data-keep]", (form) => remember(sessionStorage, `typed ${form.dataset.keep}`, null));

/** @type {WeakSet<HTMLElement>} */
const restored = new WeakSet();

afterChange(() => {
  for (const form of all("[data-keep]").filter((form) => !restored.has(form))) {
    restored.add(form);
    const kept = recall(sessionStorage, `typed ${form.dataset.keep}`, /** @type {Record<string, unknown>} */ ({}));
    for (const field of controlsOf(form)) {
      const value = kept[field.name];
      if (typeof value === "boolean") field.checked = value;
      if (typeof value === "string") field.value = value;
    }
  }
});

/** @type {(form: HTMLFormElement, button?: HTMLElement | null) => URLSearchParams} */
export const fieldsOf = (form, button) =>
  new URLSearchParams(Array.from(new FormData(form, button), ([name, value]) => [name, String(value)]));

/**
 * Clears a form that has gone through. If the user has carried on in it since, only the text that was sent goes.
 * @type {(form: HTMLFormElement, sent: URLSearchParams) => void}
 */
export function clearSent(form, sent) {
  const isSame = Array.from(fieldsOf(form)).every(
    ([name, value]) => name === "revision" || !sent.has(name) || sent.getAll(name).includes(value),
  );
  if (isSame) return form.reset();
  for (const field of controlsOf(form).filter((field) => field.matches("textarea"))) {
    const text = sent.get(field.name) ?? "";
    if (field.value.startsWith(text)) field.value = field.value.slice(text.length);
  }
  if (form.dataset.keep) keep(form);
}
