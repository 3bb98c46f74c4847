// Who holds a lock and who waits: for one key as in `enqctl why`, and for the whole queue.
import { ask } from "./api.js";
import { aside, byId, element, fill } from "./dom.js";
import { Follower } from "./follow.js";
import { count } from "./format.js";
import { legendOf } from "./holders.js";
import { lockTable, waitTable } from "./tables.js";

function group(title, table, shown, all = shown) {
  if (shown === 0) return [];
  return [element("h3", "", title), table, ...(all > shown ? [aside(`and ${count(all - shown)} more`)] : [])];
}

export function explanationOf(why) {
  const { holders, waiters, chain, cut_short: isCutShort } = why;
  const blockers = [...waiters, ...chain].map((wait) => wait.blocker).filter(Boolean);
  return [
    ...group("Held by", lockTable(holders, { withDetails: true }), holders.length, why.holder_count),
    ...group("Waiting, in order", waitTable(waiters, isCutShort), waiters.length, why.waiter_count),
    ...group("The holders are blocked in turn", waitTable(chain, isCutShort), chain.length),
    ...(isCutShort ? [aside("There is more than one report can hold; the counts are lower bounds.")] : []),
    legendOf([...holders, ...blockers]),
  ];
}

export function followWaiters() {
  return new Follower(byId("waiting"), {
    load: (signal) => ask("waiters", {}, signal),
    show: (why) => fill("queue", ...(why.waiter_count ? explanationOf(why) : [aside("Nobody waits.")])),
  });
}
