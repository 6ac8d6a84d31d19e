/* Locations, and reads and listings of local files. */
#include <unistd.h>

#include "scratch.h"
#include "storage/location.h"
#include "storage/store.h"

static pennon_error error;

static void assert_absolute(const char *given, const char *expected) {
    pn_arena arena = {0};
    const char *location = NULL;
    assert_ok(pn_location_absolute(&arena, given, &location, &error));
    assert_string_equal(location, expected);
    pn_arena_release(&arena);
}

TEST(locations_become_absolute) {
    assert_absolute("/a//b/./c/../d/", "/a/b/d");
    assert_absolute("/../..", "/");
    assert_absolute("/a/100%25/b?c", "/a/100%25/b?c");
    assert_absolute("file:///a/b%20c%zz%00%4?x=1", "/a/b c%zz%00%4");
    assert_absolute("FILE://localhost/a", "/a");
    assert_absolute("file:/a", "/a");
    assert_absolute("s3://bucket/a/../b//", "s3://bucket/a/../b");

    assert_int_equal(chdir("/"), 0);
    assert_absolute("a:b/~", "/a:b/~");
    assert_int_equal(setenv("HOME", "/home/someone", 1), 0);
    assert_absolute("~/t", "/home/someone/t");
    assert_absolute("~t", "/~t");

    pn_arena arena = {0};
    const char *location = NULL;
    assert_fails(pn_location_absolute(&arena, "", &location, &error), PENNON_INVALID_ARGUMENT,
                 "empty");
    assert_fails(pn_location_absolute(&arena, "file://a/b", &location, &error),
                 PENNON_INVALID_ARGUMENT, "names a host");
    pn_arena_release(&arena);
}

TEST(a_joined_path_stays_below_its_root) {
    const char *const climbers[] = {"", "/etc", "..", "../a", "a/../../b", "a/.."};
    pn_arena arena = {0};
    const char *location = NULL;
    for (size_t i = 0; i < PN_COUNT(climbers); i++)
        assert_fails(pn_location_join(&arena, "/t", pn_bytes_of(climbers[i]), &location, &error),
                     PENNON_CORRUPT, "does not stay below /t");
    assert_false(pn_path_stays_below((pn_bytes){(const uint8_t *)"..\0", 3}));
    assert_ok(pn_location_join(&arena, "/t", pn_bytes_of("..a/b../..."), &location, &error));
    assert_string_equal(location, "/t/..a/b../...");
    pn_arena_release(&arena);
}

TEST(messages_leave_out_secrets) {
    assert_string_equal(pn_location_name("az://me:p@ss@box/a@b?sig=1#x").text, "az://box/a@b");
    assert_string_equal(pn_location_name("/what?/a@b").text, "/what?/a@b");

    pn_store *store = NULL;
    pn_object *object = NULL;
    assert_ok(pn_store_create(NULL, NULL, 0, &store, &error));
    assert_fails(pn_store_open(store, "tape://box/t?sig=hush", 0, NULL, &object, &error),
                 PENNON_UNSUPPORTED, "tape://box/t: tape:// storage is not supported");
    assert_int_equal(error.reason, PENNON_REASON_STORAGE_SCHEME);
    pn_store_close(store);
}

TEST(ranges_are_checked_and_counted) {
    write_scratch("digits", pn_bytes_of("0123456789"));
    pn_store *store = NULL;
    pn_object *object = NULL;
    pn_traffic traffic = {0};
    pn_buffer buffer = {0};
    char got[6] = "";
    assert_ok(pn_store_create(NULL, NULL, 0, &store, &error));
    assert_ok(pn_store_open(store, in_scratch("digits").text, 0, &traffic, &object, &error));
    assert_int_equal(pn_object_size(object), 10);
    assert_ok(pn_object_read_ranges(object, (pn_read[]){{7, 3, got}, {1, 2, got + 3}}, 2, &error));
    assert_string_equal(got, "78912");
    assert_int_equal(traffic.bytes, 5);
    assert_int_equal(traffic.requests, 2);
    assert_fails(pn_object_read(object, 8, 3, &buffer, &error), PENNON_CORRUPT, "pass the end");
    assert_fails(pn_object_read(object, 2, UINT64_MAX, &buffer, &error), PENNON_CORRUPT,
                 "pass the end");
    pn_object_close(object);

    assert_ok(pn_store_open(store, in_scratch("digits").text, 12, NULL, &object, &error));
    assert_fails(pn_object_read(object, 8, 4, &buffer, &error), PENNON_CORRUPT, "cut short");
    pn_object_close(object);
    pn_buffer_release(&buffer);
    pn_store_close(store);
}

TEST(only_regular_files_are_read) {
    assert_int_equal(mkfifo(in_scratch("fifo").text, 0600), 0);
    assert_int_equal(mkdir(in_scratch("directory").text, 0700), 0);
    const char *const names[] = {"fifo", "directory"};
    pn_store *store = NULL;
    pn_buffer buffer = {0};
    assert_ok(pn_store_create(NULL, NULL, 0, &store, &error));
    for (size_t i = 0; i < PN_COUNT(names); i++) {
        scratch_path path = in_scratch(names[i]);
        pn_object *object = NULL;
        assert_fails(pn_store_read_all(store, path.text, NULL, &buffer, &error), PENNON_STORAGE,
                     "not a regular file");
        assert_ok(pn_store_open(store, path.text, 10, NULL, &object, &error));
        assert_fails(pn_object_read(object, 0, 10, &buffer, &error), PENNON_STORAGE,
                     "not a regular file");
        pn_object_close(object);
    }
    assert_fails(pn_store_read_all(store, in_scratch("fifo/x").text, NULL, &buffer, &error),
                 PENNON_NOT_FOUND, "fifo/x: no such file");
    pn_buffer_release(&buffer);
    pn_store_close(store);
}

static pennon_status add_length(void *total, const char *name, pennon_error *failure) {
    (void)failure;
    *(size_t *)total += strlen(name);
    return PENNON_OK;
}

TEST(a_missing_directory_is_empty) {
    write_scratch("listed/a", pn_bytes_of(""));
    write_scratch("listed/.bcd", pn_bytes_of(""));
    pn_store *store = NULL;
    size_t total = 0;
    assert_ok(pn_store_create(NULL, NULL, 0, &store, &error));
    assert_ok(pn_store_list(store, in_scratch("absent").text, add_length, &total, &error));
    assert_ok(pn_store_list(store, in_scratch("listed/a").text, add_length, &total, &error));
    assert_int_equal(total, 0);
    assert_ok(pn_store_list(store, in_scratch("listed").text, add_length, &total, &error));
    assert_int_equal(total, 5);
    pn_store_close(store);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(locations_become_absolute),
        cmocka_unit_test(a_joined_path_stays_below_its_root),
        cmocka_unit_test(messages_leave_out_secrets),
        cmocka_unit_test(ranges_are_checked_and_counted),
        cmocka_unit_test(only_regular_files_are_read),
        cmocka_unit_test(a_missing_directory_is_empty),
    };
    return cmocka_run_group_tests(tests, make_scratch, remove_scratch);
}
