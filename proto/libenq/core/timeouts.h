// The client's timing.
//
// A crashed server breaks its connections, so the search for its successor starts at once. A frozen
// one shows only by silence: SILENCE_US after a request or a heartbeat, the client greets the other
// hosts. A standby tells it the moment it serves, so the client adds one round trip to the servers'
// own gap if it was busy, and finds the successor WAITING_BEAT_US + SILENCE_US after the freeze at
// the latest if it was only waiting for a lock.
#pragma once

enum {
    SILENCE_US = 100 * 1000,

    BEATS_PER_LEASE = 4,
    IDLE_BEAT_US = 2000 * 1000,
    WAITING_BEAT_US = 500 * 1000,
    // The rest of the lease is the holder's time to stop, and covers clocks that drift.
    SAFE_PERCENT_OF_LEASE = 80,

    // A host that refuses is dialled again after this share of the time searched so far.
    REDIAL_DIVISOR = 8,
    REDIAL_US_MIN = 2 * 1000,
    REDIAL_US_MAX = 250 * 1000,
    // A Hello gets this long before a fresh connection is tried; it doubles while none is answered.
    PATIENCE_US_MIN = 1000 * 1000,
    PATIENCE_US_MAX = 4000 * 1000,
    // Shows whether the connection to a standby still works.
    STANDBY_GREETING_US = 1000 * 1000,
    // A standby behind a proxy is left after this at the earliest, so that its hosts answer first.
    DETOUR_US_MIN = 20 * 1000,
    HURRY_US = 100 * 1000,
};
