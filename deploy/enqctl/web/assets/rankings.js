// The largest holders, the contended keys and the overflows, as in `enqctl top`.
import { ask } from "./api.js";
import { aside, byId, element, fill } from "./dom.js";
import { Follower } from "./follow.js";
import { clock, count, counted } from "./format.js";
import { fieldLink, keyLink } from "./tables.js";

// `entries` are [link, number], largest first.
function ranking(entries) {
  const item = ([link, number]) => element("li", "", link, element("span", "", count(number)),
    Object.assign(element("progress"), { max: entries[0][1], value: number, ariaHidden: true }));
  return entries.length > 0 ? element("ol", "ranking", ...entries.map(item)) : aside("none");
}

const tallies = (field, list) => ranking(list.map((one) => [fieldLink(field, one.key), one.count]));

function overflowOf(overflow) {
  const cause = overflow.result === "table_full" ? "the table was full" : "a quota was used up";
  const column = (title, field, list) => element("div", "", element("h3", "", title), tallies(field, list));
  return element("div", "overflow",
    element("p", "", element("strong", "", `${clock(overflow.at_s * 1000)}: ${cause}`), ", and ",
      fieldLink("owner", overflow.refused_owner), ` was refused, with ${counted(overflow.locks, "lock")} held.`),
    element("div", "thirds", column("Owners then", "owner", overflow.owners),
      column("Users then", "user", overflow.users), column("Names then", "name", overflow.names)));
}

function show(top) {
  fill("top-owners", tallies("owner", top.owners));
  fill("top-users", tallies("user", top.users));
  fill("top-contended", ranking(top.contended.map((key) => [keyLink(key), key.collisions])));
  fill("overflow-list", ...top.overflows.map(overflowOf));
  byId("overflows").hidden = top.overflows.length === 0;
}

export function followRankings() {
  const load = (signal) => ask("top", {}, signal).then((top) => ({ ...top, rowsRead: top.locks }));
  return new Follower(byId("rankings"), { load, show, agesWell: true });
}
