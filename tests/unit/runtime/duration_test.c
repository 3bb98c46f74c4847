#include "common/base/duration.h"
#include "common/base/memory.h"

#include <criterion/criterion.h>

TestSuite(duration, .timeout = 60);

Test(duration, is_read_as_people_type_it) {
    static const struct {
        const char *text;
        double ms;
    } cases[] = {{"90", 90e3},      {"0.29", 290},     {".5s", 500},           {"250ms", 250},
                 {"15m", 900e3},    {"2 MIN", 120e3},  {"23h", 82800e3},       {"7d", 604800e3},
                 {"1.5h", 5400e3},  {"1h30m", 5400e3}, {"1 h 30 min", 5400e3}, {"0", 0},
                 {"1m1s1ms", 61001}};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        double ms = -1;
        cr_assert(duration_parse(cases[i].text, "s", &ms), "%s", cases[i].text);
        cr_assert_eq(ms, cases[i].ms, "%s gave %f", cases[i].text, ms);
    }
}

Test(duration, that_could_be_misread_is_refused) {
    static const char *const texts[] = {"",     ".",     "s",   "-1",   "+1",    "1e3",
                                        "0x10", "1,5",   "inf", "1h30", "30m1h", "1m1m",
                                        "1 2",  "1.2.3", "1mo", "1:30"};
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        cr_assert_not(duration_parse(texts[i], "s", &(double){0}), "%s", texts[i]);
}
