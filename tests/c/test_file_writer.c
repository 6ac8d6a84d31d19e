/* The writer of data files, on any number of threads, cancelled, and short of memory.
 * tests/write/test_encodings.py has pylance read what it writes. */
#include <unistd.h>

#include "base/hash.h"
#include "file/writer.h"
#include "runtime/cancel_scope.h"
#include "runtime/context.h"
#include "scratch.h"

static pennon_error error;

static const pn_field ITEM = {.name = "item", .id = 5, .nullable = true, .type.id = PN_INT32};
static const pn_field ENTRY = {.name = "entry", .id = PN_NO_FIELD_ID, .type.id = PN_STRING};
static const pn_field COLUMNS[] = {
    {.name = "runs", .id = 0, .type.id = PN_INT64},
    {.name = "few", .id = 1, .type.id = PN_INT64},
    {.name = "text", .id = 2, .type.id = PN_STRING},
    {.name = "long", .id = 3, .nullable = true, .type.id = PN_BINARY},
    {.name = "lists", .id = 4, .type = {.id = PN_LIST, .child_count = 1, .children = &ITEM}},
    {.name = "keys",
     .id = 6,
     .type = {.id = PN_DICTIONARY, .key = PN_INT8, .child_count = 1, .children = &ENTRY}},
};
static const pn_field SCHEMA = {
    .type = {.id = PN_STRUCT, .child_count = PN_COUNT(COLUMNS), .children = COLUMNS}};

enum { ROWS = 2000 };
static pn_array batch;

static void add(pn_array *array, const void *value, size_t size) {
    assert_ok(pn_array_append_value(array, value, size, &error));
}

static void add_row(pn_array *columns, uint64_t row, uint64_t random) {
    static char long_value[70000];
    char text[64];
    add(&columns[0], &(uint64_t){row / 300}, 8);
    add(&columns[1], &(uint64_t){-(random % 5)}, 8);
    add(&columns[2], text,
        (size_t)snprintf(text, sizeof text, "the flag of ship %" PRIu64, random));
    if (row % 1500) assert_ok(pn_array_append_nulls(&columns[3], 1, &error));
    if (row % 1500 == 0) add(&columns[3], long_value, sizeof long_value - row);
    pn_array *items = columns[4].children;
    for (size_t i = 0; i < random % 3; i++) add(items, &row, 4);
    if (random % 7 == 0) assert_ok(pn_array_append_nulls(items, 1, &error));
    assert_ok(pn_buffer_append(&columns[4].offsets, &items->length, 4, &error));
    assert_ok(pn_array_grow(&columns[4], 1, &error));
    add(&columns[5], &(uint8_t){random % 2}, 1);
}

static int set_up(void **state) {
    uint64_t seed = 1;
    assert_ok(pn_array_init(&batch, &SCHEMA.type, NULL, &error));
    add(&batch.children[5].dictionary->values, "no", 2);
    add(&batch.children[5].dictionary->values, "yes", 3);
    for (size_t row = 0; row < ROWS; row++) add_row(batch.children, row, next_random(&seed) >> 8);
    batch.length = ROWS;
    return make_scratch(state);
}

static int tear_down(void **state) {
    pn_array_release(&batch);
    return remove_scratch(state);
}

typedef struct run {
    pennon_context_options context;
    bool is_small;
    size_t batches;
    size_t peak;   /* of the buffers in use between batches */
    uint64_t hash; /* of the file */
} run;

