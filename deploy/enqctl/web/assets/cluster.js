// The state of the cluster. It shows the findings of `enqctl status`, and judges nothing itself.
import { ask } from "./api.js";
import { aside, badge, byId, element, fill, usersText } from "./dom.js";
import { Follower } from "./follow.js";
import { clock, compact, count, duration, percent } from "./format.js";
import { nodeCards } from "./nodes.js";
import { plot } from "./plot.js";
import { keyLink } from "./tables.js";

const TONES = { ok: "good", warning: "warn", failed: "bad" };

const notice = (tone, text) => element("p", `notice ${tone}`, usersText(text[0].toUpperCase() + text.slice(1), ""));

function failoverBadge(status) {
  if (!status.serving || status.replication === "store") return "";
  if (!status.failover_safe) return badge("warn", "Failover is not safe");
  const fallsShort = status.findings.some(({ check }) => check === "placement" || check === "host_loss");
  return fallsShort ? badge("warn", "Failover is partly safe") : badge("good", "Failover is safe");
}

function showVerdicts(status) {
  const trouble = { ok: "", warning: ", with warnings", failed: ", with failures" }[status.health];
  const service = status.serving ? `Serving${trouble}` : "Not serving";
  const worstFirst = ["failed", "warning"].flatMap((state) => status.findings.filter((one) => one.state === state));
  fill("service", badge(TONES[status.health], service));
  fill("failover", failoverBadge(status));
  fill("identity", status.table_id ? `table ${status.table_id}, epoch ${status.epoch}` : "");
  fill("findings", ...worstFirst.map((finding) => notice(TONES[finding.state], finding.message)));
  document.title = status.health === "ok" ? "enq" : `enq: ${service.toLowerCase()}`;
}

function showUnknown(reason) {
  fill("service", badge("", "Unknown"));
  fill("failover");
  fill("findings", notice("warn", `the state of the cluster is unknown: ${reason}`));
  document.title = "enq: unknown";
}

const refusedShare = (activity) =>
  Math.min((activity.enqueue_rejects + activity.overflows) / Math.max(activity.enqueue_requests, 1), 1);

function showFigures(stats) {
  const figures = {
    locks: () => count(stats.locks.now),
    sessions: () => count(stats.sessions),
    waiters: () => Object.assign(element("a", "", count(stats.waiters)), { href: "#waiting" }),
    refused: () => percent(refusedShare(stats.recent)),
    latency: () => (stats.recent_latency.replies ? `${compact(stats.recent_latency.p99_us / 1000)} ms` : "idle"),
    oldest: () => (!stats.oldest ? "none" : Object.assign(keyLink(stats.oldest),
      { textContent: duration(Math.max(0, stats.now_s - stats.oldest.granted_at)) })),
  };
  for (const [id, figure] of Object.entries(figures)) fill(id, stats.serving ? figure() : aside("unavailable"));
}

function showPast(history, events) {
  const column = (index) =>
    history.map((point) => ({ at: point[0], value: point[index], served: point[3] !== null }));
  plot(byId("plot-requests"), column(1), events, compact, 10);
  plot(byId("plot-refusals"), column(2), events, compact, 10);
  plot(byId("plot-fill"), column(3), events, percent, 0.01);
  const items = events.map((event) =>
    element("li", "", element("time", "quiet", clock(event.at_ms)), " ", usersText(event.text, "")));
  fill("events", ...(items.length > 0 ? items : [element("li", "quiet", "None since enqctl web started.")]));
}

function show(state) {
  showVerdicts(state.status);
  showFigures(state.stats);
  fill("nodes", ...nodeCards(state.status, state.missing_replicators));
  showPast(state.history, state.events);
}

export function followCluster() {
  const load = (signal) => ask("state", {}, signal);
  return new Follower(byId("cluster"), { load, show, showStale: showUnknown });
}
