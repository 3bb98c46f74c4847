// The search lives in the page's address, so that it can be reloaded, sent and gone back to.
import { element } from "./dom.js";

let onChange = () => {};

export const currentSearch = () => Object.fromEntries(new URLSearchParams(location.search));
// The searches for the earlier pages of results. An address that was sent does not have them.
export const earlierPages = () => history.state || [];

function addressOf(search) {
  return `?${new URLSearchParams(Object.entries(search).filter(([, value]) => value !== undefined))}`;
}

export function go(search, { replace = false, earlier = [] } = {}) {
  const address = addressOf(search);
  const isSame = address === addressOf(currentSearch());
  history[replace || isSame ? "replaceState" : "pushState"](earlier, "", address);
  onChange();
}

// The pattern that matches only this text.
export const exactly = (text) => text.replace(/^\*|\*$/g, "\\*");

// In the search box if it can be typed there, so that the next search simply replaces it.
export function searchForKey(key) {
  const [name, argument] = [exactly(key.name), exactly(key.argument)];
  const q = `${name} ${argument}`;
  return /^\S+ \S[\S ]*$/.test(q) && !/\s/.test(name) ? { q, match: "key" } : { name, argument };
}

export function searchLink(search, ...children) {
  return Object.assign(element("a", "search", ...children), { href: addressOf(search) });
}

export function followAddress(changed, linkFollowed) {
  onChange = changed;
  addEventListener("popstate", changed);
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a.search");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(Object.fromEntries(new URLSearchParams(link.search)));
    linkFollowed();
  });
}
