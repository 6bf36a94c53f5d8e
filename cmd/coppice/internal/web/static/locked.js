// Leads a browser that has been let in before from the bare address to its pages.
const knownRoot = localStorage.getItem("root");
if (knownRoot && location.pathname === "/" && !location.search) location.replace(`${knownRoot}/`);
