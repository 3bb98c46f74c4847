// enqctl lock, unlock, release and hand-over.
#include "deploy/enqctl/locking.h"

#include "deploy/enqctl/frame/process.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    SIGNAL_CHECK_MS = 100
};

// An empty id, as from an unset shell variable, must not quietly mean "the default".
const char *owner_option(Ctl *ctl, const char *name, bool required) {
    const char *id = option_text(ctl, name, NULL);
    if (!id && required)
        ctl_fail_usage(ctl, "%s needs %s ID", ctl->command->name, name);
    if (id && (!*id || strlen(id) > OWNER_BYTES_MAX))
        ctl_fail_usage(ctl, "%s must have 1 to %d bytes", name, OWNER_BYTES_MAX);
    return id;
}

static char parse_mode(Ctl *ctl) {
    const char *text = option_text(ctl, "--mode", "E");
    char mode = (char)toupper((unsigned char)text[0]);
    if (strlen(text) != 1 || !strchr("ESXORUVWC", mode))
        ctl_fail_usage(ctl, "--mode must be one of E, S, X, O, R, U, V, W and C, not '%s'", text);
    return mode;
}

char parse_holding_mode(Ctl *ctl) {
    char mode = parse_mode(ctl);
    if (!strchr("ESXO", mode))
        ctl_fail_usage(ctl, "%s needs a --mode that takes a lock: E, S, X or O",
                       ctl->command->name);
    return mode;
}

uint32_t parse_ttl_ms(Ctl *ctl) {
    uint32_t ttl_ms = (uint32_t)option_duration_ms(ctl, "--ttl", 0, TTL_MS_MAX);
    if (option_given(ctl, "--ttl") && ttl_ms < TTL_MS_MIN)
        ctl_fail_usage(ctl, "--ttl must be at least %s", time_left_text(TTL_MS_MIN).text);
    return ttl_ms;
}

void refuse_update_owner(Ctl *ctl, const char *option) {
    if (option_given(ctl, "--update-owner") ||
        option_number(ctl, "--scope", ENQ_SCOPE_DIALOG, 1, ENQ_SCOPE_BOTH) != ENQ_SCOPE_DIALOG)
        ctl_fail_usage(ctl, "%s goes with neither --update-owner nor --scope 2 or 3", option);
}

static const char *parse_owner(Ctl *ctl) {
    // Elsewhere, a made-up owner could be left with locks that never end.
    bool can_make_one = ctl->command->takes_program || option_given(ctl, "--ttl");
    const char *given = owner_option(ctl, "--owner", !can_make_one);
    if (given)
        return given;
    char *made = arena_allocate(&ctl->arena, ENQ_OWNER_SIZE);
    enq_make_owner(made);
    return made;
}

enq_request parse_lock_request(Ctl *ctl) {
    size_t count = ctl->operand_count / 2;
    enq_entry *entries = arena_allocate(&ctl->arena, count * sizeof *entries);
    for (size_t i = 0; i < count; i++)
        entries[i] = (enq_entry){
            .name = ctl->operands[2 * i],
            .argument = parse_argument(ctl, ctl->operands[2 * i + 1]),
            .mode = parse_mode(ctl),
            .scope = (unsigned char)option_number(ctl, "--scope", 0, 1, ENQ_SCOPE_BOTH),
        };
    enq_labels *labels = arena_allocate(&ctl->arena, sizeof *labels);
    *labels = (enq_labels){.user = option_text(ctl, "--user", NULL)};
    return (enq_request){
        .size = sizeof(enq_request),
        .owner = parse_owner(ctl),
        .update_owner = owner_option(ctl, "--update-owner", false),
        .locks = entries,
        .lock_count = count,
        .labels = labels,
        .wait_ms = (uint32_t)option_duration_ms(ctl, "--wait", 0, WAIT_MS_MAX),
    };
}

