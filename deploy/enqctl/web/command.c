// enqctl web. The work is done by the program enqctl-web, which lies beside enqctl.
#include "deploy/enqctl/frame/output.h"

#include <errno.h>
#include <libgen.h>
#include <linux/limits.h>
#include <unistd.h>

static int run_beside(Ctl *ctl) {
    char self[PATH_MAX] = "";
    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0)
        ctl_fail_usage(ctl, "cannot find this program's own path: %s", strerror(errno));
    size_t words = 2 + ctl->assignment_count + 2 * ctl->given_count;
    const char **argv = arena_allocate(&ctl->arena, words * sizeof *argv), **next = argv;
    *next++ = ctl_format(ctl, "%s/enqctl-web", dirname(self));
    for (size_t i = 0; i < ctl->assignment_count; i++)
        *next++ = ctl->assignments[i];
    for (size_t i = 0; i < ctl->given_count; i++) {
        *next++ = ctl->given[i].option->name;
        if (ctl->given[i].value)
            *next++ = ctl->given[i].value;
    }
    *next = NULL;
    execv(argv[0], (char **)argv);
    ctl_fail_usage(ctl, "cannot run %s: %s", argv[0], strerror(errno));
}

const Command web_command = {
    .name = "web",
    .summary = "Serve a read-only page, and /metrics for Prometheus",
    .description =
        "Runs until it is stopped, and rides through failovers. It speaks plain HTTP, so listening "
        "beyond loopback needs --expose, or enq/security = none."
        "\nOn a cluster with certificates the page asks for a secret; /metrics does not. Without "
        "--secret-file, the secret is new at each start. It is printed on a terminal, and otherwise "
        "put in a private file whose name is printed."
        "\nIt answers only requests whose Host header is localhost, its own address, this "
        "machine's name, or a name from --allow-host.",
    .options =
        (const Option[]){
            {"--listen", "HOST:PORT", "Default 127.0.0.1:8032; port 0 picks a free one"},
            {"--expose", "WHAT",
             "What is offered at that address: metrics, or all, which includes every lock and "
             "user name"},
            {"--secret-file", "FILE",
             "The page asks for the secret in this file, which is made if it is missing"},
            {"--allow-host", "NAME[,...]", "More names under which it is reached"},
            {0},
        },
    .examples =
        (const Example[]){
            {"Look at a cluster at http://127.0.0.1:8032/", "enqctl -H enq1,enq2 web"},
            {"Let Prometheus scrape it", "enqctl web --listen 0.0.0.0:8032 --expose metrics"},
            {0},
        },
    .accepts_bad_config = true, // enqctl-web reports it.
    .run = run_beside,
};
