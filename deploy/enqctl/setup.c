// enqctl setup: profiles, an authority and certificates for a cluster, and more of them later.
#include "common/base/memory.h"
#include "deploy/enqctl/frame/output.h"
#include "deploy/enqctl/setup_files.h"
#include "deploy/enqctl/setup_profiles.h"
#include "deploy/enqctl/setup_trust.h"

#include <errno.h>
#include <stdio.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-@"

enum {
    NAME_BYTES_MAX = 64, // Of a certificate's common name.
    DEFAULT_DAYS = 5 * 365,
    DAYS_MAX = 30 * 365,
};

#define REMOVED_FOLDER "removed"

static const char *const access_folders[] = {
    [ACCESS_CLIENT] = "clients", [ACCESS_OPERATOR] = "operators", [ACCESS_PEER] = "hosts"};

typedef struct {
    Ctl *ctl;
    const char *root;
    unsigned days;
    ClusterPlan plan;
    Authorities authorities;
    json_t *issued, *revoked;
    bool has_new_folder, has_new_host;
} Setup;

typedef struct {
    const char **names;
    size_t count;
} Names;

static Names names_given(Ctl *ctl, const char *option) {
    Buffer names = {0};
    for (size_t index = 0; index < ctl->given_count; index++) {
        if (strcmp(ctl->given[index].option->name, option) != 0)
            continue;
        char *rest = ctl_format(ctl, "%s", ctl->given[index].value);
        for (const char *name; (name = strsep(&rest, ","));) {
            size_t len = strspn(name, NAME_CHARACTERS);
            if (len == 0 || len > NAME_BYTES_MAX || name[len] || strchr(".-", *name))
                ctl_fail_usage(ctl, "%s: \"%s\" is not up to %d letters, digits and . _ - @",
                               option, name, NAME_BYTES_MAX);
            buffer_append(&names, &name, sizeof name);
        }
    }
    Names given = {(const char **)arena_copy(&ctl->arena, buffer_bytes(&names)).data,
                   names.len / sizeof(char *)};
    buffer_free(&names);
    return given;
}

static const char *make_folder(Setup *setup, AccessLevel access_level, const char *name) {
    const char *parent = ctl_format(setup->ctl, "%s/%s", setup->root, access_folders[access_level]);
    const char *folder = ctl_format(setup->ctl, "%s/%s", parent, name);
    setup_make_folder(setup->ctl, parent);
    setup_make_folder(setup->ctl, folder);
    return folder;
}

static bool folder_has(Ctl *ctl, const char *folder, const char *file) {
    return setup_file_exists(ctl_format(ctl, "%s/%s", folder, file));
}

static void equip(Setup *setup, AccessLevel access_level, const char *name, bool renew) {
    Ctl *ctl = setup->ctl;
    const char *folder = make_folder(setup, access_level, name);
    if (!folder_has(ctl, folder, OWN_PROFILE))
        write_own_profile(ctl, &setup->plan, access_level == ACCESS_PEER ? name : NULL, folder);
    bool is_new = !folder_has(ctl, folder, TLS_CERT_FILE);
    if (!is_new && !renew)
        return;
    setup->has_new_folder |= is_new;
    setup->has_new_host |= is_new && access_level == ACCESS_PEER;

    // A host's own agents probe its server over loopback.
    const char *hosts[3 + SERVER_HOSTS_MAX] = {name, "localhost", "127.0.0.1"};
    const HostList *addresses = &setup->plan.addresses;
    memcpy(hosts + 3, addresses->names, sizeof addresses->names);
    Subject subject = {access_level, name, hosts,
                       access_level == ACCESS_PEER ? 3 + addresses->count : 0, setup->days};
    authorities_issue(ctl, &setup->authorities, &subject, folder);
    json_array_append_new(setup->issued,
                          json_pack("{ss ss so}", "role", access_level_name(access_level), "name",
                                    name, "folder", json_of_bytes(bytes_of_string(folder))));
}

// Updates every folder of an access level from the settings and the authorities.
static void refresh(Setup *setup, AccessLevel access_level, bool renew) {
    Ctl *ctl = setup->ctl;
    const char *parent = ctl_format(ctl, "%s/%s", setup->root, access_folders[access_level]);
    for (const char **name = setup_list_folder(ctl, parent); *name; name++) {
        const char *folder = ctl_format(ctl, "%s/%s", parent, *name);
        if (!folder_has(ctl, folder, TLS_CERT_FILE))
            continue;
        write_shared_profile(ctl, &setup->plan, folder);
        authorities_publish(ctl, &setup->authorities, folder);
        if (renew)
            equip(setup, access_level, *name, true);
    }
}

