#include "enqserver/arbiter/etcd_client.h"

#include "common/base/clock.h"
#include "common/base/memory.h"

#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    // A member forwards a write to its leader, and loses it without a word if that one is dead. So
    // each is asked again this often, while the first attempt goes on in case etcd is only slow.
    REPEAT_MS = 150,
    ATTEMPTS_PER_MEMBER = 2,
    IDLE_WAIT_MS = 60000,
};

typedef struct {
    CURL *curl;
    bool running;
    uint64_t call;
    Buffer reply;
    char error[CURL_ERROR_SIZE];
} Attempt;

typedef struct {
    char url[ETCD_URL_BYTES];
    Attempt attempts[ATTEMPTS_PER_MEMBER];
    EtcdAnswer last; // Of its latest attempt that ended.
    bool failed;     // In the present call.
} Member;

struct EtcdClient {
    CURLM *multi;
    struct curl_slist *headers;
    Member members[ETCD_ENDPOINTS_MAX];
    size_t member_count;

    uint64_t call;
    char *body; // NULL between calls.
    uint64_t repeat_at_ms;
    uint64_t deadline_ms;
};

static size_t receive(char *data, size_t size, size_t count, void *context) {
    Buffer *reply = context;
    if (reply->len + size * count > ETCD_REPLY_BYTES_MAX)
        return CURL_WRITEFUNC_ERROR;
    buffer_append(reply, data, size * count);
    return size * count;
}

static void attempt_init(EtcdClient *client, Member *member, Attempt *attempt,
                         const TlsFiles *tls) {
    char url[ETCD_URL_BYTES + 16];
    snprintf(url, sizeof url, "%s/v3/kv/txn", member->url);
    CURL *curl = attempt->curl = curl_easy_init();
    REQUIRE(curl != NULL);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PRIVATE, member);
    curl_easy_setopt(curl, CURLOPT_PROXY, ""); // Never one from the environment.
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, client->headers);
    // Giving up an attempt must close its connection, which HTTP/2 would keep though it is dead.
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)ETCD_CALL_MS_MAX);
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L); // Nor may it wait for a silent name server.
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &attempt->reply);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, attempt->error);
    curl_easy_setopt(curl, CURLOPT_SSLVERSION, CURL_SSLVERSION_TLSv1_2); // etcd 3.4 stops there.
    curl_easy_setopt(curl, CURLOPT_SSLCERT, tls->cert);
    curl_easy_setopt(curl, CURLOPT_SSLKEY, tls->key);
    // So that each new connection reads the files, and shows the certificate that is there now.
    curl_easy_setopt(curl, CURLOPT_CA_CACHE_TIMEOUT, 0L);
    curl_easy_setopt(curl, CURLOPT_SSL_SESSIONID_CACHE, 0L);
    if (tls->ca) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, tls->ca);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL); // Or the system's authorities count too.
    }
}

EtcdClient *etcd_client_new(const EtcdEndpoints *endpoints, const TlsFiles *tls) {
    REQUIRE(curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK);
    EtcdClient *client = allocate_zeroed(sizeof *client);
    client->multi = curl_multi_init();
    client->headers = curl_slist_append(NULL, "Content-Type: application/json");
    REQUIRE(client->multi && client->headers);
    client->member_count = endpoints->count;
    curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS,
                      (long)(endpoints->count * ATTEMPTS_PER_MEMBER));
    for (size_t index = 0; index < endpoints->count; index++) {
        Member *member = &client->members[index];
        memcpy(member->url, endpoints->urls[index], sizeof member->url);
        for (size_t slot = 0; slot < ATTEMPTS_PER_MEMBER; slot++)
            attempt_init(client, member, &member->attempts[slot], tls);
    }
    return client;
}

static void attempt_stop(EtcdClient *client, Attempt *attempt) {
    if (attempt->running)
        curl_multi_remove_handle(client->multi, attempt->curl);
    attempt->running = false;
}

void etcd_client_free(EtcdClient *client) {
    for (size_t index = 0; index < client->member_count; index++) {
        for (size_t slot = 0; slot < ATTEMPTS_PER_MEMBER; slot++) {
            Attempt *attempt = &client->members[index].attempts[slot];
            attempt_stop(client, attempt);
            curl_easy_cleanup(attempt->curl);
            buffer_free(&attempt->reply);
        }
    }
    curl_multi_cleanup(client->multi);
    curl_slist_free_all(client->headers);
    free(client->body);
    free(client);
    curl_global_cleanup();
}

