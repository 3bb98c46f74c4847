// enqctl delete
#include "common/base/memory.h"
#include "deploy/enqctl/inspect/query.h"
#include "deploy/enqctl/inspect/rows.h"

#include <pwd.h>
#include <strings.h>
#include <unistd.h>

typedef struct {
    uint64_t token;
    uint32_t id;
} Target;

typedef struct {
    RowWriter writer;
    bool force;
    uint64_t table_id;
    Buffer targets;
    uint64_t in_use; // Of the rows shown: those that need force.
    uint64_t deleted, gone, kept;
} Cleanup;

static size_t target_count(const Cleanup *cleanup) {
    return cleanup->targets.len / sizeof(Target);
}

static bool preview_page(void *context, const Enq__ListPage *page) {
    Cleanup *cleanup = context;
    cleanup->table_id = page->table_id;
    for (size_t i = 0; i < page->n_rows; i++) {
        const Enq__Row *row = page->rows[i];
        rows_add(&cleanup->writer, row, page->holders[i], page->now_s);
        bool in_use = page->holders[i]->state != ENQ__HOLDER__STATE__DETACHED;
        cleanup->in_use += in_use;
        if (in_use && !cleanup->force)
            cleanup->kept++;
        else
            buffer_append(&cleanup->targets, &(Target){row->token, row->id}, sizeof(Target));
    }
    return !ferror(stdout);
}

static bool is_confirmed(const Ctl *ctl, const Cleanup *cleanup) {
    if (option_given(ctl, "--yes"))
        return true;
    if (cleanup->force && cleanup->in_use > 0)
        ctl_note(ctl, "%s of these may be in use: without the lock, two can change the same data",
                 count_text(cleanup->in_use).text);
    size_t count = target_count(cleanup);
    fprintf(stderr, "Delete %s lock%s? [y/N] ", count_text(count).text, plural(count));
    char answer[16] = "";
    if (!fgets(answer, sizeof answer, stdin) || !isatty(STDIN_FILENO))
        fputc('\n', stderr);
    answer[strcspn(answer, "\r\n")] = 0;
    return strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0;
}

static enq_result delete_some(enq_client *client, Cleanup *cleanup, Bytes who, size_t first) {
    Enq__ListedRow rows[DELETE_ROWS_MAX], *pointers[DELETE_ROWS_MAX];
    Enq__DeleteRequest request = ENQ__DELETE_REQUEST__INIT;
    request.rows = pointers;
    request.n_rows = MIN_OF(target_count(cleanup) - first, DELETE_ROWS_MAX);
    request.table_id = cleanup->table_id;
    request.force = cleanup->force;
    request.who = who;
    const Target *targets = (const Target *)cleanup->targets.data + first;
    for (size_t i = 0; i < request.n_rows; i++) {
        enq__listed_row__init(pointers[i] = &rows[i]);
        rows[i].id = targets[i].id;
        rows[i].token = targets[i].token;
    }
    enq_result result = inspect_call(client, INSPECT(DELETION, deletion, &request));
    const Enq__Deletion *deletion = result == ENQ_OK ? inspect_reply()->deletion : NULL;
    for (size_t i = 0; deletion && i < deletion->n_outcomes; i++) {
        cleanup->deleted += deletion->outcomes[i] == ENQ__DELETION__OUTCOME__DELETED;
        cleanup->gone += deletion->outcomes[i] == ENQ__DELETION__OUTCOME__GONE;
        cleanup->kept += deletion->outcomes[i] == ENQ__DELETION__OUTCOME__PROTECTED;
    }
    return result;
}

static enq_result delete_targets(Ctl *ctl, enq_client *client, Cleanup *cleanup) {
    const struct passwd *account = getpwuid(getuid());
    Bytes who = bytes_of_string(
        ctl_format(ctl, "%.60s on %.60s", account ? account->pw_name : "?", ctl->config->hostname));
    enq_result result = ENQ_OK;
    for (size_t at = 0; at < target_count(cleanup) && result == ENQ_OK; at += DELETE_ROWS_MAX)
        result = delete_some(client, cleanup, who, at);
    return result;
}

typedef struct {
    ExitCode code;
    const char *result;
    const char *message; // Or NULL.
} Ending;

static Ending failure(enq_result result, const char *message) {
    return (Ending){exit_code_of(result), enq_result_name(result), message};
}

