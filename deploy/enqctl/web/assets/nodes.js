// A card for each server, replicator and standby.
import { aside, badge, element, usersText } from "./dom.js";
import { clock, count, counted, duration, spaced } from "./format.js";

function card(tone, title, state, detail) {
  return element("div", `card ${tone}`,
    element("div", "toolbar", usersText(title, "strong"), badge("", spaced(state))),
    aside(usersText(detail, "")));
}

// Under Pacemaker only one node runs a server, so the findings decide whether a missing one is bad.
function serverCard(server, status) {
  const title = `Server ${server.address}`;
  if (!server.reachable) {
    const isMissed = !status.serving || status.findings.some((one) => one.subject === server.address);
    return card(isMissed ? "bad" : "", title, "unreachable", server.reason);
  }
  const isStuck = server.role === "primary" && !server.serving;
  return card(server.serving ? "good" : isStuck ? "bad" : "", title, server.role,
    isStuck ? server.reason : `on ${server.host}, up ${duration(server.uptime_s)}`);
}

function replicatorCard({ phase, role, locks, host, lag_bytes: lag }) {
  const tone = { in_sync: role === "replica" ? "good" : "", copying: "warn", silent: "bad" }[phase];
  return card(tone || "", `${role === "replica" ? "Replica" : "Spare"} on ${host}`, phase,
    locks === null ? "no copy" : `${counted(locks, "lock")}, ${counted(lag, "byte")} behind`);
}

function missingCards(status, missing) {
  const cards = missing.map(({ host, since_ms: since }) =>
    card("bad", `Replicator on ${host}`, "not connected", `since ${clock(since)}`));
  // The record also names a replica that went before `enqctl web` could see it.
  const replica = status.role === "primary" && status.record && status.record.replica;
  const isUnseen = replica && /[^0]/.test(replica) &&
    ![...status.replicators, ...missing].some(({ identity }) => identity === replica);
  return isUnseen ? [card("bad", `Replica ${replica}`, "not connected", "its host is not known"), ...cards] : cards;
}

function standbyCard({ address, warmth, lag_batches: lag }) {
  return card(warmth === "warm" ? "" : "warn", `Standby ${address}`, warmth,
    lag === null ? "a takeover would load the whole table" : `${count(lag)} batch${lag === 1 ? "" : "es"} behind`);
}

export function nodeCards(status, missingReplicators) {
  return [
    ...status.servers.map((server) => serverCard(server, status)),
    ...(status.replicators || []).map(replicatorCard),
    ...missingCards(status, missingReplicators),
    ...(status.standby_list || []).map(standbyCard),
  ];
}
