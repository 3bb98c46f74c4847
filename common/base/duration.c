#include "common/base/duration.h"

#include "common/base/memory.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t"

// 0 if there is no such unit.
static double ms_in_unit(const char *name, size_t length) {
    static const struct {
        const char *name;
        double ms;
    } units[] = {{"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"min", 60e3}, {"h", 3600e3}, {"d", 86400e3}};
    for (size_t i = 0; i < ARRAY_COUNT(units); i++)
        if (strlen(units[i].name) == length && strncasecmp(units[i].name, name, length) == 0)
            return units[i].ms;
    return 0;
}

// The number is digits / divisor. Kept apart, they make "0.29s" exactly 290 ms.
typedef struct {
    double digits, divisor;
} Decimal;

static bool take_decimal(const char **at, Decimal *number) {
    *number = (Decimal){0, 1};
    bool has_digit = false, has_point = false;
    for (; isdigit((unsigned char)**at) || (**at == '.' && !has_point); ++*at) {
        if (**at == '.') {
            has_point = true;
            continue;
        }
        has_digit = true;
        number->digits = number->digits * 10 + (**at - '0');
        number->divisor *= has_point ? 10 : 1;
    }
    return has_digit && isfinite(number->divisor);
}

bool duration_parse(const char *text, const char *bare_unit, double *ms) {
    *ms = 0;
    double last_unit_ms = INFINITY;
    const char *at = text;
    do {
        bool is_first = at == text;
        Decimal number;
        if (!take_decimal(&at, &number))
            return false;
        at += strspn(at, BLANKS);
        size_t length = 0;
        while (isalpha((unsigned char)at[length]))
            length++;
        double unit_ms =
            is_first && !*at ? ms_in_unit(bare_unit, strlen(bare_unit)) : ms_in_unit(at, length);
        if (unit_ms == 0 || unit_ms >= last_unit_ms)
            return false;
        *ms += number.digits * unit_ms / number.divisor;
        last_unit_ms = unit_ms;
        at += length + strspn(at + length, BLANKS);
    } while (*at);
    return true;
}
