/* Threads that open a data file at the same moment. */
#include <pthread.h>

#include "check.h"
#include "table/files.h"
#include "table/fragment.h"

enum { THREADS = 8, ROUNDS = 200 };

typedef struct opener {
    const pn_snapshot *snapshot;
    pthread_barrier_t *start;
    pthread_t thread;
    pn_file *file; /* NULL after a failure */
} opener;

static void *open_first_file(void *user) {
    opener *self = user;
    const pn_fragment *fragment = self->snapshot->fragments;
    pn_traffic traffic = {0};
    pn_object *object = NULL;
    const pennon_status status = pn_snapshot_open_file(
        self->snapshot, fragment->files->location, fragment->files->size, &traffic, &object, NULL);
    pthread_barrier_wait(self->start);
    if (status != PENNON_OK ||
        pn_fragment_load_file(self->snapshot, fragment, 0, object, (pn_column_list){0}, &self->file,
                              NULL) != PENNON_OK)
        self->file = NULL;
    pn_object_close(object);
    return NULL;
}

TEST(they_all_get_one_copy_of_its_metadata) {
    pennon_error error;
    pn_snapshot *snapshot;
    pthread_barrier_t start;
    assert_ok(pn_snapshot_open("tests/golden/table.lance", NULL, &snapshot, &error));
    pthread_barrier_init(&start, NULL, THREADS);
    for (size_t round = 0; round < ROUNDS; round++) {
        opener all[THREADS];
        pn_fragment_forget(snapshot, snapshot->fragments);
        for (size_t i = 0; i < THREADS; i++) {
            all[i] = (opener){snapshot, .start = &start};
            assert_int_equal(pthread_create(&all[i].thread, NULL, open_first_file, &all[i]), 0);
        }
        for (size_t i = 0; i < THREADS; i++) pthread_join(all[i].thread, NULL);
        assert_non_null(all[0].file);
        for (size_t i = 0; i < THREADS; i++) assert_ptr_equal(all[i].file, all[0].file);
        for (size_t i = 0; i < THREADS; i++) pn_cached_release(&all[i].file->cached);
    }
    pthread_barrier_destroy(&start);
    pn_snapshot_release(snapshot);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(they_all_get_one_copy_of_its_metadata)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
