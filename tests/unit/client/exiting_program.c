// Opens clients with the certificates in the current directory, and returns from main while their
// background threads shake hands.
//
//     exiting_program HOSTS libenq|program PAUSE_US      The word says who sets OpenSSL up.
#include <enq.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static enq_client *clients[4];

// It ends with its threads running, so OpenSSL cannot free what it keeps for each of them.
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__attribute__((visibility("default"))) const char *__asan_default_options(void) {
    return "detect_leaks=0";
}

// Runs last, so the background threads meet whatever the other handlers have done.
static void linger(void) {
    usleep(10000);
}

int main(int argc, char **argv) {
    if (argc != 4 || atexit(linger) != 0)
        return 2;
    if (strcmp(argv[2], "program") == 0)
        OPENSSL_init_ssl(0, NULL);
    enq_options options = {.size = sizeof options,
                           .hosts = argv[1],
                           .tls_ca = "ca.pem",
                           .tls_certificate = "cert.pem",
                           .tls_key = "key.pem"};
    for (size_t i = 0; i < sizeof clients / sizeof *clients; i++)
        if (enq_open(&options, &clients[i]) != ENQ_OK)
            return 1;
    usleep((useconds_t)strtoul(argv[3], NULL, 10));
    return 0;
}
