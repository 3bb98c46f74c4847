#include "common/net/name.h"

#include "common/base/clock.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

void name_init(Name *name, const char *host, uint16_t port) {
    *name = (Name){.port = port};
    snprintf(name->host, sizeof name->host, "%s", host);
    name->is_numeric = address_parse(host, port, &name->addresses.items[0]);
    name->addresses.count = name->is_numeric;
}

void name_clear(Name *name) {
    if (name->lookup)
        lookup_release(name->lookup);
    *name = (Name){0};
}

static void take_answer(Name *name) {
    const LookupResult *result = name->lookup ? lookup_result(name->lookup) : NULL;
    if (!result)
        return;
    name->problem = result->problem;
    if (!result->problem)
        name->addresses = result->addresses;
    for (size_t index = 0; index < name->addresses.count; index++)
        address_set_port(&name->addresses.items[index], name->port);
    lookup_release(name->lookup);
    name->lookup = NULL;
}

void name_refresh(Name *name) {
    take_answer(name);
    if (name->is_numeric || name->lookup || steady_ms() < name->due_ms)
        return;
    name->due_ms = steady_ms() + LOOKUP_INTERVAL_MS;
    name->lookup = lookup_start(name->host);
    if (!name->lookup)
        name->problem = "no further look-up can be started at present";
}

bool name_await(Name *name, uint32_t timeout_ms) {
    name_refresh(name);
    if (name->addresses.count == 0) {
        int ended = name->lookup ? lookup_descriptor(name->lookup) : -1;
        poll(&(struct pollfd){.fd = ended, .events = POLLIN}, 1, (int)timeout_ms);
        take_answer(name);
    }
    return name->addresses.count > 0;
}

const char *name_why_unknown(const Name *name) {
    return name->problem ? name->problem : "the name server has not answered";
}

// Returns 0 or an errno.
static int try_binding(Address address) {
    address_set_port(&address, 0);
    int probe = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int error = probe < 0 || bind(probe, &address.any, address_len(&address)) != 0 ? errno : 0;
    if (probe >= 0)
        close(probe);
    return error;
}

static Address own_address_of(const Name *name) {
    for (size_t index = 0; index < name->addresses.count; index++) {
        Address address = name->addresses.items[index];
        int error = try_binding(address);
        // "::" stands for every address, also under a kernel that has no IPv6.
        bool is_every = error == EAFNOSUPPORT && IN6_IS_ADDR_UNSPECIFIED(&address.v6.sin6_addr);
        if (!error || (is_every && address_parse("0.0.0.0", name->port, &address)))
            return address;
    }
    return name->addresses.items[0];
}

Address name_await_for_listening(const char *program, const char *host, uint16_t port) {
    Name name;
    name_init(&name, host, port);
    for (const char *said = NULL; !name_await(&name, LOOKUP_INTERVAL_MS);) {
        if (said != name_why_unknown(&name))
            fprintf(stderr, "%s: waiting to listen on %s: %s\n", program, host,
                    name_why_unknown(&name));
        said = name_why_unknown(&name);
    }
    Address address = own_address_of(&name);
    name_clear(&name);
    return address;
}
