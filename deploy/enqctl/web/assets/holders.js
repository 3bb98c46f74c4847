// Who answers for a lock, and what that means for someone who wants it.
import { aside, badge, element } from "./dom.js";
import { duration, spaced } from "./format.js";

const STATES = {
  alive: ["good", "Its program is connected. The lock ends when that program releases it or ends."],
  silent: ["bad", "Its program has lost its connection or hangs. Unless it returns, the lock ends with its lease."],
  detached: ["warn", "No program answers for it. It stays until someone releases or deletes it."],
  expiring: ["", "Its owner has a time to live. The lock ends when that is up, unless someone renews it."],
  handed_over: ["warn", "Its transaction has committed. An update task is to release it."],
};

const meaningOf = (state) => STATES[state] || ["", "This page does not know that state."];

export function holderBadge(state) {
  const [tone, meaning] = meaningOf(state);
  return Object.assign(badge(tone, spaced(state)), { title: meaning });
}

export function holderOf(lock) {
  const leftMs = lock.time_left_ms || lock.lease_left_ms;
  const left = leftMs ? [aside(`${duration(Math.ceil(leftMs / 1000))} left`)] : [];
  return [holderBadge(lock.holder), ...left];
}

// Explains the states that these locks are in.
export function legendOf(locks) {
  const states = Object.keys(STATES).filter((state) => locks.some((lock) => lock.holder === state));
  return element("ul", "legend",
    ...states.map((state) => element("li", "", holderBadge(state), " ", meaningOf(state)[1])));
}
