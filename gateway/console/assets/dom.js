// Every element is made here. A string only ever becomes a text node or an attribute's value.

const svgTags = new Set(["svg", "g", "rect", "line", "text", "title"]);

/** Makes an element. An attribute called onevent is a listener; empty children are left out. */
export function h(tag, attributes, ...children) {
  const node = svgTags.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

/** Replaces what a region shows, unless it is the same or being selected. The focus stays on its data-key. */
export function fill(region, ...children) {
  const fresh = h("div", null, children);
  const same = fresh.childNodes.length === region.childNodes.length &&
    [...fresh.childNodes].every((node, i) => node.isEqualNode(region.childNodes[i]));
  const selection = getSelection();
  if (same || (selection.type === "Range" && region.contains(selection.anchorNode))) return;

  const focused = region.contains(document.activeElement) && document.activeElement.dataset.key;
  region.replaceChildren(...fresh.childNodes);
  if (focused) (region.querySelector(`[data-key="${CSS.escape(focused)}"]`) ?? region.closest("main"))?.focus({ preventScroll: true });
}

/** The address of a page. Empty parameters are left out. */
export const address = (page, parameters) => `#${page}${queryOf(parameters)}`;

export function queryOf(parameters = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)).toString();
  return query && `?${query}`;
}
