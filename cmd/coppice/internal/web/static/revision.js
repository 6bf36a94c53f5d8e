// Keeps the revision on screen until the reader asks for another, and notes which ones they have seen.
import { all, byId, on, one, recall, remember } from "./dom.js";
import { afterPost } from "./forms.js";
import { afterChange, beforeChange, refreshMain } from "./regions.js";

/** The id of the task or the batch on this page. */
export const subject = byId("main")?.dataset.about?.split(" ")[0] ?? "";

const shownRevision = () => byId("work")?.dataset.revision ?? "";

/** Returns what a form gives as the revision on screen, or "" if there is no work. */
export const shownGuard = () => byId("work")?.dataset.guard ?? "";

/** The revision that the reader's own drop or sync has made of the one on screen. */
let ownRevision = "";

/** @type {(id: string, address: string, within?: ParentNode) => void} */
function setLink(id, address, within = document) {
  const link = one(`#${id}`, within);
  link?.setAttribute("href", address);
  link?.toggleAttribute("hidden", !address);
}

/** @param {string} revision */
const since = (revision) => `${location.pathname}?since=${revision}`;

/** Says that the reader has asked for the work as it is now. */
let wantsNew = false;

on("click", "#show-all", (_, event) => {
  if (new URL(location.href).searchParams.has("since")) return;
  event.preventDefault();
  wantsNew = true;
  refreshMain();
});

afterPost((outcome) => {
  ownRevision = outcome.dataset.made || ownRevision;
});

beforeChange((fresh) => {
  const work = one("#work", fresh);
  const { guard = "", revision } = work?.dataset ?? {};
  // A comparison has a guard for each attempt.
  const isNew = guard.split(" ").some((each) => !shownGuard().includes(each));
  const isAskedFor = revision === ownRevision || wantsNew;
  wantsNew = false;
  if (!shownGuard() || !isNew || isAskedFor) return;
  work?.setAttribute("data-frozen", "");
  for (const form of all("[data-needs-work]", fresh)) form.remove();
  // The reader's own drop is heard of before its reply comes.
  one("#stale", fresh)?.toggleAttribute("hidden", one("form[aria-busy]") !== null);
  const whole = new URL(location.href);
  whole.searchParams.delete("since");
  setLink("show-all", whole.pathname + whole.search, fresh);
  setLink("show-changes", byId("work")?.matches(".may-comment") ? since(shownRevision()) : "", fresh);
});

// latest is the revision last seen, and earlier the one before somebody else changed the work.
afterChange(() => {
  const seen = recall(localStorage, `seen ${subject}`, { latest: "", earlier: "" });
  const shown = shownRevision();
  if (byId("work")?.hasAttribute("data-seen") && shown !== seen.latest && !document.hidden) {
    if (shown !== ownRevision) seen.earlier = seen.latest;
    seen.latest = shown;
    remember(localStorage, `seen ${subject}`, seen);
  }
  setLink("since", seen.earlier && since(seen.earlier));
});