// Version 0.1.0 kept no copies of what it issued.
static void remember_certificates(Setup *setup, const char *group) {
    Ctl *ctl = setup->ctl;
    const char *parent = ctl_format(ctl, "%s/%s", setup->root, group);
    for (const char **name = setup_list_folder(ctl, parent); *name; name++) {
        const char *path = ctl_format(ctl, "%s/%s/" TLS_CERT_FILE, parent, *name);
        if (setup_file_exists(path))
            authorities_remember(ctl, &setup->authorities, path);
    }
}

// The folder is kept, because its profile is the user's.
static void set_aside(Setup *setup, AccessLevel access_level, const char *name) {
    Ctl *ctl = setup->ctl;
    const char *folder =
        ctl_format(ctl, "%s/%s/%s", setup->root, access_folders[access_level], name);
    const char *parent = ctl_format(ctl, "%s/" REMOVED_FOLDER, setup->root);
    const char *kept = ctl_format(ctl, "%s/%s", parent, name);
    if (!setup_file_exists(folder))
        return;
    setup_make_folder(ctl, parent);
    for (unsigned number = 2; setup_file_exists(kept); number++)
        kept = ctl_format(ctl, "%s/%s.%u", parent, name, number);
    if (rename(folder, kept) != 0)
        ctl_fail_usage(ctl, "cannot move %s to %s: %s", folder, kept, strerror(errno));
}

// ---- Revoking ----

// `text` is NAME, a folder such as clients/NAME, or the file of one of its certificates.
static Subject find_identity(Setup *setup, const char *text) {
    Ctl *ctl = setup->ctl;
    if (setup_is_pem(text)) {
        TlsIdentity identity = authorities_remember(ctl, &setup->authorities, text);
        if (identity.access_level == ACCESS_NONE || strchr(identity.name, '/'))
            ctl_fail_usage(ctl, "--revoke: %s is no certificate of this cluster", text);
        return (Subject){identity.access_level, .name = ctl_format(ctl, "%s", identity.name)};
    }
    const char *slash = strchr(text, '/');
    Subject found = {.name = slash ? slash + 1 : text};
    unsigned levels = authorities_levels_of(ctl, &setup->authorities, found.name);
    for (AccessLevel level = ACCESS_CLIENT; level <= ACCESS_PEER; level++) {
        const char *folder = ctl_format(ctl, "%s/%s", access_folders[level], found.name);
        if (!(levels >> level & 1) || (slash && strcmp(text, folder) != 0))
            continue;
        if (found.access_level != ACCESS_NONE)
            ctl_fail_usage(ctl, "--revoke: say which: %s/%s or %s",
                           access_folders[found.access_level], text, folder);
        found.access_level = level;
    }
    if (found.access_level == ACCESS_NONE)
        ctl_fail_usage(ctl, "--revoke: no certificate was issued to %s", text);
    return found;
}

static bool stays_a_host(const Setup *setup, const Subject *identity) {
    const HostList *hosts = &setup->plan.config->hosts;
    for (size_t index = 0; index < hosts->count; index++)
        if (strcasecmp(hosts->names[index], identity->name) == 0)
            return identity->access_level == ACCESS_PEER;
    return false;
}

// Of --revoke. Ends with one that has no name.
static const Subject *identities_to_revoke(Setup *setup, bool renew) {
    Ctl *ctl = setup->ctl;
    Buffer found = {0};
    for (size_t index = 0; index < ctl->given_count; index++) {
        if (strcmp(ctl->given[index].option->name, "--revoke") != 0)
            continue;
        char *rest = ctl_format(ctl, "%s", ctl->given[index].value);
        for (const char *text; (text = strsep(&rest, ","));) {
            Subject identity = find_identity(setup, text);
            if (stays_a_host(setup, &identity) && !renew)
                ctl_fail_usage(ctl, "--revoke: %s is a host: add --renew, or --remove %s", text,
                               identity.name);
            buffer_append(&found, &identity, sizeof identity);
        }
    }
    buffer_append(&found, &(Subject){0}, sizeof(Subject));
    Bytes kept = arena_copy(&ctl->arena, buffer_bytes(&found));
    buffer_free(&found);
    return (const Subject *)kept.data;
}

// Without --renew its folder goes, or the next renewal of all would let it in again.
static void revoke_identity(Setup *setup, const Subject *identity, bool renew) {
    AccessLevel level = identity->access_level;
    unsigned count = authorities_revoke(setup->ctl, &setup->authorities, level, identity->name);
    json_array_append_new(setup->revoked,
                          json_pack("{ss so si}", "role", access_level_name(level), "name",
                                    json_of_string(identity->name), "certificates", (int)count));
    if (!renew || (level == ACCESS_PEER && !stays_a_host(setup, identity)))
        set_aside(setup, level, identity->name);
    else
        equip(setup, level, identity->name, true);
}

