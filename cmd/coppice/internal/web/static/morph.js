// Changes a part of the page to match new HTML, and leaves alone whatever is the same: focus, selection and typed text.

/** The attributes that the user or a script sets. */
const userAttributes = ["open", "style", "aria-busy"];

/**
 * Gives an element the children of another node. Those with an id are matched by that, and the others in order.
 * @param {Element} current
 * @param {Node} wanted
 */
export function morphChildren(current, wanted) {
  const wantedNodes = Array.from(wanted.childNodes);
  const wantedIds = new Set(wantedNodes.map(idOf));
  const named = new Map(Array.from(current.children, (child) => [idOf(child), child]));
  for (const [id, child] of named) {
    if (id && !wantedIds.has(id)) removeAndGoOn(child);
  }
  let next = current.firstChild;
  for (const node of wantedNodes) {
    const match = idOf(node) ? named.get(idOf(node)) : nextUnnamed(next, node);
    if (!match || match.nodeName !== node.nodeName) {
      current.insertBefore(node, next);
      continue;
    }
    // Moving an element would take its focus, so what is in the way goes instead.
    while (next && next !== match && !idOf(next)) next = removeAndGoOn(next);
    if (match === next) next = next.nextSibling;
    else current.insertBefore(match, next);
    morph(match, node);
  }
  while (next) next = removeAndGoOn(next);
}

/** @type {(node: Node) => string} */
const idOf = (node) => (node instanceof Element && node.getAttribute("id")) || "";

/** @type {(next: ChildNode | null, wanted: Node) => ChildNode | null} */
const nextUnnamed = (next, wanted) => (next && !idOf(next) && next.nodeName === wanted.nodeName ? next : null);

/**
 * A dialog stays for as long as it is open.
 * @param {ChildNode} node
 */
function removeAndGoOn(node) {
  const after = node.nextSibling;
  if (!(node instanceof HTMLDialogElement && node.open)) node.remove();
  return after;
}

/**
 * An element keeps its children if they come from its own address or from a script, and all of itself if it is frozen.
 * @param {Node} current
 * @param {Node} wanted
 */
export function morph(current, wanted) {
  if (!(current instanceof Element && wanted instanceof Element)) {
    if (current.nodeValue !== wanted.nodeValue) current.nodeValue = wanted.nodeValue;
    return;
  }
  if (wanted.hasAttribute("data-frozen")) return;
  for (const name of new Set([...current.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (userAttributes.includes(name) || value === current.getAttribute(name)) continue;
    if (value === null) current.removeAttribute(name);
    else current.setAttribute(name, value);
  }
  if (!wanted.matches("[data-src], [data-own]")) morphChildren(current, wanted);
}
