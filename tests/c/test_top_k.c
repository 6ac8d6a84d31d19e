/* The best k rows, in one order whatever order they arrive in. */
#include "check.h"
#include "vector/top_k.h"

enum { ROWS = 1000, TIES = 10 };

/* The row that belongs at `rank`. Ids fall from one distance to the next, and rise within one. */
static pn_neighbour ranked(size_t rank) {
    size_t tier = rank / TIES;
    float distance = tier == ROWS / TIES - 1 ? INFINITY : (float)tier - 20;
    return (pn_neighbour){distance, (ROWS - tier) * TIES + rank % TIES, rank};
}

static void check_order(uint64_t k, size_t stride) {
    pennon_error error;
    pn_top_k top = {.k = k};
    for (size_t i = 0; i < ROWS; i++) {
        if (i < k) assert_true(pn_top_k_bound(&top) == INFINITY);
        assert_ok(pn_top_k_offer(&top, ranked(i * stride % ROWS), &error));
    }
    assert_int_equal(top.count, pn_min(k, ROWS));
    assert_true(top.capacity <= top.count * 2);
    if (k && k <= ROWS) assert_true(pn_top_k_bound(&top) == ranked(k - 1).distance);
    pn_top_k_sort(&top);
    for (size_t rank = 0; rank < top.count; rank++) assert_int_equal(top.rows[rank].address, rank);
    pn_top_k_release(&top);
}

TEST(the_nearest_are_kept_with_ties_by_row_id_in_any_order_of_arrival) {
    const uint64_t ks[] = {0, 1, 2, 15, 16, 17, 333, ROWS - 1, ROWS, ROWS + 1, UINT64_MAX};
    const size_t strides[] = {1, ROWS - 1, 7, 377}; /* each reaches every row */
    for (size_t k = 0; k < PN_COUNT(ks); k++)
        for (size_t s = 0; s < PN_COUNT(strides); s++) check_order(ks[k], strides[s]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_nearest_are_kept_with_ties_by_row_id_in_any_order_of_arrival),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
