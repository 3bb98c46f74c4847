// Profiles: any text gives settings within their bounds, and problems that are safe to print.
#include "common/base/memory.h"
#include "common/config/config.h"
#include "tests/fuzz/fuzz.h"

static void check_problems(const Profile *profile) {
    bool has_error = false;
    for (const Problem *problem = profile->problems; problem; problem = problem->next) {
        has_error |= problem->is_error;
        for (const unsigned char *at = (const unsigned char *)problem->message; *at; at++)
            REQUIRE(*at >= ' ' && *at != 0x7f);
    }
    REQUIRE(has_error == profile->has_error);
}

void fuzz_one(Bytes input) {
    Profile profile = {0};
    profile_add_text(&profile, "folder/profile", input);
    Config *config = config_from_profile(PROGRAM_SERVER, profile);
    check_problems(&config->profile);
    REQUIRE(config->instance <= 99 && config->io_threads <= IO_THREADS_MAX);
    REQUIRE(config->server_port >= 1 && config->server_port <= UINT16_MAX);
    REQUIRE(config->hosts.count >= 1 && config->hosts.count <= SERVER_HOSTS_MAX);
    REQUIRE(config->table_bytes > 0 && config->lease_ms >= LEASE_MS_MIN && *config->state_dir);
    REQUIRE(config->profile.has_error || config->lease_ms <= config->max_lease_ms);
    config_free(config);
}

void fuzz_make_seeds(void) {
    fuzz_add_seed(bytes_of_string("\xEF\xBB\xBF# A comment\r\nSAPSYSTEM = 08\r\nROOT = /srv/$$\r\n"
                                  "enq/state_dir = $(ROOT)$(DIR_SEP)state\r\nodd line\r\n"));
    fuzz_add_seed(bytes_of_string("enq/serverhost = a.example, [::1]:3201, 10.0.0.1:1\n"
                                  "enq/lease = 1.5 s\nenque/table_size = 2GB\nenq/serverprot = 1\n"
                                  "enque/server/replication = ON\nenq/tls/dir = .\n"));
    Config *defaults = config_load(PROGRAM_SERVER, NULL, 0);
    for (size_t index = 0; index < defaults->setting_count; index++) {
        const EffectiveSetting *setting = &defaults->settings[index];
        fuzz_add_seed(bytes_of_string(
            profile_format(&defaults->profile, "%s = %s\n", setting->key, setting->value)));
    }
    config_free(defaults);
}
