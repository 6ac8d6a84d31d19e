/* Threads that share inflated pages. */
#include <stdatomic.h>

#include "check.h"
#include "file/inflated.h"

enum { THREADS = 4, PAGES = 200, SLOTS = 2 };

static pn_inflated_set set = PN_INFLATED_SET_INIT(SIZE_MAX);
static pthread_barrier_t page_done;
static atomic_int attempts[PAGES][SLOTS], failures, wrong_pages;

/* The first attempt at each fails. */
static pennon_status inflate_key(const void *user, pn_buffer *into, pennon_error *error) {
    const pn_inflated_key *key = user;
    PN_TRY(pn_buffer_append(into, key, sizeof *key, error));
    return attempts[key->page][key->slot]++ ? PENNON_OK : pn_corrupt(error, "the first attempt");
}

static void *read_pages(void *unused) {
    pn_inflated_holder holder = {.set = &set};
    pennon_error error;
    for (uint64_t step = 0; step < PAGES * SLOTS; step++) {
        const pn_inflated_key key = {.slot = step % SLOTS, .page = step / SLOTS};
        pn_bytes bytes;
        while (pn_inflated_get(&holder, key, inflate_key, &key, &bytes, &error) != PENNON_OK)
            failures++;
        wrong_pages += !pn_bytes_equal(bytes, (pn_bytes){(const uint8_t *)&key, sizeof key});
        if (key.slot == SLOTS - 1) pthread_barrier_wait(&page_done);
    }
    pn_inflated_release(&holder);
    return unused;
}

TEST(a_page_is_inflated_once_and_a_failure_stays_with_its_thread) {
    pthread_t threads[THREADS];
    pthread_barrier_init(&page_done, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, read_pages, NULL), 0);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&page_done);

    for (int i = 0; i < PAGES * SLOTS; i++) assert_int_equal(attempts[i / SLOTS][i % SLOTS], 2);
    assert_int_equal(failures, PAGES * SLOTS);
    assert_int_equal(wrong_pages, 0);
    assert_null(set.first);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_page_is_inflated_once_and_a_failure_stays_with_its_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
