// The search form, which only edits the address.
import { currentSearch, earlierPages, go } from "./address.js";
import { byId } from "./dom.js";

const TYPING_PAUSE_MS = 250;

const form = byId("search-form");
const inputs = [...form.querySelectorAll("input")];
const edited = new Set();
let timer;
let isTyping = false; // One edit makes one entry in the browser's history.

// Pasted text brings blanks of every kind with it.
function valueOf(input) {
  if (input.type === "checkbox") return input.checked ? "on" : "";
  return input.value.replace(/[\s\u200b]/g, " ").trim();
}

function submit() {
  const search = currentSearch();
  if (edited.size === 0) return go(search, { earlier: earlierPages() });
  const valueAfter = (input) => (edited.has(input) ? valueOf(input) : search[input.name]) || undefined;
  go(Object.fromEntries(inputs.map((input) => [input.name, valueAfter(input)])), { replace: isTyping });
}

function noteEdit({ target }) {
  edited.add(target);
  clearTimeout(timer);
  timer = setTimeout(() => {
    submit();
    isTyping = target.type !== "checkbox" && target === document.activeElement;
  }, TYPING_PAUSE_MS);
}

export function showSearch(search) {
  clearTimeout(timer);
  edited.clear();
  isTyping = false;
  for (const input of inputs) {
    const value = search[input.name] || "";
    if (input.type === "checkbox") input.checked = Boolean(value);
    else if (valueOf(input) !== value) input.value = value;
    if (value && byId("fields").contains(input)) byId("fields").open = true;
  }
}

form.addEventListener("input", noteEdit);
form.addEventListener("focusout", () => (isTyping = false));
form.addEventListener("submit", (event) => {
  event.preventDefault();
  submit();
});
