#include "enqserver/arbiter/etcd_client.h"

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "enqserver/arbiter/etcd_member.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    // A member forwards a write to its leader, and loses it without a word if that one is dead. So
    // each is asked again this often, while the first attempt goes on in case etcd is only slow.
    REPEAT_MS = 150,
    IDLE_WAIT_MS = 60000,
};

struct EtcdClient {
    CURLM *multi;
    EtcdMember members[ETCD_ENDPOINTS_MAX];
    size_t member_count;

    EtcdCall call;
    uint64_t repeat_at_ms;
    uint64_t deadline_ms;
};

#define EACH_MEMBER(client, member)                                                                \
    for (EtcdMember * (member) = (client)->members;                                                \
         (member) < (client)->members + (client)->member_count; (member)++)

EtcdClient *etcd_client_new(const EtcdEndpoints *endpoints, const Config *config) {
    REQUIRE(curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK);
    EtcdClient *client = allocate_zeroed(sizeof *client);
    client->multi = curl_multi_init();
    REQUIRE(client->multi != NULL);
    client->member_count = endpoints->count;
    curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS,
                      (long)(endpoints->count * ETCD_ATTEMPTS_PER_MEMBER));
    for (size_t index = 0; index < endpoints->count; index++)
        etcd_member_init(&client->members[index], client->multi, &client->call,
                         &endpoints->items[index], config);
    return client;
}

void etcd_client_free(EtcdClient *client) {
    EACH_MEMBER (client, member) {
        etcd_member_free(member);
    }
    curl_multi_cleanup(client->multi);
    free(client->call.body);
    free(client);
    curl_global_cleanup();
}

static void ask_members(EtcdClient *client, void (*ask)(EtcdMember *member)) {
    EACH_MEMBER (client, member) {
        ask(member);
    }
    client->repeat_at_ms = steady_ms() + REPEAT_MS;
}

void etcd_client_begin(EtcdClient *client, const char *body) {
    REQUIRE(!client->call.body);
    client->call = (EtcdCall){client->call.number + 1, strdup(body)};
    client->deadline_ms = steady_ms() + ETCD_CALL_MS_MAX;
    ask_members(client, etcd_member_begin_call);
}

// Ends the requests that are over. Returns true if one of them answers the present call.
static bool collect(EtcdClient *client, EtcdAnswer *answer) {
    bool answered = false;
    int left;
    for (CURLMsg *message; (message = curl_multi_info_read(client->multi, &left));) {
        EtcdMember *member = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &member);
        if (etcd_member_take(member, message->easy_handle, message->data.result)) {
            *answer = member->last;
            answered = true;
        }
    }
    return answered;
}

// Members of two clusters would each hold a record, and let two servers serve.
static void check_one_cluster(EtcdClient *client, EtcdAnswer *answer) {
    EACH_MEMBER (client, member) {
        if (member->last.cluster_id != 0 && member->last.cluster_id != answer->cluster_id) {
            *answer = etcd_problem("enq/etcd/endpoints",
                                   bytes_of_string("they belong to different etcd clusters"));
            return;
        }
    }
}

static bool is_hopeless(EtcdClient *client) {
    bool all_failed = true;
    EACH_MEMBER (client, member) {
        all_failed &= member->failed;
    }
    // The caller may ask again at once, so even a quick failure takes one interval.
    return steady_ms() >= (all_failed ? client->repeat_at_ms : client->deadline_ms);
}

// Neighbours with the same problem share its text.
static EtcdAnswer failure_of(EtcdClient *client) {
    EtcdAnswer answer = {0};
    FILE *text = fmemopen(answer.problem, sizeof answer.problem - 1, "w");
    REQUIRE(text != NULL);
    fputs("etcd at ", text);
    EACH_MEMBER (client, member) {
        bool is_last = member + 1 == client->members + client->member_count;
        const char *problem = etcd_member_problem(member);
        if (!is_last && strcmp(problem, etcd_member_problem(member + 1)) == 0)
            fprintf(text, "%s, ", member->url);
        else
            fprintf(text, "%s: %s%s", member->url, problem, is_last ? "" : "; ");
    }
    fclose(text);
    return answer;
}

bool etcd_client_poll(EtcdClient *client, EtcdAnswer *answer) {
    EtcdCall *call = &client->call;
    int64_t wait_ms = call->body ? (int64_t)(client->repeat_at_ms - steady_ms()) : IDLE_WAIT_MS;
    int running;
    curl_multi_poll(client->multi, NULL, 0, (int)MAX_OF(wait_ms, 0), NULL);
    curl_multi_perform(client->multi, &running);
    if (collect(client, answer)) {
        check_one_cluster(client, answer);
    } else if (call->body && is_hopeless(client)) {
        *answer = failure_of(client);
    } else {
        if (call->body && steady_ms() >= client->repeat_at_ms)
            ask_members(client, etcd_member_ask);
        return false;
    }
    free(call->body);
    call->body = NULL;
    return true;
}

void etcd_client_wake(EtcdClient *client) {
    curl_multi_wakeup(client->multi);
}
