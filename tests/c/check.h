/* cmocka, with the headers that it needs and the checks that our tests share. */
#ifndef PN_TESTS_CHECK_H
#define PN_TESTS_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* After the headers above. */
#include <cmocka.h>

#include "pennon/status.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* Both expect the call to report into a `pennon_error error` that is in scope. */
#define assert_ok(call)                                         \
    do {                                                        \
        if ((call) != PENNON_OK) fail_msg("%s", error.message); \
    } while (0)

#define assert_fails(call, expected, words)                                                  \
    do {                                                                                     \
        assert_int_equal(call, expected);                                                    \
        if (!strstr(error.message, words)) fail_msg("no '%s' in: %s", words, error.message); \
    } while (0)

/* A seeded generator, so that a failure repeats. */
static inline uint64_t next_random(uint64_t *seed) {
    *seed = *seed * 6364136223846793005 + 1442695040888963407;
    return (*seed ^ *seed >> 32) * 0x9e3779b97f4a7c15 ^ *seed >> 29;
}

#endif