static const char *describe_holder(Ctl *ctl, const enq_row *row) {
    bool two_owners =
        *row->owner && *row->update_owner && strcmp(row->owner, row->update_owner) != 0;
    const char *user = row->labels.user, *host = row->labels.host;
    const char *expiry = row->time_left_ms ? ctl_format(ctl, ", expires in %s",
                                                        time_left_text(row->time_left_ms).text)
                                           : "";
    return ctl_format(ctl, "%s %s is held in mode %c by %s%s%s%s (user %s on %s)%s", row->name,
                      row->argument, row->mode, *row->owner ? row->owner : row->update_owner,
                      two_owners ? " and " : "", two_owners ? row->update_owner : "",
                      row->backup ? ", handed over" : "", user && *user ? user : "unknown",
                      host && *host ? host : "an unknown host", expiry);
}

static const char *describe_refusal(Ctl *ctl, const enq_request *request, enq_result result) {
    const enq_reply *reply = enq_last_reply();
    const char *text =
        reply->row ? describe_holder(ctl, reply->row) : raw_last_reply()->detail->message;
    if (!*text && reply->lock_index < request->lock_count)
        text = ctl_format(ctl, "%s %s is not granted", request->locks[reply->lock_index].name,
                          request->locks[reply->lock_index].argument);
    for (size_t i = 0; i < reply->cycle_count; i++)
        text = ctl_format(ctl, "%s%s%s", text, i ? " waits for " : "; ", reply->cycle[i]);
    if (reply->retry_after_ms)
        text = ctl_format(ctl, "%s; try again in %s", text,
                          duration_text(reply->retry_after_ms * US_PER_MS).text);
    return ctl_format(ctl, "%s: %s", enq_result_name(result), text);
}

ExitCode report_refusal(Ctl *ctl, const enq_request *request, enq_result result) {
    const char *message = describe_refusal(ctl, request, result);
    if (!ctl->json) {
        ctl_note(ctl, "%s", message);
        return exit_code_of(result);
    }
    const Enq__Detail *detail = raw_last_reply()->detail;
    json_t *cycle = detail->n_cycle ? json_array() : NULL;
    for (size_t i = 0; i < detail->n_cycle; i++)
        json_array_append_new(cycle, json_of_bytes(detail->cycle[i]));
    // clang-format off
    print_json(json_pack("{ss so sI so* so* so*}",
        "result", enq_result_name(result),
        "message", json_of_string(message),
        "lock_index", (json_int_t)detail->lock_index,
        "holder", detail->holder ? json_of_row(detail->holder) : NULL,
        "cycle", cycle,
        "retry_after_ms", detail->retry_after_ms ? json_integer(detail->retry_after_ms) : NULL));
    // clang-format on
    return exit_code_of(result);
}

enq_result lock_interruptibly(enq_client *client, const enq_request *request) {
    catch_stop_signals();
    enq_call call = 0;
    enq_result result = enq_start_lock(client, request, 0, &call);
    if (result != ENQ_OK)
        return result;
    bool cancelled = false;
    while ((result = enq_wait(client, call, SIGNAL_CHECK_MS)) == ENQ_PENDING) {
        if (stop_signal() && !cancelled) {
            enq_cancel(client, call);
            cancelled = true;
        }
    }
    return result;
}

int close_client(Ctl *ctl, enq_client *client, ExitCode code) {
    // A call that timed out has used its time; undoing it gets only a moment more.
    enq_close(client, code == EXIT_UNREACHABLE ? SIGNAL_CHECK_MS : ctl->timeout_ms);
    return code;
}

static void print_grant(Ctl *ctl, const enq_request *request) {
    const enq_reply *reply = enq_last_reply();
    bool has_lifetime = request->ttl_ms && reply->token;
    if (ctl->json)
        // clang-format off
        print_json(json_pack("{ss sI so* so*}",
            "result", "granted",
            "token", (json_int_t)reply->token,
            "owner", has_lifetime ? json_of_string(request->owner) : NULL,
            "time_left_ms", has_lifetime ? json_integer(reply->time_left_ms) : NULL));
    // clang-format on
    else if (has_lifetime)
        print_line("granted, token %" PRIu64 ", owner %s, expires in %s", reply->token,
                   request->owner, time_left_text(reply->time_left_ms).text);
    else if (reply->token)
        print_line("granted, token %" PRIu64, reply->token);
    else
        print_line("would be granted");
}

