// Starts the page: its place, its stream of news, and the parts of each view.
import "./comments.js";
import "./fleet.js";
import { all, byId, on, one, root } from "./dom.js";
import { reveal } from "./files.js";
import { openDialog } from "./forms.js";
import { restorePlace, savePlace } from "./place.js";
import { afterChange, load, update } from "./regions.js";
import { listen } from "./stream.js";

localStorage.setItem("root", root);

listen((news) => {
  byId("offline")?.toggleAttribute("hidden", !news.offline);
  const { title } = document.documentElement.dataset;
  if (news.waiting !== undefined) document.title = news.waiting ? `(${news.waiting}) ${title}` : `${title}`;
  update(news);
});

const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const dayAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

// Headers that stick go below the sticky bar, which can wrap.
const barSize = new ResizeObserver(([bar]) => {
  document.documentElement.style.setProperty("--bar", `${bar.borderBoxSize[0].blockSize}px`);
});

afterChange(() => {
  for (const time of all("time:empty")) {
    const date = new Date(time.getAttribute("datetime") ?? "");
    time.textContent = (date.toDateString() === new Date().toDateString() ? timeOfDay : dayAndTime).format(date);
  }
  const bar = one(".sticky");
  if (bar) barSize.observe(bar);
});

/** Shows what the address's fragment names: a dialog, a file or a line. */
async function followFragment() {
  const id = location.hash.slice(1);
  if (!openDialog(id)) return reveal(id);
  history.replaceState(history.state, "", location.pathname + location.search);
}

/** @type {import("./place.js").Place | undefined} */
const saved = history.state?.place;
await Promise.all(all("[data-on]").map(load));
await (saved ? restorePlace(saved, load) : followFragment());

let saving = 0;
addEventListener("scroll", () => {
  clearTimeout(saving);
  saving = setTimeout(savePlace, 150);
});
addEventListener("beforeunload", savePlace);
on("click", "a[href]", savePlace);
addEventListener("hashchange", () =>
  history.state?.place ? restorePlace(history.state.place, load) : followFragment(),
);
addEventListener("pageshow", (event) => event.persisted && location.reload());
document.documentElement.dataset.ready = "";
