#include "deploy/enqctl/frame/process.h"
#include "deploy/enqctl/health/health.h"
#include "deploy/enqctl/inspect/rows.h"
#include "deploy/enqctl/web/web.h"

enum {
    TOP_ENTRIES = 5,
    ROWS_PER_ANSWER = 50,
    // A search then answers with its cursor, so that the page can show progress or drop it.
    SEARCH_MS = 250,
};

static json_t *ask_top(const Summary *summary) {
    Enq__TopRequest request = ENQ__TOP_REQUEST__INIT;
    request.count = TOP_ENTRIES;
    if (!summary->table || inspect_call(summary->client, INSPECT(TOP, top, &request)) != ENQ_OK)
        return json_null();
    return json_of_top(inspect_reply()->top);
}

json_t *api_state(const Site *site) {
    Summary summary;
    summary_take(site->ctl, 0, &summary);
    Health health = health_judge(site->ctl, &summary, OLD_LOCK_MS_DEFAULT);
    json_t *state = json_pack("{so so so so}", "status", json_of_status(&health), "stats",
                              json_of_summary(&summary), "top", ask_top(&summary), "history",
                              json_of_history(site->history));
    summary_free(&summary);
    return state;
}

static json_t *json_of_problem(const char *message) {
    return json_pack("{sn so}", "locks", "message", json_of_bytes(bytes_of_string(message)));
}

static json_t *search_locks(enq_client *client, Enq__ListRequest *request) {
    json_t *rows = json_array();
    uint64_t deadline_us = steady_us() + SEARCH_MS * US_PER_MS;
    do {
        request->limit = ROWS_PER_ANSWER - json_array_size(rows);
        enq_result result = inspect_call(client, INSPECT(LIST, list, request));
        if (result != ENQ_OK) {
            json_decref(rows);
            return json_of_problem(last_message(result));
        }
        const Enq__ListPage *page = inspect_reply()->list;
        for (size_t i = 0; i < page->n_rows; i++)
            json_array_append_new(rows,
                                  json_of_listed_row(page->rows[i], page->holders[i], page->now_s));
        request->cursor = page->cursor;
    } while (request->cursor && json_array_size(rows) < ROWS_PER_ANSWER &&
             steady_us() < deadline_us);
    return json_pack("{so sI}", "locks", rows, "cursor", (json_int_t)request->cursor);
}

json_t *api_locks(const Site *site, const char *search, bool only_orphans, uint64_t cursor) {
    Enq__Pattern pattern = ENQ__PATTERN__INIT;
    pattern.kind = ENQ__PATTERN__KIND__PART;
    pattern.text = bytes_of_string(search);
    Enq__Filter filter = ENQ__FILTER__INIT;
    filter.anywhere = &(Enq__Pattern *){&pattern};
    filter.n_anywhere = *search != 0;
    filter.orphan = only_orphans;
    Enq__ListRequest request = ENQ__LIST_REQUEST__INIT;
    request.filter = &filter;
    request.cursor = cursor;

    Summary summary;
    summary_take(site->ctl, 0, &summary);
    json_t *answer = summary.table ? search_locks(summary.client, &request)
                                   : json_of_problem(summary_problem(&summary));
    summary_free(&summary);
    return answer;
}
