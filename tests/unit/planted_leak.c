// Must fail under ASan. If it does not, a leak in any other test would go unnoticed too.
#include <criterion/criterion.h>
#include <stdlib.h>

TestSuite(planted, .timeout = 60);

static void *volatile only_pointer;

Test(planted, leak) {
    only_pointer = malloc(77);
    cr_assert(only_pointer != NULL);
    only_pointer = NULL;
}
