// Users' text reaches the document only as text nodes, through element().
import { plot } from "./plot.js";

const REFRESH_MS = 2000;
const ANSWER_MS_MAX = 15_000;
const TYPING_PAUSE_MS = 200;
const ROWS_PER_STEP = 50;
const WILDCARD = "\uffff";
const SPECIAL = /([\uffff\p{Cc}\p{Cf}\p{Zl}\p{Zp}])/u;
const HOLDER_TONES = { alive: "good", silent: "bad", handed_over: "warn" };

const byId = (id) => document.getElementById(id);
const numberFormat = (options) => new Intl.NumberFormat("en", options).format;
const count = numberFormat({});
const compact = numberFormat({ notation: "compact", maximumSignificantDigits: 3 });
const percent = numberFormat({ style: "percent", maximumFractionDigits: 1 });

function duration(seconds) {
  const units = [[2 * 86400, 86400, "d"], [2 * 3600, 3600, "h"], [120, 60, "min"], [0, 1, "s"]];
  const [, size, unit] = units.find(([from]) => seconds >= from);
  return `${Math.floor(seconds / size)} ${unit}`;
}

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

// A wildcard shows as a marked @, and an invisible character as its escape.
function key(text) {
  const escape = (letter) => `\\u${letter.codePointAt(0).toString(16).padStart(4, "0")}`;
  const parts = text.split(SPECIAL).map((part, index) =>
    index % 2 ? element("span", "special", part === WILDCARD ? "@" : escape(part)) : part);
  return element("span", "key", ...parts);
}

