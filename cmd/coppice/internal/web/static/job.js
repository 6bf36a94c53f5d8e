// The panel of a merge or a push. Its outcome stays on the server until the task changes.
import { all, around, on, one, recall, remember } from "./dom.js";
import { afterChange, change } from "./regions.js";

const dismissed = () => recall(localStorage, "dismissed", /** @type {string[]} */ ([]));

const lastSuccess = () => one("[data-dismissible]:not(:has([data-refused]))")?.id;

/** @type {{earlier: string | undefined, done: () => void} | null} */
let awaited = null;

/**
 * Calls a function once the job that has just been started, or a repeat of it, has gone through.
 * @param {() => void} done
 */
export function afterNextJob(done) {
  awaited = { earlier: lastSuccess(), done };
}

on("click", "[data-dismiss]", (button) => {
  remember(localStorage, "dismissed", [...dismissed().slice(-50), around("[data-dismissible]", button)?.id]);
  change();
});

afterChange(() => {
  for (const panel of all("[data-dismissible]")) panel.hidden = dismissed().includes(panel.id);
  if (!awaited || !lastSuccess() || lastSuccess() === awaited.earlier) return;
  awaited.done();
  awaited = null;
});
