// Filters the list of tasks as the user types, and keeps its clocks going.
import { all, on } from "./dom.js";
import { refreshMain } from "./regions.js";
import { fieldsOf } from "./typed.js";

on("input", "#filters", (form) => {
  if (!(form instanceof HTMLFormElement)) return;
  const fields = Array.from(fieldsOf(form));
  const address = new URL(location.href);
  address.search = new URLSearchParams(fields.filter(([, value]) => value)).toString();
  history.replaceState(history.state, "", address);
  refreshMain();
});
on("submit", "#filters", (_, event) => {
  event.preventDefault();
  all("[data-item]")[0]?.focus();
});

/** @param {number} n */
const twoDigits = (n) => String(Math.floor(n) % 60).padStart(2, "0");

setInterval(() => {
  for (const clock of document.hidden ? [] : all("[data-ticks]")) {
    const seconds = Number(clock.dataset.ticks) + 1;
    const minutes =
      seconds < 3600 ? Math.floor(seconds / 60) : `${Math.floor(seconds / 3600)}:${twoDigits(seconds / 60)}`;
    clock.dataset.ticks = String(seconds);
    clock.textContent = `${minutes}:${twoDigits(seconds)}`;
  }
}, 1000);