async function ask(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(ANSWER_MS_MAX) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// ---- The cluster ----

function announce(id, className, text) {
  Object.assign(byId(id), { className, textContent: text, hidden: !text });
}

function showVerdicts(status) {
  const { serving } = status;
  const safe = status.failover_safe && !status.shared_host;
  const unsafe = status.failover_safe ? "partly safe" : "not safe";
  const hasFailover = serving && status.replication !== "store";
  announce("service", `badge ${serving ? "good" : "bad"}`, serving ? "Serving" : "Not serving");
  announce("failover", `badge ${safe ? "good" : "warn"}`,
    hasFailover ? `Failover is ${safe ? "safe" : unsafe}` : "");
  announce("identity", "quiet", status.table_id ? `table ${status.table_id}, epoch ${status.epoch}` : "");
  if (!serving) {
    announce("notice", "notice bad", status.reason);
  } else if (status.quarantine_ms > 0) {
    const left = duration(status.quarantine_ms / 1000);
    announce("notice", "notice bad", `A table was lost: nothing is granted for another ${left}.`);
  } else {
    announce("notice", "notice warn", safe ? "" : status.failover_verdict);
  }
  document.title = serving ? "enq" : "enq: not serving";
}

function nodeCard(tone, title, state, detail) {
  return element("div", `card ${tone}`,
    element("div", "toolbar", element("strong", "", title), element("span", "badge", state)),
    element("div", "quiet", detail));
}

function serverCard(server) {
  const title = `Server ${server.address}`;
  if (!server.reachable) return nodeCard("bad", title, "unreachable", server.reason);
  const stuck = server.role === "primary" && !server.serving;
  return nodeCard(server.serving ? "good" : stuck ? "bad" : "", title, server.role,
    stuck ? server.reason : `on ${server.host}, up ${duration(server.uptime_s)}`);
}

function replicatorCard(replicator) {
  const { phase, role, locks } = replicator;
  const tone = { in_sync: role === "replica" ? "good" : "", copying: "warn", silent: "bad" }[phase];
  const copy = locks === null ? "no copy" : `${count(locks)} locks, ${count(replicator.lag_bytes)} bytes behind`;
  return nodeCard(tone ?? "", `${role === "replica" ? "Replica" : "Spare"} on ${replicator.host}`,
    phase.replace("_", " "), copy);
}

function standbyCard({ address, warmth, lag_batches: lag }) {
  return nodeCard(warmth === "warm" ? "" : "warn", `Standby ${address}`, warmth.replace("_", " "),
    lag === null ? "a takeover would load the whole table" : `${count(lag)} batches behind`);
}

function showFigures(stats) {
  const figures = {
    locks: () => count(stats.locks.now),
    sessions: () => count(stats.sessions),
    waiters: () => count(stats.waiters),
    rejected: () => percent(stats.recent.reject_rate),
    latency: () => (stats.recent_latency.replies ? `${compact(stats.recent_latency.p99_us / 1000)} ms` : "idle"),
    oldest: () => (stats.oldest ? duration(Math.max(0, stats.now_s - stats.oldest.granted_at)) : "none"),
  };
  for (const [id, text] of Object.entries(figures)) {
    announce(id, stats.serving ? "" : "quiet", stats.serving ? text() : "unavailable");
  }
}

function showRanking(id, entries) {
  const items = (entries ?? []).map((entry) => {
    const item = element("li", "", key(entry.key || "(none)"), count(entry.count));
    item.style.setProperty("--share", `${(100 * entry.count) / entries[0].count}%`);
    return item;
  });
  if (items.length === 0) items.push(element("li", "quiet", entries ? "none" : "unavailable"));
  byId(id).replaceChildren(...items);
}

function showPlots(history) {
  const column = (index) => history.map((point) => ({ at: point[0], value: point[index] }));
  plot(byId("plot-requests"), column(1), compact, 10);
  plot(byId("plot-rejects"), column(2), compact, 10);
  plot(byId("plot-fill"), column(3), percent, 0.01);
}

function showState({ status, stats, top, history }) {
  showVerdicts(status);
  byId("nodes").replaceChildren(
    ...status.servers.map(serverCard), ...(status.replicators ?? []).map(replicatorCard),
    ...(status.standby_list ?? []).map(standbyCard));
  showFigures(stats);
  showPlots(history);
  showRanking("top-owners", top?.owners);
  showRanking("top-users", top?.users);
  showRanking("top-contended",
    top?.contended.map((one) => ({ key: `${one.name} ${one.argument}`, count: one.collisions })));
}

function showNoContact(error) {
  const status = { servers: [], reason: `enqctl web does not answer: ${error.message}` };
  showState({ status, stats: {}, history: [] });
  announce("service", "badge", "Unknown");
}

async function followState() {
  await ask("api/state").then(showState).catch(showNoContact);
  if (listing.failed) startListing();
  setTimeout(() => (document.hidden ? whenVisible(followState) : followState()), REFRESH_MS);
}

function whenVisible(action) {
  document.addEventListener("visibilitychange", action, { once: true });
}

// ---- The lock list. The server searches, so the page holds only the rows that it shows. ----

let listing = {};

function lockRow(lock) {
  const slot = (owner, times) => key(times > 1 ? `${owner} (x${times})` : owner);
  const holder = element("span", `badge ${HOLDER_TONES[lock.holder] ?? ""}`, lock.holder.replace("_", " "));
  const cells = [
    key(lock.name), key(lock.argument), lock.mode, slot(lock.owner, lock.owner_count),
    slot(lock.update_owner, lock.update_count), key(lock.user), key(lock.host),
    duration(lock.age_s), holder,
  ];
  return element("tr", "", ...cells.map((cell) => element("td", "", cell)));
}

async function extendListing(own) {
  const wanted = own.shown + ROWS_PER_STEP;
  byId("more").hidden = true;
  do {
    byId("found").textContent = `Searching, ${count(own.shown)} found so far`;
    const query = new URLSearchParams({ search: own.search, orphan: own.orphan, cursor: own.cursor });
    const page = await ask(`api/locks?${query}`).catch((error) => ({ message: error.message }));
    if (own !== listing) return;
    if (!page.locks) {
      own.failed = true;
      byId("found").textContent = `Unavailable: ${page.message}`;
      return;
    }
    byId("rows").append(...page.locks.map(lockRow));
    own.shown += page.locks.length;
    own.cursor = page.cursor;
  } while (own.cursor && own.shown < wanted);
  const found = `${count(own.shown)} lock${own.shown === 1 ? "" : "s"}`;
  byId("found").textContent = `${own.cursor ? "The first " : ""}${found}, as of ${new Date().toLocaleTimeString("en-GB")}`;
  byId("more").hidden = !own.cursor;
}

function startListing() {
  listing = { search: byId("search").value, orphan: byId("orphan").checked, cursor: 0, shown: 0 };
  byId("rows").replaceChildren();
  extendListing(listing);
}

let typingTimer;
byId("search").addEventListener("input", () => {
  clearTimeout(typingTimer);
  typingTimer = setTimeout(startListing, TYPING_PAUSE_MS);
});
byId("orphan").addEventListener("change", startListing);
byId("refresh").addEventListener("click", startListing);
byId("more").addEventListener("click", () => extendListing(listing));
startListing();
followState();
