// Applies the chosen theme before the first paint, which a module would be too late for.
document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
document.addEventListener("click", (event) => {
  if (!(event.target instanceof Element) || event.target.id !== "theme") return;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = system === "dark" ? "light" : "dark";
  const chosen = document.documentElement.dataset.theme === other ? "" : other;
  document.documentElement.dataset.theme = chosen;
  localStorage.setItem("theme", chosen);
});
