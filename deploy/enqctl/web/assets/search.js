// Finding locks. The server matches; this only decides what to ask it.
import { ask } from "./api.js";

const ROWS_PER_PAGE = 20;

// Empty unless the search is for one key.
async function explain(search, signal) {
  const key = await ask("why", search, signal);
  const isInUse = key.why && key.why.holder_count + key.why.waiter_count > 0;
  return { key: key.why && key, isInUse };
}

async function list(search, signal, showProgress) {
  const start = Number(search.from) || 0;
  const locks = [];
  for (let from = search.from || 0; ;) {
    const page = await ask("locks", { ...search, from, limit: ROWS_PER_PAGE - locks.length }, signal);
    locks.push(...page.locks);
    from = page.next;
    if (!from || locks.length === ROWS_PER_PAGE) {
      return { locks, next: from, rowsRead: Math.max(0, (from || page.in_table) - start) };
    }
    showProgress({ found: locks.length, share: Math.min(from / Math.max(page.in_table, 1), 1) });
  }
}

// Tries the narrowest reading first: a key, words that are whole fields, and then parts of fields.
// `match` in the search chooses one. Gives that `match`, and `key` or `locks` or both.
export async function find(search, signal, showProgress) {
  const allows = (match) => !search.match || search.match === match;
  const mayBeKey = allows("key") && (search.q || search.name) && !search.from;
  const { key, isInUse } = mayBeKey ? await explain(search, signal) : {};
  if (key && (isInUse || search.match || !search.q)) return { match: "key", key };

  const match = search.match === "part" ? "part" : "whole";
  const listAs = (reading) => list({ ...search, match: reading }, signal, (step) => showProgress({ key, ...step }));
  const found = await listAs(match);
  if (found.locks.length > 0 || !search.q || search.match) return { match, key, ...found };
  const parts = await listAs("part");
  return { match: "part", key, ...parts, rowsRead: found.rowsRead + parts.rowsRead };
}
