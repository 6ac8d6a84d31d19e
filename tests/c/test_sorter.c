/* The external sort, beside qsort(). */
#include <stdlib.h>

#include "compute/sort_keys.h"
#include "compute/sorter.h"
#include "scratch.h"

enum { PAIRS = 60000, WORKERS = 3, LONGEST_KEY = 24 };

static pennon_error error;

typedef struct pair {
    uint64_t word, number;
    size_t size;
    uint8_t bytes[LONGEST_KEY];
} pair;

typedef struct expectation {
    pair *pairs;
    size_t seen;
} expectation;

static pn_bytes key_of(const pair *one) { return (pn_bytes){one->bytes, one->size}; }

static int compare_pairs(const void *a, const void *b) {
    const pair *left = a, *right = b;
    if (left->word != right->word) return left->word < right->word ? -1 : 1;
    const int order = pn_sort_bytes_compare(key_of(left), key_of(right));
    return order ? order : (left->number > right->number) - (left->number < right->number);
}

static uint64_t draw(uint64_t *state) {
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return *state >> 33;
}

/* Keys often tie, share long prefixes, and differ only in trailing zeros. */
static pair draw_pair(bool has_words, uint64_t *state) {
    pair one = {.number = draw(state) % 1000};
    if (has_words) {
        one.word = draw(state) % 50;
        one.word <<= draw(state) % 64;
        return one;
    }
    one.size = draw(state) % (LONGEST_KEY + 1);
    for (size_t i = 0; i < one.size; i++) one.bytes[i] = draw(state) % 16 ? 0 : 0xff;
    return one;
}

static pennon_status check_next(void *user, const pn_sort_batch *sorted, pennon_error *unused) {
    (void)unused;
    expectation *want = user;
    assert_true(want->seen + pn_sort_batch_count(sorted) <= PAIRS);
    for (size_t i = 0; i < pn_sort_batch_count(sorted); i++) {
        const pair *next = &want->pairs[want->seen++];
        assert_int_equal(pn_sort_batch_number(sorted, i), next->number);
        assert_true(sorted->has_words ? pn_sort_batch_entries(sorted)[i].key == next->word
                                      : pn_bytes_equal(pn_sort_batch_key(sorted, i), key_of(next)));
    }
    return PENNON_OK;
}

static void sort_with(bool has_words, size_t budget) {
    pennon_context *context;
    pn_sorter *sorter;
    assert_int_equal(pn_context_acquire(NULL, &context, &error), PENNON_OK);
    assert_int_equal(pn_sorter_create(context, has_words, WORKERS, budget, &sorter, &error),
                     PENNON_OK);
    expectation want = {test_calloc(PAIRS, sizeof(pair)), 0};
    uint64_t state = budget;
    for (size_t i = 0; i < PAIRS; i++) {
        const pair one = want.pairs[i] = draw_pair(has_words, &state);
        pn_sort_batch *input = pn_sorter_input(sorter, i % WORKERS);
        assert_int_equal(has_words
                             ? pn_sort_batch_add_word(input, one.word, one.number, &error)
                             : pn_sort_batch_add_bytes(input, key_of(&one), one.number, &error),
                         PENNON_OK);
        assert_int_equal(pn_sorter_take(sorter, i % WORKERS, &error), PENNON_OK);
    }
    qsort(want.pairs, PAIRS, sizeof(pair), compare_pairs);
    assert_int_equal(pn_sorter_drain(sorter, check_next, &want, &error), PENNON_OK);
    assert_int_equal(want.seen, PAIRS);
    test_free(want.pairs);
    pn_sorter_close(sorter);
    pennon_context_close(context);
}

static void sorts_in_memory(void **state) {
    (void)state;
    sort_with(true, 64 << 20);
    sort_with(false, 64 << 20);
}

static void sorts_on_disk_in_several_passes(void **state) {
    (void)state;
    sort_with(true, 256 << 10);
    sort_with(false, 256 << 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(sorts_in_memory),
                                       cmocka_unit_test(sorts_on_disk_in_several_passes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