// ---- The command ----

static bool is_operand(Ctl *ctl, const char *host) {
    for (size_t index = 0; index < ctl->operand_count; index++) {
        char *rest = ctl_format(ctl, "%s", ctl->operands[index]);
        for (const char *item; (item = strsep(&rest, ",[]"));)
            if (strcasecmp(item, host) == 0)
                return true;
    }
    return false;
}

static void print_trust(const Setup *setup) {
    static const char *const next_steps[] = {
        [CHANGE_ADD] = "A new authority is trusted. Update EVERY folder, then run `enqctl setup "
                       "--authority switch`.",
        [CHANGE_SWITCH] = "The new authority signs. Update EVERY folder, then run `enqctl setup "
                          "--authority drop`.",
        [CHANGE_DROP] = "The old authority is gone wherever you update the folder."};
    for (size_t index = 0; index < json_array_size(setup->revoked); index++) {
        const char *access_level = NULL, *name = NULL;
        int count = 0;
        json_unpack(json_array_get(setup->revoked, index), "{ss ss si}", "role", &access_level,
                    "name", &name, "certificates", &count);
        print_line("Revoked %d certificate%s of the %s %s. It gets in until you update each host.",
                   count, count == 1 ? "" : "s", access_level, name);
    }
    if (setup->authorities.step != CHANGE_NONE)
        print_line("%s", next_steps[setup->authorities.step]);
}

static void print_outcome(const Setup *setup) {
    const HostList *removed = &setup->plan.removed;
    if (setup->ctl->json) {
        json_t *names = json_array();
        for (size_t index = 0; index < removed->count; index++)
            json_array_append_new(names, json_of_string(removed->names[index]));
        print_json(json_pack("{ss so so so}", "result", "ok", "issued", setup->issued, "removed",
                             names, "revoked", setup->revoked));
        return;
    }
    Grid grid = {0};
    grid_row(&grid, "ACCESS", "NAME", "FOLDER", NULL);
    for (size_t index = 0; index < json_array_size(setup->issued); index++) {
        const char *access_level = NULL, *name = NULL, *folder = NULL;
        json_unpack(json_array_get(setup->issued, index), "{ss ss ss}", "role", &access_level,
                    "name", &name, "folder", &folder);
        grid_row(&grid, access_level, name, folder, NULL);
    }
    if (json_array_size(setup->issued) > 0) {
        grid_print(&grid);
        print_line("%s", "");
    }
    buffer_free(&grid.cells);
    if (json_array_size(setup->issued) + json_array_size(setup->revoked) == 0 &&
        setup->authorities.step == CHANGE_NONE)
        print_line("No certificate was missing; --renew issues new ones.");
    print_trust(setup);
    for (size_t index = 0; index < removed->count; index++)
        print_line("The old %s is removed. Stop its daemons, and delete its keys and its state.",
                   removed->names[index]);
    if (setup->plan.leaves_store)
        print_line("enq/replication is now tcp. If the store holds a table, run `enqctl migrate` "
                   "before you copy the folders.");
    print_line("Every folder's " SHARED_PROFILE " has the current settings.");
    if (setup->has_new_folder) {
        print_line(
            "Copy each new folder to its machine (a host's to /etc/enq), and start programs");
        print_line("with pf=FOLDER/" OWN_PROFILE ". Keep %s/authority private: it issues more.",
                   setup->root);
    }
    if (!setup->plan.is_new)
        print_line("To update a folder that is in use, copy only *.pem and " SHARED_PROFILE
                   " into it.");
    const Config *config = setup->plan.config;
    if (setup->has_new_host && config->replication == REPLICATION_TCP &&
        config->arbiter != ARBITER_CIB)
        print_line("On every host, run `systemctl enable --now enqserver enqreplicator`.");
    json_decref(setup->issued);
    json_decref(setup->revoked);
}

