/* Writing local files. tests/remote/test_writes.py does the same to every store, under faults. */
#include <pthread.h>
#include <unistd.h>

#include "scratch.h"
#include "storage/write.h"

static pennon_error error;
static pn_store *store;

static int set_up(void **state) {
    return pn_store_create(NULL, NULL, 0, &store, NULL) == PENNON_OK ? make_scratch(state) : -1;
}

static int tear_down(void **state) {
    pn_store_close(store);
    return remove_scratch(state);
}

static void assert_content(const char *name, pn_bytes expected) {
    pn_buffer content = {0};
    assert_ok(pn_store_read_all(store, in_scratch(name).text, NULL, &content, &error));
    assert_true(pn_bytes_equal(pn_buffer_bytes(&content), expected));
    pn_buffer_release(&content);
}

typedef struct census {
    size_t files, bytes, path_sizes;
} census;

static pennon_status count_file(void *user, const pn_file_info *file, pennon_error *failure) {
    (void)failure;
    census *seen = user;
    assert_true(file->modified_ns > 0);
    *seen =
        (census){seen->files + 1, seen->bytes + file->size, seen->path_sizes + strlen(file->path)};
    return PENNON_OK;
}

static census census_of(const char *name) {
    census seen = {0};
    assert_ok(pn_store_walk(store, in_scratch(name).text, count_file, &seen, &error));
    return seen;
}

TEST(an_upload_appears_when_it_is_finished) {
    static uint8_t bytes[5 << 20];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (uint8_t)next_random(&seed);
    scratch_path path = in_scratch("upload/new/deep/file");
    pn_upload *upload = NULL;
    assert_ok(pn_upload_begin(store, path.text, &upload, &error));
    for (size_t at = 0, size = 0; at < sizeof bytes; at += size) {
        size = pn_min(next_random(&seed) % (1U << next_random(&seed) % 19), sizeof bytes - at);
        assert_ok(pn_upload_append(upload, (pn_bytes){bytes + at, size}, &error));
    }
    assert_int_equal(pn_upload_size(upload), sizeof bytes);
    assert_int_not_equal(access(path.text, F_OK), 0);
    assert_ok(pn_upload_finish(upload, &error));
    pn_upload_close(upload);
    assert_content("upload/new/deep/file", (pn_bytes){bytes, sizeof bytes});

    assert_ok(pn_upload_begin(store, in_scratch("upload/aborted").text, &upload, &error));
    assert_ok(pn_upload_append(upload, (pn_bytes){bytes, sizeof bytes}, &error));
    pn_upload_close(upload);
    assert_int_equal(census_of("upload").files, 1);
    assert_fails(pn_upload_begin(store, in_scratch("upload/new/deep/file/x").text, &upload, &error),
                 PENNON_STORAGE, "is no directory");
    assert_null(upload);
}

typedef struct racer {
    pthread_t thread;
    char name[2];
    pn_outcome outcome;
} racer;

static void *race(void *user) {
    racer *self = user;
    pennon_status status = pn_store_put_if_absent(store, in_scratch("race/of/one").text,
                                                  pn_bytes_of(self->name), &self->outcome, NULL);
    return status == PENNON_OK ? self : NULL;
}

TEST(one_racer_creates_a_file) {
    racer racers[8];
    for (size_t i = 0; i < PN_COUNT(racers); i++) {
        racers[i] = (racer){.name = {(char)('a' + i)}};
        assert_int_equal(pthread_create(&racers[i].thread, NULL, race, &racers[i]), 0);
    }
    size_t losers = 0;
    for (size_t i = 0; i < PN_COUNT(racers); i++) {
        void *result = NULL;
        pthread_join(racers[i].thread, &result);
        assert_non_null(result);
        if (racers[i].outcome == PN_CREATED)
            assert_content("race/of/one", pn_bytes_of(racers[i].name));
        losers += racers[i].outcome == PN_EXISTS;
    }
    assert_int_equal(losers, PN_COUNT(racers) - 1);
    assert_int_equal(census_of("race").files, 1);
}

TEST(files_are_replaced_walked_and_deleted) {
    const scratch_path a = in_scratch("tree/a"), b = in_scratch("tree/in/b");
    assert_ok(pn_store_put(store, a.text, pn_bytes_of("old"), &error));
    assert_ok(pn_store_put(store, a.text, pn_bytes_of("newer"), &error));
    assert_ok(pn_store_put(store, b.text, (pn_bytes){0}, &error));
    assert_content("tree/a", pn_bytes_of("newer"));
    census seen = census_of("tree");
    assert_true(seen.files == 2 && seen.bytes == 5 &&
                seen.path_sizes == strlen("a") + strlen("in/b"));

    const scratch_path none = in_scratch("none/c");
    assert_ok(pn_store_delete(store, (const char *[]){a.text, none.text, a.text}, 3, &error));
    assert_int_equal(census_of("tree").files, 1);
    assert_int_equal(census_of("none").files, 0);
}

TEST(deleting_a_tree_follows_no_link) {
    write_scratch("kept/file", pn_bytes_of("kept"));
    write_scratch("doomed/in/file", pn_bytes_of(""));
    assert_int_equal(symlink(in_scratch("kept").text, in_scratch("doomed/link").text), 0);
    assert_int_equal(census_of("doomed").path_sizes, strlen("in/file") + strlen("link"));
    for (int i = 0; i < 2; i++)
        assert_ok(pn_store_delete_tree(store, in_scratch("doomed").text, &error));
    assert_int_not_equal(access(in_scratch("doomed").text, F_OK), 0);
    assert_content("kept/file", pn_bytes_of("kept"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_upload_appears_when_it_is_finished),
        cmocka_unit_test(one_racer_creates_a_file),
        cmocka_unit_test(files_are_replaced_walked_and_deleted),
        cmocka_unit_test(deleting_a_tree_follows_no_link),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
