#include "deploy/enqctl/frame/process.h"
#include "tests/bench/clients/clients.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    TIMEOUT_MS = 60000
};

void check(enq_result result, const char *message) {
    if (result == ENQ_OK)
        return;
    fprintf(stderr, "enq-clients: %s: %s\n", enq_result_name(result), message);
    exit(1);
}

void say_ready(void) {
    puts("ready");
    fflush(stdout);
}

static void use_tls(enq_options *options, const char *folder) {
    static char ca[PATH_MAX], certificate[PATH_MAX], key[PATH_MAX];
    snprintf(ca, sizeof ca, "%s/ca.pem", folder);
    snprintf(certificate, sizeof certificate, "%s/cert.pem", folder);
    snprintf(key, sizeof key, "%s/key.pem", folder);
    options->tls_ca = ca;
    options->tls_certificate = certificate;
    options->tls_key = key;
}

static bool run(enq_options options, int count, char **words) {
    if (count == 1 && strcmp(words[0], "probe") == 0) {
        probe_run(options);
        return true;
    }
    if (count == 5 && strcmp(words[0], "hold") == 0) {
        uint64_t per_owner = strtoull(words[2], NULL, 10);
        options.lease_ms = (uint32_t)strtoul(words[4], NULL, 10);
        if (per_owner > 0)
            hold_run(options, strtoull(words[1], NULL, 10), per_owner, words[3][0]);
        return per_owner > 0;
    }
    if (count == 6 && strcmp(words[0], "owners") == 0)
        return owners_run(options, words[1], strtoull(words[2], NULL, 10),
                          strtoul(words[3], NULL, 10), strtoul(words[4], NULL, 10),
                          strtod(words[5], NULL));
    return count == 3 &&
           traffic_run(options, words[0], strtoul(words[1], NULL, 10), strtod(words[2], NULL));
}

int main(int argc, char **argv) {
    catch_stop_signals();
    if (argc > 3) {
        enq_options options = {.size = sizeof options, .hosts = argv[1], .timeout_ms = TIMEOUT_MS};
        if (strcmp(argv[2], "-") != 0)
            use_tls(&options, argv[2]);
        if (run(options, argc - 3, argv + 3))
            return 0;
    }
    fputs("usage: enq-clients HOSTS TLS_FOLDER|- probe\n"
          "       enq-clients HOSTS TLS_FOLDER|- hold LOCKS PER_OWNER MODE LEASE_MS\n"
          "       enq-clients HOSTS TLS_FOLDER|- owners STEP OWNERS CONNECTIONS DEPTH SECONDS\n"
          "       enq-clients HOSTS TLS_FOLDER|- transaction|hot-key|batch CONNECTIONS SECONDS\n",
          stderr);
    return 2;
}
