#include "deploy/enqctl/web/questions.h"

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/listing/filter.h"
#include "deploy/enqctl/inspect/rows.h"
#include "deploy/enqctl/inspect/why.h"
#include "deploy/enqctl/web/search.h"

enum {
    TOP_ENTRIES = 5,
    ANSWER_MS = 5000,
    // A search then answers with its cursor, so that the page can show progress or drop it.
    SEARCH_MS = 250,
};

typedef struct {
    const Ctl *ctl;
    HttpRequest *request;
    Arena arena;
    enq_client *client; // NULL until the first call.
    json_t *problem;
    bool is_invalid; // The problem is the server's refusal of the request itself.
} Question;

static json_t *json_of_problem(const char *message) {
    return json_pack("{so}", "problem", json_of_string(message));
}

static void find_server(Question *question) {
    Survey survey;
    survey_take(question->ctl, SURVEY_UNTIL_SERVING, &survey);
    enq_options options = ctl_client_options(question->ctl);
    options.timeout_ms = ANSWER_MS;
    enq_result result = ENQ_OK;
    if (!survey.serving)
        question->problem = json_of_problem(survey_problem(&survey));
    else if ((result = host_observe(survey.serving, options, (RawOptions){0}, &question->client)))
        question->problem = json_of_problem(last_message(result));
    survey_free(&survey);
}

// NULL if it has set the problem.
static const Enq__InspectReply *call(Question *question, Enq__InspectRequest command) {
    if (!question->client)
        find_server(question);
    enq_result result = question->problem ? ENQ_OK : inspect_call(question->client, command);
    question->is_invalid = result == ENQ_INVALID;
    if (result != ENQ_OK)
        question->problem = json_of_problem(last_message(result));
    return question->problem ? NULL : inspect_reply();
}

static json_t *answer_locks(Question *question) {
    Enq__ListRequest list = ENQ__LIST_REQUEST__INIT;
    const char *problem = search_read_list(question->request, &question->arena, &list);
    if (problem)
        return json_of_problem(problem);
    json_t *rows = json_array();
    const Enq__ListPage *page;
    uint64_t deadline_us = steady_us() + SEARCH_MS * US_PER_MS;
    do {
        const Enq__InspectReply *reply = call(question, INSPECT(LIST, list, &list));
        if (!reply) {
            json_decref(rows);
            return question->problem;
        }
        page = reply->list;
        for (size_t i = 0; i < page->n_rows; i++)
            json_array_append_new(rows,
                                  json_of_listed_row(page->rows[i], page->holders[i], page->now_s));
        list.cursor = page->cursor;
        list.limit -= page->n_rows;
    } while (list.cursor && list.limit > 0 && steady_us() < deadline_us);
    return json_pack("{so sI sI}", "locks", rows, "next", (json_int_t)list.cursor, "in_table",
                     (json_int_t)page->locks);
}

// Empty if the search is not for something that could be locked.
static json_t *answer_why(Question *question) {
    Enq__WhyRequest key = ENQ__WHY_REQUEST__INIT;
    if (!search_read_key(question->request, &question->arena, &key))
        return json_object();
    const Enq__InspectReply *reply = call(question, INSPECT(WHY, why, &key));
    if (question->is_invalid)
        json_object_clear(question->problem);
    if (!reply)
        return question->problem;
    return json_pack("{so so so}", "name", json_of_bytes(key.name), "argument",
                     json_of_bytes(without_padding(key.argument)), "why",
                     json_of_explanation(reply->why));
}

static json_t *answer_waiters(Question *question) {
    Enq__WhyRequest queue = ENQ__WHY_REQUEST__INIT;
    queue.whole_queue = true;
    const Enq__InspectReply *reply = call(question, INSPECT(WHY, why, &queue));
    return reply ? json_of_explanation(reply->why) : question->problem;
}

static json_t *answer_top(Question *question) {
    Enq__TopRequest top = ENQ__TOP_REQUEST__INIT;
    top.count = TOP_ENTRIES;
    const Enq__InspectReply *reply = call(question, INSPECT(TOP, top, &top));
    return reply ? json_of_top(reply->top) : question->problem;
}

json_t *question_answer(const Ctl *ctl, const char *name, HttpRequest *request) {
    static const struct {
        const char *name;
        json_t *(*answer)(Question *question);
    } kinds[] = {
        {"locks", answer_locks},
        {"why", answer_why},
        {"waiters", answer_waiters},
        {"top", answer_top},
    };
    Question question = {ctl, request, .problem = NULL};
    json_t *answer = NULL;
    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++)
        if (strcmp(name, kinds[i].name) == 0)
            answer = kinds[i].answer(&question);
    if (question.client)
        enq_close(question.client, 0);
    arena_free(&question.arena);
    return answer;
}
