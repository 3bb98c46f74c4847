// Keeps a part of the page current, or else marks it as stale.
import { update } from "./dom.js";
import { clock } from "./format.js";

const PAUSE_MS = 1000;
const STALE_MS = 4000;
const CHECK_MS = 250;
// However large the table, one page makes the server read no more than this on average.
const ROWS_PER_MS = 200;

export class Follower {
  // `load(signal)` gets what `show` takes; its `rowsRead` lengthens the pause. The optional
  // `showStale(reason)` is called for as long as the part is not current. A part that `agesWell`
  // stays current throughout a long pause.
  constructor(part, { load, show, showStale = () => {}, agesWell = false }) {
    Object.assign(this, { part, load, show, showStale, agesWell });
    setInterval(() => this.showAge(), CHECK_MS);
    document.addEventListener("visibilitychange", () => this.isDue && this.refresh());
    this.restart();
  }

  // For a part that has been emptied.
  restart() {
    Object.assign(this, { shown: null, problem: "", heardAt: Date.now() });
    this.showAge();
    this.refresh();
  }

  async refresh() {
    clearTimeout(this.timer);
    if (this.attempt) this.attempt.abort();
    this.isDue = document.hidden;
    if (this.isDue) return;
    const { signal } = (this.attempt = new AbortController());
    const outcome = await this.load(signal).then((data) => ({ data }), (error) => ({ error }));
    if (signal.aborted) return;
    const { data, error } = outcome;
    const pauseMs = PAUSE_MS + ((data && data.rowsRead) || 0) / ROWS_PER_MS;
    this.timer = setTimeout(() => this.refresh(), pauseMs);
    this.problem = error ? error.message : "";
    if (data) {
      this.show(data);
      this.heardAt = Date.now();
      this.shown = { pauseMs };
    }
    this.showAge();
  }

  // Empty while the part is current.
  staleReason() {
    const pauseMs = this.shown ? this.shown.pauseMs : 0;
    const ageMs = Date.now() - this.heardAt;
    if (this.problem || ageMs < STALE_MS + (this.agesWell ? pauseMs : 0)) return this.problem;
    const isSlow = pauseMs > STALE_MS / 2 && ageMs < 2 * pauseMs;
    return isSlow ? "a large table is read less often" : "no answer from enqctl web yet";
  }

  showAge() {
    const reason = this.staleReason();
    const time = clock(this.heardAt);
    let text = this.problem && `No answer: ${this.problem}`;
    if (this.shown) text = reason ? `Stale, from ${time}: ${reason}` : `As of ${time}`;
    this.part.classList.toggle("stale", Boolean(reason));
    this.part.querySelectorAll(".age").forEach((note) => update(note, [text]));
    if (reason) this.showStale(reason);
  }
}