static int run_lock(Ctl *ctl) {
    enq_request request = parse_lock_request(ctl);
    request.ttl_ms = parse_ttl_ms(ctl);
    if (request.ttl_ms)
        refuse_update_owner(ctl, "--ttl");
    else
        request.flags = ENQ_DETACHED;
    enq_client *client = ctl_connect_by_hand(ctl, false);
    enq_result result = lock_interruptibly(client, &request);
    if (result != ENQ_OK) {
        ExitCode code = report_refusal(ctl, &request, result);
        if (result == ENQ_OUTCOME_UNKNOWN)
            ctl_note(ctl, "the lock may have been granted; see enqctl list --owner %s",
                     request.owner);
        return close_client(ctl, client, code);
    }
    print_grant(ctl, &request);
    return close_client(ctl, client, EXIT_DONE);
}

#define FORCE_OPTION                                                                               \
    { "--force", NULL, "Also if the owner belongs to a live session" }

// As ctl_check, for a command that takes locks from an owner.
static void check_taking(Ctl *ctl, enq_client *client, enq_result result) {
    if (result != ENQ_REFUSED) {
        ctl_check(ctl, result);
        return;
    }
    const enq_row *row = enq_last_reply()->row;
    const char *message = ctl_format(
        ctl,
        "refused: %s%s%s; its program may be in the middle of a write. To go ahead, add --force",
        last_message(result), row ? ": " : "", row ? describe_holder(ctl, row) : "");
    close_client(ctl, client, EXIT_REFUSED);
    ctl_fail(ctl, EXIT_REFUSED, enq_result_name(result), "%s", message);
}

static int run_unlock(Ctl *ctl) {
    enq_request request = parse_lock_request(ctl);
    request = (enq_request){
        .size = sizeof request,
        .owner = request.owner,
        .update_owner = request.update_owner,
        .unlocks = request.locks,
        .unlock_count = request.lock_count,
        .flags = ENQ_DETACHED,
    };
    enq_client *client = ctl_connect_by_hand(ctl, option_given(ctl, "--force"));
    check_taking(ctl, client, enq_lock(client, &request, NULL));
    const enq_reply *reply = enq_last_reply();
    size_t unlocked = request.unlock_count - reply->not_held_count;
    json_t *not_held = json_array();
    for (size_t i = 0; i < reply->not_held_count; i++) {
        uint32_t index = reply->not_held[i];
        json_array_append_new(not_held, json_integer(index));
        if (!ctl->json && index < request.unlock_count)
            print_line("not held: %s %s", request.unlocks[index].name,
                       request.unlocks[index].argument);
    }
    if (ctl->json)
        print_json(json_pack("{ss sI sO}", "result", unlocked ? "unlocked" : "not_held", "count",
                             (json_int_t)unlocked, "not_held", not_held));
    else if (unlocked)
        print_line("unlocked %zu", unlocked);
    json_decref(not_held);
    return close_client(ctl, client, EXIT_DONE);
}

static int report_slots(Ctl *ctl, enq_client *client, const char *result, const char *verb) {
    uint64_t count = enq_last_reply()->count;
    if (ctl->json)
        print_json(json_pack("{ss sI}", "result", result, "count", (json_int_t)count));
    else
        print_line("%s %s slot%s", verb, count_text(count).text, count == 1 ? "" : "s");
    return close_client(ctl, client, EXIT_DONE);
}

