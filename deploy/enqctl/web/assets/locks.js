// The results of the search, a page at a time.
import { currentSearch, earlierPages, followAddress, go, searchLink } from "./address.js";
import { byId, fill } from "./dom.js";
import { Follower } from "./follow.js";
import { showSearch } from "./form.js";
import { count, counted, percent } from "./format.js";
import { legendOf } from "./holders.js";
import { find } from "./search.js";
import { keyText, lockTable } from "./tables.js";
import { explanationOf } from "./waiters.js";

let shown = null;

const readAs = (match, text) => searchLink({ ...currentSearch(), from: undefined, match }, text);
const notLocked = (key) => (key ? [keyText(key), " is not locked. "] : []);

function describeKey(key, search) {
  const { holder_count: holders, waiter_count: waiters } = key.why;
  return [
    keyText(key),
    holders ? ` is locked, with ${counted(holders, "holder")}. ` : " is not locked. ",
    waiters ? `${count(waiters)} waiting. ` : "Nobody waits for it. ",
    search.q ? readAs("part", "Find these words in any field") : "",
  ];
}

function describeList({ locks, next, match, key }, search) {
  if (locks.length === 0 && search.from) return ["No more locks."];
  if (locks.length === 0) {
    const isFiltered = Object.keys(search).length > 0;
    return [...notLocked(key), isFiltered ? "No lock matches. Letter case matters." : "No locks are held."];
  }
  const page = next || search.from ? " on this page" : "";
  const words = !search.q ? ["."] : match === "part" ? [", by parts of fields."]
    : [". ", readAs("part", "Also match parts of fields")];
  return [`${counted(locks.length, "lock")}${page}`, ...words];
}

// A button that was disabled would lose the focus.
function showPaging(search, next) {
  byId("paging").hidden = !search.from && !next;
  byId("previous").ariaDisabled = !search.from;
  byId("next").ariaDisabled = !next;
  fill("previous", search.from && earlierPages().length === 0 ? "First page" : "Previous");
}

function show(found) {
  const search = currentSearch();
  shown = found;
  if (found.match === "key") {
    fill("found", ...describeKey(found.key, search));
    fill("rows", ...explanationOf(found.key.why));
  } else {
    fill("found", ...describeList(found, search));
    fill("rows", ...(found.locks.length > 0 ? [lockTable(found.locks), legendOf(found.locks)] : []));
  }
  showPaging(search, found.next);
}

function showProgress({ key, found, share }) {
  if (!shown) fill("found", ...notLocked(key), `Searching: ${percent(share)} read, ${count(found)} found`);
}

async function load(signal) {
  try {
    return await find(currentSearch(), signal, showProgress);
  } catch (error) {
    if (!shown && !signal.aborted) fill("found", `Cannot search: ${error.message}`);
    throw error;
  }
}

function clear() {
  shown = null;
  showSearch(currentSearch());
  fill("found", "Searching");
  fill("rows");
}

function nextPage() {
  const search = currentSearch();
  if (!shown || !shown.next) return;
  go({ ...search, match: shown.match, from: shown.next }, { earlier: [...earlierPages(), search] });
}

function previousPage() {
  const search = currentSearch();
  if (!search.from) return;
  go(earlierPages().at(-1) || { ...search, from: undefined }, { earlier: earlierPages().slice(0, -1) });
}

export function followLocks() {
  clear();
  const follower = new Follower(byId("results"), { load, show });
  followAddress(() => {
    clear();
    follower.restart();
  }, () => byId("found").focus());
  byId("next").addEventListener("click", nextPage);
  byId("previous").addEventListener("click", previousPage);
}
