// The command line, and the checks that come before anything is changed.
#include "common/base/text.h"
#include "common/daemon/internal.h"
#include "common/net/address.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// Other threads may be running, so no exit handler may.
void daemon_exit(const Daemon *daemon, int status, const char *format, ...) {
    char message[2 * VALUE_BYTES_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    Buffer printable = {0};
    text_append_printable(&printable, bytes_of_string(message));
    fprintf(stderr, "%s: %.*s\n", daemon->kind->name, (int)printable.len, printable.data);
    _exit(status);
}

static void print_help(const DaemonKind *kind) {
    printf("Usage: %s [--reload] [pf=PROFILE] [KEY=VALUE ...]\n\n%s\n"
           "It stays in the foreground, and stops cleanly on SIGTERM. The command line wins over\n"
           "the profile, and the profile over the DEFAULT.PFL beside it.\n\n"
           "SIGHUP has it read the profile again. So does a second call with --reload, which says\n"
           "what came of it.\n\nSettings:\n",
           kind->name, kind->help);
    Config *defaults = config_load(kind->program, NULL, 0);
    for (size_t index = 0; index < defaults->setting_count; index++) {
        const EffectiveSetting *setting = &defaults->settings[index];
        printf(*setting->value ? "  %-26s%s (%s)\n" : "  %-26s%s%s\n", setting->key,
               setting->meaning, setting->value);
    }
    config_free(defaults);
}

static void handle_option(const Daemon *daemon, const char *option) {
    if (strcmp(option, "--help") == 0 || strcmp(option, "-h") == 0 || strcmp(option, "-help") == 0)
        print_help(daemon->kind);
    else if (strcmp(option, "--version") == 0 || strcmp(option, "-V") == 0)
        printf("%s %s\n", daemon->kind->name, ENQ_VERSION);
    else
        daemon_exit(daemon, EXIT_BAD_SETTING, "%s is neither pf=PROFILE nor KEY=VALUE; see --help",
                    option);
    exit(EXIT_SUCCESS);
}

static void load_certificates(Daemon *daemon) {
    char problem[TLS_PROBLEM_BYTES];
    daemon->tls = tls_context_new(&daemon->config->tls, ACCESS_PEER, problem);
    if (!daemon->tls)
        daemon_exit(daemon, EXIT_BAD_SETTING, "enq/tls: %s", problem);
}

void daemon_configure(Daemon *daemon, const DaemonKind *kind, int argc, char **argv) {
    *daemon = (Daemon){daemon_platform, kind, .arguments = (const char *const *)argv + 1};
    daemon->platform.upkeep = &daemon->upkeep;
    bool reloads = false;
    for (int index = 1; index < argc; index++) {
        if (strcmp(argv[index], "--reload") == 0)
            reloads = true;
        else if (config_is_assignment(argv[index]))
            argv[++daemon->argument_count] = argv[index];
        else
            handle_option(daemon, argv[index]);
    }
    daemon->config = config_load(kind->program, daemon->arguments, daemon->argument_count);
    if (reloads)
        reload_command(daemon);
    if (!config_report(daemon->config, kind->name))
        _exit(EXIT_BAD_SETTING);
    daemon->longest_lease_ms = daemon->config->max_lease_ms;
    if (daemon->config->tls.cert)
        load_certificates(daemon);
}

bool daemon_may_use_address(const Daemon *daemon, const struct sockaddr *address) {
    return daemon->tls || daemon->config->security == SECURITY_NONE || address_is_loopback(address);
}

void daemon_require_security(const Daemon *daemon, const char *key,
                             const struct sockaddr *address) {
    if (daemon_may_use_address(daemon, address))
        return;
    char text[ADDRESS_TEXT_BYTES];
    address_format(address, text);
    daemon_exit(daemon, EXIT_BAD_SETTING,
                "%s: %s is beyond loopback, which needs certificates. Make them with `enqctl "
                "setup` and set enq/tls/dir, or set enq/security = none to let anyone who can "
                "reach it read and release every lock",
                key, text);
}