static int run_setup(Ctl *ctl) {
    static const char *first_names[] = {"admin", "app"};
    Setup setup = {ctl, option_text(ctl, "--dir", "enq-cluster"),
                   .days = (unsigned)option_number(ctl, "--days", DEFAULT_DAYS, 1, DAYS_MAX)};
    Names operators = names_given(ctl, "--operator"), clients = names_given(ctl, "--client");
    bool renew = option_given(ctl, "--renew");
    const char *authority_folder = ctl_format(ctl, "%s/authority", setup.root);
    ChangeStep step = authorities_step(ctl, authority_folder);
    bool revokes = option_given(ctl, "--revoke");
    bool renew_all =
        step == CHANGE_SWITCH ||
        (renew && !revokes && ctl->operand_count + operators.count + clients.count == 0);
    if (revokes && step != CHANGE_NONE)
        ctl_fail_usage(ctl, "give --revoke and --authority in two calls");
    setup.plan = plan_cluster(ctl, authority_folder);
    if (setup.plan.is_new && (revokes || step != CHANGE_NONE))
        ctl_fail_usage(ctl, "there is no cluster in %s yet", setup.root);
    if (setup.plan.is_new && operators.count == 0)
        operators = (Names){first_names, 1};
    if (setup.plan.is_new && clients.count == 0)
        clients = (Names){first_names + 1, 1};
    if (!setup.plan.is_new && !folder_has(ctl, authority_folder, TLS_CA_FILE))
        ctl_fail_usage(ctl,
                       "%s/" TLS_CA_FILE " is missing, and a new authority would not be trusted",
                       authority_folder);

    setup_make_folder(ctl, setup.root);
    setup_make_folder(ctl, authority_folder);
    setup.authorities = authorities_open(ctl, authority_folder, step);
    setup.issued = json_array();
    setup.revoked = json_array();
    remember_certificates(&setup, REMOVED_FOLDER);
    for (AccessLevel access_level = ACCESS_CLIENT; access_level <= ACCESS_PEER; access_level++)
        remember_certificates(&setup, access_folders[access_level]);
    for (const Subject *identity = identities_to_revoke(&setup, renew); identity->name; identity++)
        revoke_identity(&setup, identity, renew);
    for (size_t index = 0; index < setup.plan.removed.count; index++)
        set_aside(&setup, ACCESS_PEER, setup.plan.removed.names[index]);
    write_shared_profile(ctl, &setup.plan, authority_folder);
    const HostList *hosts = &setup.plan.config->hosts;
    bool has_new_address = option_given(ctl, "--address") && !renew_all;
    for (size_t index = 0; index < hosts->count; index++)
        equip(&setup, ACCESS_PEER, hosts->names[index],
              has_new_address || (renew && is_operand(ctl, hosts->names[index])));
    for (size_t index = 0; index < operators.count; index++)
        equip(&setup, ACCESS_OPERATOR, operators.names[index], renew);
    for (size_t index = 0; index < clients.count; index++)
        equip(&setup, ACCESS_CLIENT, clients.names[index], renew);
    for (AccessLevel access_level = ACCESS_PEER; access_level != ACCESS_NONE; access_level--)
        refresh(&setup, access_level, renew_all);
    authorities_close(ctl, &setup.authorities);
    print_outcome(&setup);
    return EXIT_DONE;
}

const Command setup_command = {
    .name = "setup",
    .operands = "[HOST ...]",
    .summary = "Write the profiles and certificates of a cluster",
    .description =
        "Makes a certificate authority, and a folder for each host, operator and client with its "
        "profile, certificate and key. Each KEY=VALUE on the command line becomes a setting of the "
        "cluster. A new cluster gets the operator admin and the client app, unless you name others. "
        "One host gets a store, and several get replication."
        "\nRun it again on the same directory to add or remove hosts, to add operators or clients, "
        "or to change settings. enq/serverhost=HOST,... gives the whole list of hosts. It keeps the "
        "certificates that exist, unless you renew them."
        "\nRunning programs take new certificates by themselves. To update a folder that is in use, "
        "copy only the *.pem files and DEFAULT.PFL into it: enq.pfl is yours."
        "\nA change of authority has three steps: add, switch and drop. Update every folder after "
        "each.",
    .options =
        (const Option[]){
            {"--dir", "DIR", "Where it writes (default: enq-cluster)"},
            {"--remove", "HOST[,...]", "Take hosts out of the cluster"},
            {"--operator", "NAME[,...]", "Issue a certificate that may inspect and repair"},
            {"--client", "NAME[,...]", "Issue a certificate that may lock"},
            {"--address", "HOST[,...]",
             "A further name of every server, such as a floating address"},
            {"--days", "N", "How long new certificates last (default: 1825)"},
            {"--renew", NULL, "Issue those named again; all, if none is named"},
            {"--revoke", "NAME[,...]",
             "Shut out all certificates of these; --renew gives them new ones"},
            {"--authority", "STEP", "Change the authority: add, switch or drop"},
            {0},
        },
    .examples =
        (const Example[]){
            {"Set up two hosts", "enqctl setup alpha.example.com beta.example.com"},
            {"Issue a certificate for one more application", "enqctl setup --client billing"},
            {"Replace a host", "enqctl setup --remove beta.example.com gamma.example.com"},
            {"Replace a key that has leaked", "enqctl setup --revoke billing --renew"},
            {"Set up for Pacemaker",
             "enqctl setup alpha beta --address 192.0.2.10 enq/arbiter=cib"},
            {0},
        },
    .operands_max = SERVER_HOSTS_MAX,
    .run = run_setup,
};
