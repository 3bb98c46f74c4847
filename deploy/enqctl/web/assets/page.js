import { followCluster } from "./cluster.js";
import { followLocks } from "./locks.js";
import { followRankings } from "./rankings.js";
import { followWaiters } from "./waiters.js";

followCluster();
followLocks();
followWaiters();
followRankings();

// A fragment in the address would make a step in the history, and start the search anew.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link) return;
  event.preventDefault();
  const part = document.querySelector(link.hash);
  part.focus();
  part.scrollIntoView();
});
