// enqctl config: each effective value, and where it comes from.
#include "deploy/enqctl/frame/output.h"

static const EffectiveSetting *setting_named(Ctl *ctl, const Config *config, const char *key) {
    const EffectiveSetting *setting = config_find(config, key);
    if (setting)
        return setting;
    const char *nearest = config_suggest(key);
    ctl_fail_usage(ctl, "%s is not a setting%s", key,
                   nearest ? ctl_format(ctl, "; did you mean %s?", nearest) : "");
}

static const char *origin_text(Ctl *ctl, const EffectiveSetting *setting) {
    const Entry *origin = setting->origin;
    if (!origin)
        return "default";
    const char *place =
        origin->file ? ctl_format(ctl, "%s:%u", origin->file, origin->line) : "command line";
    return strcasecmp(origin->key, setting->key) == 0
               ? place
               : ctl_format(ctl, "%s, as %s", place, origin->key);
}

static json_t *json_of_text(const char *text) {
    return text ? json_of_bytes(bytes_of_string(text)) : json_null();
}

static json_t *json_of_setting(const EffectiveSetting *setting) {
    const Entry *origin = setting->origin;
    const char *file = origin ? origin->file : NULL;
    const char *source = file ? "profile" : origin ? "command line" : "default";
    return json_pack("{ss so ss so so ss}", "key", setting->key, "value",
                     json_of_text(setting->value), "source", source, "file", json_of_text(file),
                     "line", file ? json_integer(origin->line) : json_null(), "meaning",
                     setting->meaning);
}

static json_t *json_of_problems(const Config *config) {
    json_t *problems = json_array();
    for (const Problem *problem = config->profile.problems; problem; problem = problem->next)
        json_array_append_new(problems,
                              json_pack("{ss so}", "level", problem->is_error ? "error" : "warning",
                                        "message", json_of_text(problem->message)));
    return problems;
}

// The settings that the operands name, or else all.
static size_t choose(Ctl *ctl, const Config *config, const EffectiveSetting **chosen) {
    if (ctl->operand_count == 0) {
        *chosen = config->settings;
        return config->setting_count;
    }
    EffectiveSetting *named = arena_allocate(&ctl->arena, ctl->operand_count * sizeof *named);
    for (size_t index = 0; index < ctl->operand_count; index++)
        named[index] = *setting_named(ctl, config, ctl->operands[index]);
    *chosen = named;
    return ctl->operand_count;
}

static void print_settings(Ctl *ctl, const Config *config) {
    const EffectiveSetting *chosen = NULL;
    size_t count = choose(ctl, config, &chosen);
    if (ctl->json) {
        json_t *settings = json_array();
        for (size_t index = 0; index < count; index++)
            json_array_append_new(settings, json_of_setting(&chosen[index]));
        print_json(json_pack("{sb so so}", "valid", !config->profile.has_error, "settings",
                             settings, "problems", json_of_problems(config)));
    } else if (ctl->operand_count > 0) {
        for (size_t index = 0; index < count && !config->profile.has_error; index++)
            print_line("%s", chosen[index].value);
    } else {
        Grid grid = {0};
        grid_row(&grid, "KEY", "VALUE", "FROM", NULL);
        for (const EffectiveSetting *setting = chosen; setting < chosen + count; setting++)
            grid_row(&grid, setting->key, *setting->value ? setting->value : "-",
                     origin_text(ctl, setting), NULL);
        grid_print(&grid);
    }
}

static int run_config(Ctl *ctl) {
    Program program = option_given(ctl, "--replica") ? PROGRAM_REPLICATOR : PROGRAM_SERVER;
    config_free(ctl->config);
    ctl->config = config_load(program, ctl->assignments, ctl->assignment_count);
    print_settings(ctl, ctl->config);
    fflush(stdout);
    return config_report(ctl->config, ctl->program_name) ? EXIT_DONE : EXIT_USAGE;
}

const Command config_command = {
    .name = "config",
    .operands = "[KEY ...]",
    .summary = "Show each setting, and the file and line that it comes from",
    .description =
        "Reads the settings as a server would, and contacts nobody. It reports every bad "
        "value, malformed line and misspelt key, and exits with 2 if a server would "
        "refuse them. With keys, it prints only their values, one a line.",
    .options = (const Option[]){{"--replica", NULL, "Read them as a replicator would"}, {0}},
    .examples =
        (const Example[]){
            {"Check a profile", "enqctl pf=/etc/enq/enq.pfl config"},
            {"Get one value in a script", "enqctl pf=/etc/enq/enq.pfl config enq/serverport"},
            {0},
        },
    .operands_max = SIZE_MAX,
    .accepts_bad_config = true,
    .run = run_config,
};
