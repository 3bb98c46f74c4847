// enqctl-web, which `enqctl web` runs.
#include "common/base/host_port.h"
#include "common/net/name.h"
#include "deploy/enqctl/frame/process.h"
#include "deploy/enqctl/web/web.h"

#include <errno.h>

enum {
    SIGNAL_CHECK_MS = 100
};

extern const Command web_command;

// Sets *host, without brackets.
static Address resolve(Ctl *ctl, const char *listen, const char **host) {
    HostPort parts;
    if (!host_port_split(listen, &parts) || !parts.port)
        ctl_fail_usage(ctl, "--listen must be HOST:PORT, not '%s'", listen);
    uint16_t port = (uint16_t)parse_number(ctl, "the port of --listen", parts.port, 0, UINT16_MAX);
    *host = *parts.host ? ctl_format(ctl, "%s", parts.host) : "127.0.0.1";
    return name_await_for_listening(ctl->program_name, *host, port);
}

static void announce(Ctl *ctl, const char *address, const Secret *secret) {
    const char *url = ctl_format(ctl, "http://%s/", address);
    if (ctl->json) {
        print_json(json_pack("{ss so*}", "url", url, "secret_file",
                             secret->path ? json_of_string(secret->path) : NULL));
        return;
    }
    print_line("serving %s", url);
    if (secret->to_print)
        print_line("the page's secret is %s", secret->to_print);
    if (secret->path)
        print_line("the page's secret is in %s", secret->path);
    fflush(stdout);
}

static struct MHD_Daemon *open_site(Ctl *ctl, Site *site) {
    const char *listen = option_text(ctl, "--listen", "127.0.0.1:8032"), *host;
    Address address = resolve(ctl, listen, &host);
    catch_stop_signals();
    if (!address_is_loopback(&address.any) && !option_given(ctl, "--expose") &&
        ctl->config->security != SECURITY_NONE)
        ctl_fail_usage(ctl,
                       "%s is beyond loopback, and this site has no TLS; add "
                       "--expose metrics or --expose all, or put a proxy in front of loopback",
                       listen);
    site->allowed_hosts = ctl_format(ctl, "localhost,127.0.0.1,[::1],%s,%s,%s", host,
                                     ctl->config->hostname, option_text(ctl, "--allow-host", ""));
    char bound[ADDRESS_TEXT_BYTES];
    struct MHD_Daemon *daemon = http_start(site, &address.any, bound);
    if (!daemon)
        ctl_fail_usage(ctl, "cannot listen on %s: %s", listen, strerror(errno));
    secret_hand_out(ctl, &site->secret);
    announce(ctl, bound, &site->secret);
    return daemon;
}

static bool exposes_only_metrics(Ctl *ctl) {
    const char *expose = option_text(ctl, "--expose", "all");
    if (strcmp(expose, "metrics") != 0 && strcmp(expose, "all") != 0)
        ctl_fail_usage(ctl, "--expose must be metrics or all, not '%s'", expose);
    return strcmp(expose, "metrics") == 0;
}

static int run_web(Ctl *ctl) {
    json_object_seed(0); // Before there are threads.
    Site site = {ctl, .only_metrics = exposes_only_metrics(ctl)};
    if (!site.only_metrics)
        site.secret = secret_choose(ctl);
    site.watch = watch_new();
    struct MHD_Daemon *daemon = open_site(ctl, &site);
    for (uint64_t due_us = 0; !stop_signal(); sleep_ms(SIGNAL_CHECK_MS)) {
        if (site.only_metrics || steady_us() < due_us)
            continue;
        due_us = steady_us() + WATCH_STEP_MS * US_PER_MS;
        watch_look(site.watch, ctl);
    }
    http_stop(daemon);
    watch_free(site.watch);
    secret_withdraw(&site.secret);
    return EXIT_DONE;
}

int main(int argc, char **argv) {
    Command command = web_command;
    command.name = "enqctl-web";
    command.accepts_bad_config = false;
    command.run = run_web;
    return ctl_main_single(&command, argc, argv);
}
