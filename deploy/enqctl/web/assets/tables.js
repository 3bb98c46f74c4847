// Tables of locks and of waiters. A key, an owner, a user or a host leads to its own search.
import { exactly, searchForKey, searchLink } from "./address.js";
import { aside, element, usersText } from "./dom.js";
import { clock, count, duration } from "./format.js";
import { holderBadge, holderOf } from "./holders.js";

const DETAILS = ["client", "transaction", "object", "process", "token"];

// `columns` maps each heading to a function that gives the content of a cell.
function table(className, columns, items) {
  const cell = (heading, item) => {
    const node = element("td", "", ...columns[heading](item));
    node.dataset.heading = heading; // A narrow screen has no row of headings.
    return node;
  };
  const headings = Object.keys(columns);
  return element("table", className,
    element("thead", "", element("tr", "", ...headings.map((heading) => element("th", "", heading)))),
    element("tbody", "", ...items.map((item) =>
      element("tr", "", ...headings.map((heading) => cell(heading, item))))));
}

export const keyText = ({ name, argument }) => usersText(`${name} ${argument}`);
export const keyLink = (key) => searchLink(searchForKey(key), keyText(key));

export function fieldLink(field, text) {
  return text ? searchLink({ [field]: exactly(text) }, usersText(text)) : element("span", "quiet", "none");
}

function ownersOf(lock) {
  const slot = (owner, times, kind) => element("div", "", fieldLink("owner", owner),
    element("span", "quiet", kind, times > 1 ? ` ×${count(times)}` : ""));
  const hasBoth = lock.owner_count > 0 && lock.update_count > 0;
  return [
    lock.owner_count > 0 && slot(lock.owner, lock.owner_count, hasBoth ? " dialog" : ""),
    lock.update_count > 0 && slot(lock.update_owner, lock.update_count, hasBoth ? " update" : ""),
  ].filter(Boolean);
}

function detailsOf(lock) {
  const details = DETAILS.filter((name) => lock[name]).map((name) => `${name} ${lock[name]}`);
  return usersText(details.join(", "), "");
}

export function lockTable(locks, { withDetails = false } = {}) {
  return table("locks", {
    Lock: (lock) => [keyLink(lock), ...(withDetails ? [aside(detailsOf(lock))] : [])],
    Mode: (lock) => [lock.mode],
    Holder: holderOf,
    User: (lock) => [fieldLink("user", lock.user)],
    Owner: ownersOf,
    Host: (lock) => [fieldLink("host", lock.host)],
    Granted: (lock) => [`${duration(lock.age_s)} ago, `, element("span", "quiet", clock(lock.granted_at * 1000))],
  }, locks);
}

function blockerOf({ blocker }, isCutShort) {
  if (!blocker) return [isCutShort ? "not known" : "the waiters ahead of it"];
  const user = blocker.user ? [" (", fieldLink("user", blocker.user), ")"] : [];
  return [
    fieldLink("owner", blocker.owner || blocker.update_owner), ...user, " ", holderBadge(blocker.holder),
    aside("holds ", keyLink(blocker), ` in mode ${blocker.mode}`),
  ];
}

export function waitTable(waits, isCutShort) {
  const label = (field) => (wait) => [fieldLink(field, wait.labels[field])];
  return table("waits", {
    Wants: (wait) => [keyLink(wait.lock)],
    Mode: (wait) => [wait.lock.mode],
    Waiting: (wait) => [duration(wait.waited_s)],
    User: label("user"),
    Owner: (wait) => [fieldLink("owner", wait.owner || wait.update_owner)],
    Host: label("host"),
    Behind: (wait) => blockerOf(wait, isCutShort),
  }, waits);
}