static int run_release(Ctl *ctl) {
    const char *owner = owner_option(ctl, "--owner", false);
    const char *update_owner = owner_option(ctl, "--update-owner", false);
    if (!owner && !update_owner)
        ctl_fail_usage(ctl, "release needs --owner ID or --update-owner ID");
    enq_client *client = ctl_connect_by_hand(ctl, option_given(ctl, "--force"));
    check_taking(ctl, client,
                 update_owner ? enq_release(client, owner, update_owner, 0)
                              : enq_release(client, owner, owner, ENQ_KEEP_HANDED_OVER));
    return report_slots(ctl, client, "released", "released");
}

static int run_hand_over(Ctl *ctl) {
    const char *update_owner = owner_option(ctl, "--update-owner", true);
    enq_client *client = ctl_connect_by_hand(ctl, option_given(ctl, "--force"));
    check_taking(ctl, client, enq_hand_over(client, update_owner, 0));
    return report_slots(ctl, client, "handed_over", "handed over");
}

const Command lock_command = {
    .name = "lock",
    .operands = "NAME ARG [NAME ARG ...]",
    .summary = "Take locks, all or none",
    .description =
        "The locks stay until they are unlocked or released. With --ttl they also end when "
        "that time has passed, unless the owner is renewed or locks again. "
        "A grant prints its fencing token, and a refusal names the holder. Put -- "
        "before a NAME or ARG that looks like an option.",
    .options =
        (const Option[]){
            {"--owner", "ID", "The owner; required, but with --ttl the default is a new one"},
            {"--ttl", "DURATION", "The owner's time to live, from 1s to 7d: 90s, 15m, 1h30m"},
            LOCK_OPTIONS,
            {0},
        },
    .examples =
        (const Example[]){
            {"Lock one order", "enqctl lock VBAK 0000004711 --owner alice"},
            {"For an edit that may be abandoned",
             "enqctl lock VBAK 0000004711 --ttl 15m --owner edit-17"},
            {"Read every item of it, waiting up to 5 s",
             "enqctl lock VBAP 0000004711@@@@@@ --generic --mode S --wait 5 --owner bob"},
            {0},
        },
    .operands_min = 2,
    .operands_max = SIZE_MAX,
    .takes_pairs = true,
    .run = run_lock,
};

const Command unlock_command = {
    .name = "unlock",
    .operands = "NAME ARG [NAME ARG ...]",
    .summary = "Undo one lock call",
    .description = "Takes 1 from the count of the lock with exactly this name, argument and mode. "
                   "Unlocking what is not held is no error, and is reported.",
    .options =
        (const Option[]){{"--owner", "ID", "The owner; required"}, FORCE_OPTION, LOCK_OPTIONS, {0}},
    .examples =
        (const Example[]){{"Unlock one order", "enqctl unlock VBAK 0000004711 --owner alice"}, {0}},
    .operands_min = 2,
    .operands_max = SIZE_MAX,
    .takes_pairs = true,
    .run = run_unlock,
};

const Command release_command = {
    .name = "release",
    .summary = "Release everything that an owner holds",
    .options =
        (const Option[]){
            {"--owner", "ID",
             "Alone: release both kinds of slot with this id, except handed-over ones"},
            {"--update-owner", "ID", "Release this update owner's slots, handed over or not"},
            FORCE_OPTION,
            {0},
        },
    .examples =
        (const Example[]){
            {"End a dialog", "enqctl release --owner alice"},
            {"End an update task", "enqctl release --update-owner posting-17"},
            {0},
        },
    .run = run_release,
};

const Command hand_over_command = {
    .name = "hand-over",
    .summary = "Pass an update owner's locks to the update task",
    .description = "The locks get the backup flag, and outlive even the loss of both copies of the "
                   "table. They stay until release --update-owner.",
    .options =
        (const Option[]){{"--update-owner", "ID", "The update owner; required"}, FORCE_OPTION, {0}},
    .examples =
        (const Example[]){
            {"Commit with an update to run", "enqctl hand-over --update-owner posting-17"}, {0}},
    .run = run_hand_over,
};