static pennon_status write_batches(run *how, pennon_context *context, pn_upload *upload) {
    const pn_file_options options = {PN_FORMAT_2_2, how->is_small, .schema = &SCHEMA};
    pn_file_writer *writer = NULL;
    pn_written_file written = {0};
    pennon_status status = pn_file_writer_open(context, upload, &options, &writer, &error);
    for (size_t i = 0; status == PENNON_OK && i < how->batches; i++) {
        status = pn_file_writer_append(writer, &batch, pn_rows_range(0, ROWS), &error);
        how->peak = pn_max(how->peak, pn_memory_in_use(context->memory));
    }
    if (status == PENNON_OK) status = pn_file_writer_finish(writer, &written, &error);
    if (status == PENNON_OK) status = pn_upload_finish(upload, &error);
    if (status == PENNON_OK) {
        static const int32_t leaves[] = {0, 1, 2, 3, 5, 6};
        assert_int_equal(written.rows, how->batches * ROWS);
        assert_memory_equal(written.field_ids, leaves, sizeof leaves);
    }
    pn_file_writer_close(writer);
    return status;
}

static pennon_status write_file(run *how) {
    const scratch_path path = in_scratch("file.lance");
    pennon_context *context = NULL;
    pn_store *store = NULL;
    pn_upload *upload = NULL;
    pn_buffer content = {0};
    how->context.struct_size = sizeof how->context;
    assert_ok(pennon_context_create(&how->context, &context, &error));
    assert_ok(pn_store_create(NULL, NULL, 0, &store, &error));
    assert_ok(pn_upload_begin(store, path.text, &upload, &error));
    const pennon_status status = write_batches(how, context, upload);
    pn_upload_close(upload);
    assert_int_equal(pn_memory_in_use(context->memory), 0);
    if (status == PENNON_OK) assert_ok(pn_store_read_all(store, path.text, NULL, &content, &error));
    how->hash = content.size ? pn_hash(content.data, content.size, 0) : 0;
    assert_int_equal(unlink(path.text) == 0, status == PENNON_OK);
    pn_buffer_release(&content);
    pn_store_close(store);
    pennon_context_close(context);
    return status;
}

TEST(any_number_of_threads_write_the_same_bytes_within_the_budget) {
    enum { BUDGET = 4 << 20 };
    for (int is_small = 0; is_small <= 1; is_small++) {
        uint64_t hash = 0;
        for (size_t threads = 1; threads <= 4; threads *= 2) {
            run how = {{.threads = threads, .memory_bytes = BUDGET}, is_small, .batches = 120};
            assert_ok(write_file(&how));
            if (threads == 1) hash = how.hash;
            assert_int_equal(how.hash, hash);
            if (threads == 1) assert_in_range(how.peak, 1, 2 * BUDGET);
        }
    }
}

static void cancel_soon(void *user) {
    static size_t polls;
    if (++polls > 3) *(atomic_bool *)user = true;
}

TEST(a_cancelled_write_leaves_nothing) {
    atomic_bool cancelled = false;
    const pn_cancel_scope scope = {&cancelled, cancel_soon, &cancelled};
    const pn_cancel_scope *former = pn_cancel_scope_swap(&scope);
    run how = {{.threads = 3, .memory_bytes = 1 << 20}, .batches = 100000};
    assert_int_equal(write_file(&how), PENNON_CANCELLED);
    pn_cancel_scope_swap(former);
}

static void *allocate_until(void *user, size_t size) {
    return atomic_fetch_sub((atomic_long *)user, 1) > 0 ? pn_aligned_alloc(64, size) : NULL;
}

static void release(void *user, void *block, size_t size) {
    (void)user, (void)size;
    pn_free(block);
}

TEST(any_buffer_may_be_refused) {
    for (int is_small = 0; is_small <= 1; is_small++) {
        atomic_long left;
        const pennon_allocator allocator = {allocate_until, release, &left};
        run how = {
            {.threads = 1 + (size_t)is_small, .allocator = &allocator}, is_small, .batches = 1};
        long granted = 0;
        for (;; granted++) {
            left = granted;
            const pennon_status status = write_file(&how);
            if (status == PENNON_OK) break;
            assert_int_equal(status, PENNON_OUT_OF_MEMORY);
        }
        assert_in_range(granted, 20, 1000);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_number_of_threads_write_the_same_bytes_within_the_budget),
        cmocka_unit_test(a_cancelled_write_leaves_nothing),
        cmocka_unit_test(any_buffer_may_be_refused),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