// A free attempt; or else one of an earlier call; or else the second, so that the first goes on.
static Attempt *attempt_to_use(EtcdClient *client, Member *member) {
    Attempt *first = &member->attempts[0], *second = &member->attempts[1];
    if (!first->running || (second->running && first->call != client->call))
        return first;
    return second;
}

static void ask_members(EtcdClient *client) {
    for (size_t index = 0; index < client->member_count; index++) {
        Attempt *attempt = attempt_to_use(client, &client->members[index]);
        attempt_stop(client, attempt);
        attempt->call = client->call;
        attempt->reply.len = 0;
        attempt->running = true;
        curl_easy_setopt(attempt->curl, CURLOPT_COPYPOSTFIELDS, client->body);
        REQUIRE(curl_multi_add_handle(client->multi, attempt->curl) == CURLM_OK);
    }
    client->repeat_at_ms = steady_ms() + REPEAT_MS;
}

void etcd_client_begin(EtcdClient *client, const char *body) {
    REQUIRE(!client->body);
    client->call++;
    client->body = strdup(body);
    client->deadline_ms = steady_ms() + ETCD_CALL_MS_MAX;
    for (size_t index = 0; index < client->member_count; index++)
        client->members[index].failed = false;
    ask_members(client);
}

static EtcdAnswer answer_of(const Attempt *attempt, CURLcode result) {
    if (result != CURLE_OK)
        return etcd_problem(
            "no answer",
            bytes_of_string(*attempt->error ? attempt->error : curl_easy_strerror(result)));
    long status = 0;
    curl_easy_getinfo(attempt->curl, CURLINFO_RESPONSE_CODE, &status);
    return etcd_txn_answer(status, buffer_bytes(&attempt->reply));
}

// Ends the attempts that are over. Returns true if one of them answers the present call.
static bool collect(EtcdClient *client, EtcdAnswer *answer) {
    bool answered = false;
    int left;
    for (CURLMsg *message; (message = curl_multi_info_read(client->multi, &left));) {
        Member *member = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &member);
        Attempt *attempt = &member->attempts[member->attempts[1].curl == message->easy_handle];
        member->last = answer_of(attempt, message->data.result);
        attempt_stop(client, attempt);
        if (!client->body || attempt->call != client->call)
            continue;
        member->failed = member->last.cluster_id == 0;
        if (!member->failed) {
            *answer = member->last;
            answered = true;
        }
    }
    return answered;
}

// Members of two clusters would each hold a record, and let two servers serve.
static void check_one_cluster(const EtcdClient *client, EtcdAnswer *answer) {
    for (size_t index = 0; index < client->member_count; index++) {
        uint64_t cluster_id = client->members[index].last.cluster_id;
        if (cluster_id != 0 && cluster_id != answer->cluster_id) {
            *answer = etcd_problem("enq/etcd/endpoints",
                                   bytes_of_string("they belong to different etcd clusters"));
            return;
        }
    }
}

static bool is_hopeless(const EtcdClient *client) {
    bool all_failed = true;
    for (size_t index = 0; index < client->member_count; index++)
        all_failed &= client->members[index].failed;
    // The caller may ask again at once, so even a quick failure takes one interval.
    return steady_ms() >= (all_failed ? client->repeat_at_ms : client->deadline_ms);
}

static EtcdAnswer failure_of(const EtcdClient *client) {
    EtcdAnswer answer = {0};
    FILE *text = fmemopen(answer.problem, sizeof answer.problem - 1, "w");
    REQUIRE(text != NULL);
    for (size_t index = 0; index < client->member_count; index++) {
        const Member *member = &client->members[index];
        fprintf(text, "%s%s: %s", index ? "; " : "etcd at ", member->url,
                member->failed ? member->last.problem : "no answer in time");
    }
    fclose(text);
    return answer;
}

bool etcd_client_poll(EtcdClient *client, EtcdAnswer *answer) {
    int64_t wait_ms = client->body ? (int64_t)(client->repeat_at_ms - steady_ms()) : IDLE_WAIT_MS;
    int running;
    curl_multi_poll(client->multi, NULL, 0, (int)MAX_OF(wait_ms, 0), NULL);
    curl_multi_perform(client->multi, &running);
    if (collect(client, answer)) {
        check_one_cluster(client, answer);
    } else if (client->body && is_hopeless(client)) {
        *answer = failure_of(client);
    } else {
        if (client->body && steady_ms() >= client->repeat_at_ms)
            ask_members(client);
        return false;
    }
    free(client->body);
    client->body = NULL;
    return true;
}

void etcd_client_wake(EtcdClient *client) {
    curl_multi_wakeup(client->multi);
}
