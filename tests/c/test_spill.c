/* The room in a temporary file. */
#include "check.h"
#include "runtime/spill.h"

enum { PARTS = 40, LARGEST = 300 << 10 };

typedef struct part {
    uint64_t position, size;
} part;

static void assert_apart(const part *parts, size_t index) {
    for (size_t i = 0; i < PARTS; i++) {
        assert_true(i == index || parts[i].size == 0 ||
                    parts[i].position >= parts[index].position + parts[index].size + PN_SLACK ||
                    parts[index].position >= parts[i].position + parts[i].size + PN_SLACK);
    }
}

TEST(freed_room_is_used_again_and_never_twice_at_once) {
    pn_spill spill = {0};
    part parts[PARTS] = {0};
    uint64_t seed = 1;
    for (size_t round = 0; round < 5000; round++) {
        const size_t index = next_random(&seed) % PARTS;
        part *chosen = &parts[index];
        if (chosen->size) pn_spill_free(&spill, chosen->position, chosen->size);
        chosen->size = next_random(&seed) % 4 ? next_random(&seed) % LARGEST + 1 : 0;
        if (chosen->size == 0) continue;
        assert_true(pn_spill_reserve(&spill, chosen->size, &chosen->position));
        assert_apart(parts, index);
        assert_in_range(spill.end, 1, PARTS * LARGEST);
    }
    for (size_t i = 0; i < PARTS; i++) {
        if (parts[i].size) pn_spill_free(&spill, parts[i].position, parts[i].size);
    }
    assert_int_equal(spill.end, 0);
    assert_int_equal(spill.gaps.size, 0);
    pn_spill_release(&spill);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(freed_room_is_used_again_and_never_twice_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
