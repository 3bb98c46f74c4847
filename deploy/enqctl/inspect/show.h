// How the parts of an inspection's reply are shown.
#pragma once

#include "deploy/enqctl/frame/output.h"

// Every field under its name in the schema; an enum in lower case, a missing message as null.
json_t *json_of_message(const ProtobufCMessage *message);
json_t *json_of_top(const Enq__Top *top);
// Adds "result": "ok" and prints.
void print_json_ok(json_t *document);

// "alive", "silent", "detached", "handed_over" or "unknown".
const char *holder_name(const Enq__Holder *holder);
// The same for people, with the time until the lock expires if it is going to.
ShortText holder_text(const Enq__Row *row, const Enq__Holder *holder);
// Never NULL.
const Enq__Labels *labels_or_none(const Enq__Labels *labels);
// Of the two owners, the one to name when only one fits.
Bytes first_owner(Bytes owner, Bytes update_owner);

uint64_t age_s(uint64_t since_s, uint64_t now_s);
ShortText time_text(uint64_t unix_s, const char *format); // Local time, as by strftime.
// 0 if the whole is.
double ratio(uint64_t part, uint64_t whole);
ShortText percent_text(double fraction);
const char *plural(uint64_t count);

void grid_lock_heading(Grid *grid);
void grid_lock_row(Grid *grid, const Enq__Row *row, const Enq__Holder *holder, uint64_t now_s);