static Ending carry_out(Ctl *ctl, enq_client *client, Cleanup *cleanup) {
    if (option_given(ctl, "--dry-run"))
        return (Ending){EXIT_DONE, "dry_run", NULL};
    if (ferror(stdout))
        return (Ending){EXIT_REFUSED, "cancelled", "the preview could not be shown"};
    if (target_count(cleanup) > 0 && !is_confirmed(ctl, cleanup))
        return (Ending){EXIT_REFUSED, "cancelled", "not confirmed; answer y, or pass --yes"};
    enq_result result = delete_targets(ctl, client, cleanup);
    if (result != ENQ_OK)
        return failure(result, last_message(result));
    if (cleanup->kept == 0)
        return (Ending){EXIT_DONE, "deleted", NULL};
    return (Ending){
        EXIT_REFUSED, "refused",
        "a lock that is handed over, or whose lease or time to live still runs, is deleted "
        "only with --force"};
}

static void print_ending(Ctl *ctl, const Cleanup *cleanup, Ending ending) {
    if (ctl->json) {
        // clang-format off
        rows_close_json(json_pack("{ss so* sI sI sI}",
            "result", ending.result,
            "message", ending.message ? json_of_bytes(bytes_of_string(ending.message)) : NULL,
            "deleted", (json_int_t)cleanup->deleted,
            "gone", (json_int_t)cleanup->gone,
            "kept", (json_int_t)cleanup->kept));
        // clang-format on
    } else if (cleanup->writer.count == 0) {
        print_line("no lock matches");
    } else {
        bool dry = option_given(ctl, "--dry-run");
        uint64_t count = dry ? target_count(cleanup) : cleanup->deleted;
        printf("%s %s lock%s", dry ? "would delete" : "deleted", count_text(count).text,
               plural(count));
        if (cleanup->gone)
            printf("; %s released or granted again since the preview",
                   count_text(cleanup->gone).text);
        if (cleanup->kept)
            printf("; %s in use and kept", count_text(cleanup->kept).text);
        putchar('\n');
    }
    if (ending.message)
        ctl_note(ctl, "%s", ending.message);
}

static int run_delete(Ctl *ctl) {
    Enq__Filter *filter = parse_filter(ctl);
    if (!filter && !option_given(ctl, "--all"))
        ctl_fail_usage(ctl, "delete needs a filter, or --all; see --help");
    Cleanup cleanup = {.writer.format = ctl->json ? ROWS_AS_JSON : ROWS_AS_TABLE,
                       .force = option_given(ctl, "--force")};
    enq_client *client = inspect_connect(ctl);
    enq_result result;
    const char *problem = list_pages(client, filter, preview_page, &cleanup, &result);
    if (problem && cleanup.writer.count == 0)
        ctl_fail(ctl, exit_code_of(result), enq_result_name(result), "%s", problem);
    rows_end(&cleanup.writer);
    Ending ending = problem ? failure(result, problem) : carry_out(ctl, client, &cleanup);
    print_ending(ctl, &cleanup, ending);
    buffer_free(&cleanup.targets);
    enq_close(client, ctl->timeout_ms);
    return ending.code;
}

const Command delete_command = {
    .name = "delete",
    .operands = "[NAME [ARG]]",
    .summary = "Delete other owners' locks, after a preview",
    .description =
        "Shows the locks that match every filter, asks, and deletes only those. A lock that was "
        "granted again meanwhile stays. Each deletion is written to the server's log, and a holder "
        "with a session is told."
        "\nWithout --force it deletes only detached locks, and exits with 1 if it kept others. A "
        "silent holder may still be at work, and its locks go by themselves when its lease ends.",
    .options =
        (const Option[]){
            ROW_FILTER_OPTIONS,
            {"--all", NULL, "Every lock; needed if there is no filter"},
            {"--force", NULL, "Also locks that are alive, silent, handed over or expiring"},
            {"--yes", NULL, "Do not ask"},
            {"--dry-run", NULL, "Only show what would be deleted"},
            {0},
        },
    .examples =
        (const Example[]){
            {"Remove one stuck lock", "enqctl delete VBAK 0000004711"},
            {"Clean up after an application host that is gone", "enqctl delete --host app3"},
            {0},
        },
    .operands_max = 2,
    .run = run_delete,
};
