/* The radix sort, against qsort(). */
#include <stdlib.h>

#include "base/sort.h"
#include "check.h"

enum { MOST = 5000 };

static int by_key_then_item(const void *a, const void *b) {
    const pn_keyed *left = a, *right = b;
    if (left->key != right->key) return left->key < right->key ? -1 : 1;
    return (left->item > right->item) - (left->item < right->item);
}

/* Even, with many ties, in two far clusters, crowded towards 0, ascending and descending. */
static uint64_t key_of_shape(size_t shape, size_t i, uint64_t random) {
    const uint64_t keys[] = {random,
                             random % 7,
                             (random & 1 ? 0 : UINT64_MAX - 999) + random % 1000,
                             random >> random % 64,
                             i / 2,
                             UINT64_MAX - i};
    return keys[shape];
}

TEST(keys_of_any_spread_sort_stably) {
    static pn_keyed items[MOST], spare[MOST], wanted[MOST];
    const size_t counts[] = {0, 1, 32, 33, 1023, 1024, MOST};
    uint64_t seed = 1;
    for (size_t shape = 0; shape < 6; shape++) {
        for (size_t c = 0; c < PN_COUNT(counts); c++) {
            for (uint32_t i = 0; i < counts[c]; i++)
                items[i] = wanted[i] = (pn_keyed){key_of_shape(shape, i, next_random(&seed)), i};
            pn_sort_keyed(items, spare, counts[c]);
            qsort(wanted, counts[c], sizeof *wanted, by_key_then_item);
            for (size_t i = 0; i < counts[c]; i++)
                assert_int_equal(by_key_then_item(&items[i], &wanted[i]), 0);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(keys_of_any_spread_sort_stably)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
