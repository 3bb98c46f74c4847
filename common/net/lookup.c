#include "common/net/lookup.h"

#include "common/base/memory.h"
#include "common/base/threads.h"

#include <netdb.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct Lookup {
    char host[HOST_BYTES_MAX + 1];
    atomic_int holders; // Its thread is one.
    atomic_bool has_ended;
    int ended;
    LookupResult result;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static Lookup *running[LOOKUPS_MAX];

static void lock(void) {
    pthread_mutex_lock(&mutex);
}

static void unlock(void) {
    pthread_mutex_unlock(&mutex);
}

void lookup_release(Lookup *lookup) {
    if (atomic_fetch_sub(&lookup->holders, 1) > 1)
        return;
    close(lookup->ended);
    free(lookup);
}

static LookupResult ask_resolver(const char *host) {
    struct addrinfo *found = NULL;
    int error = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (error)
        return (LookupResult){.problem = error == EAI_NONAME || error == EAI_NODATA
                                             ? "the name is not known"
                                             : "the name cannot be looked up at present"};
    LookupResult result = {0};
    Addresses *addresses = &result.addresses;
    for (const struct addrinfo *at = found; at && addresses->count < NAME_ADDRESSES_MAX;
         at = at->ai_next) {
        Address address = address_from(at->ai_addr);
        if (addresses_find(addresses, &address) == addresses->count)
            addresses->items[addresses->count++] = address;
    }
    freeaddrinfo(found);
    return result;
}

static void *run(void *context) {
    Lookup **place = context, *lookup = *place;
    LookupResult result = ask_resolver(lookup->host);
    lock();
    *place = NULL;
    lookup->result = result;
    lookup->has_ended = true;
    eventfd_write(lookup->ended, 1);
    lookup_release(lookup);
    unlock();
    return NULL;
}

// A child has none of the threads. It leaves the descriptors alone, which the parent shares.
static void end_all_in_child(void) {
    for (Lookup **place = running; place < running + LOOKUPS_MAX; place++) {
        if (!*place)
            continue;
        (*place)->result.problem = "the process has forked";
        (*place)->has_ended = true;
        lookup_release(*place);
        *place = NULL;
    }
    unlock();
}

static void install_fork_handlers(void) {
    pthread_atfork(lock, unlock, end_all_in_child);
}

void lookup_watch_for_forks(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_fork_handlers);
}

static Lookup *start_in(Lookup **place, const char *host) {
    int ended = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (ended < 0)
        return NULL;
    Lookup *lookup = *place = allocate_zeroed(sizeof *lookup);
    snprintf(lookup->host, sizeof lookup->host, "%s", host);
    lookup->holders = 1;
    lookup->ended = ended;
    pthread_t thread;
    if (thread_start(&thread, run, place) == 0) {
        pthread_detach(thread);
        return lookup;
    }
    lookup_release(lookup);
    return *place = NULL;
}

Lookup *lookup_start(const char *host) {
    lookup_watch_for_forks();
    lock();
    Lookup *lookup = NULL, **vacant = NULL;
    for (Lookup **place = running; place < running + LOOKUPS_MAX; place++) {
        if (!*place)
            vacant = place;
        else if (strcasecmp((*place)->host, host) == 0)
            lookup = *place;
    }
    if (!lookup && vacant)
        lookup = start_in(vacant, host);
    if (lookup)
        lookup->holders++;
    unlock();
    return lookup;
}

const LookupResult *lookup_result(const Lookup *lookup) {
    return lookup->has_ended ? &lookup->result : NULL;
}

int lookup_descriptor(const Lookup *lookup) {
    return lookup->ended;
}
