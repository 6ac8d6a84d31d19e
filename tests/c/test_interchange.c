/* Arrays out through the C Data interface, and back in. */
#include "arrow/export.h"
#include "arrow/import.h"
#include "arrow/select.h"
#include "check.h"

static const pn_field WORD = {.name = "", .nullable = true, .type.id = PN_STRING};
static const pn_field COLUMNS[] = {
    {.name = "number", .nullable = true, .type.id = PN_INT32},
    {.name = "text", .nullable = true, .type.id = PN_STRING},
    {.name = "word",
     .nullable = true,
     .type = {.id = PN_DICTIONARY, .key = PN_INT8, .child_count = 1, .children = &WORD}},
};
static const pn_type BATCH = {.id = PN_STRUCT, .child_count = 3, .children = COLUMNS};

/* number: 0, null, 2; text: "a", "bc", ""; word: "yes", "no", "yes". */
static struct ArrowArray exported_batch(pn_memory *memory) {
    pennon_error error;
    pn_array batch;
    assert_ok(pn_array_init(&batch, &BATCH, memory, &error));
    pn_array *number = &batch.children[0], *text = &batch.children[1], *word = &batch.children[2];
    assert_ok(pn_array_append_value(number, &(int32_t){0}, 4, &error));
    assert_ok(pn_array_append_nulls(number, 1, &error));
    assert_ok(pn_array_append_value(number, &(int32_t){2}, 4, &error));
    assert_ok(pn_array_append_value(text, "a", 1, &error));
    assert_ok(pn_array_append_value(text, "bc", 2, &error));
    assert_ok(pn_array_append_value(text, "", 0, &error));
    assert_ok(pn_array_allow_nulls(text, &error));
    assert_ok(pn_array_append_value(&word->dictionary->values, "no", 2, &error));
    assert_ok(pn_array_append_value(&word->dictionary->values, "yes", 3, &error));
    assert_ok(pn_array_append_codes(word, word->dictionary, (uint32_t[]){1, 0, 1}, 3, &error));
    assert_ok(pn_array_grow(&batch, 3, &error));
    struct ArrowArray out;
    assert_ok(pn_export_array(&batch, &out, &error));
    return out;
}

static pennon_status import_rows(const struct ArrowArray *batch, size_t count, pn_array *out,
                                 pennon_error *error) {
    struct ArrowSchema schema;
    PN_TRY(pn_export_field(&(pn_field){.name = "", .type = BATCH}, &schema, error));
    pennon_status status = pn_import_array(&schema, batch, 0, count, out, error);
    schema.release(&schema);
    return status;
}

TEST(null_counts_are_exact) {
    struct ArrowArray batch = exported_batch(NULL);
    assert_int_equal(batch.children[0]->null_count, 1);
    assert_int_equal(batch.children[1]->null_count, 0);
    assert_null(batch.children[1]->buffers[0]);
    batch.release(&batch);
    assert_null(batch.release);
}

TEST(an_empty_array_has_its_data_buffers) {
    pennon_error error;
    pn_array empty;
    struct ArrowArray batch;
    assert_ok(pn_array_init(&empty, &BATCH, NULL, &error));
    assert_ok(pn_export_array(&empty, &batch, &error));
    for (size_t i = 0; i < BATCH.child_count; i++) {
        for (int64_t b = 1; b < batch.children[i]->n_buffers; b++)
            assert_non_null(batch.children[i]->buffers[b]);
    }
    batch.release(&batch);
}

TEST(children_outlive_their_batch_and_its_memory) {
    pn_memory *memory = pn_memory_create(NULL);
    struct ArrowArray batch = exported_batch(memory);
    struct ArrowArray text = *batch.children[1], words = *batch.children[2]->dictionary;
    batch.children[1]->release = batch.children[2]->dictionary->release = NULL;
    batch.release(&batch);
    pn_memory_release(memory);
    assert_memory_equal(text.buffers[2], "abc", 3);
    text.release(&text);
    assert_memory_equal(words.buffers[2], "noyes", 5);
    words.release(&words);
}

TEST(importing_honours_offsets) {
    pennon_error error;
    struct ArrowArray batch = exported_batch(NULL);
    batch.offset = 1;
    batch.length = 2;
    pn_array back;
    assert_ok(pn_array_init(&back, &BATCH, NULL, &error));
    assert_ok(import_rows(&batch, 2, &back, &error));
    batch.release(&batch);
    assert_false(pn_array_is_valid(&back.children[0], 0));
    assert_int_equal(pn_uint_at(back.children[0].values.data, 4, 1), 2);
    assert_true(pn_bytes_equal(pn_array_value(&back.children[1], 0), pn_bytes_of("bc")));
    assert_memory_equal(back.children[2].values.data, "\0\1", 2);
    pn_array_release(&back);
}

static void assert_refused(size_t column, size_t buffer, const void *damaged, const char *words) {
    pennon_error error;
    struct ArrowArray batch = exported_batch(NULL);
    batch.children[column]->buffers[buffer] = damaged;
    pn_array back;
    assert_ok(pn_array_init(&back, &BATCH, NULL, &error));
    assert_fails(import_rows(&batch, 3, &back, &error), PENNON_INVALID_ARGUMENT, words);
    pn_array_release(&back);
    batch.release(&batch);
}

TEST(a_malformed_array_is_refused) {
    assert_refused(0, 1, NULL, "a buffer is missing");
    assert_refused(1, 1, (int32_t[]){0, 2, 1, 3}, "offsets");
    assert_refused(1, 1, (int32_t[]){-1, 0, 1, 3}, "offsets");
    assert_refused(1, 2, "\xc3\xa9x", "UTF-8");
    assert_refused(2, 1, (int8_t[]){0, 2, 0}, "outside its dictionary");
    assert_refused(2, 1, (int8_t[]){0, -1, 0}, "outside its dictionary");
}

TEST(a_schema_that_holds_itself_is_refused) {
    pennon_error error;
    struct ArrowSchema schema;
    assert_ok(pn_export_field(&(pn_field){.name = "", .type = BATCH}, &schema, &error));
    struct ArrowSchema *first = schema.children[0];
    schema.children[0] = &schema;
    pn_arena arena = {0};
    pn_field field;
    assert_fails(pn_import_schema(&arena, &schema, &field, &error), PENNON_UNSUPPORTED, "nest");
    schema.children[0] = first;
    schema.release(&schema);
    assert_fails(pn_import_schema(&arena, &schema, &field, &error), PENNON_INVALID_ARGUMENT,
                 "released");
    pn_arena_release(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(null_counts_are_exact),
        cmocka_unit_test(an_empty_array_has_its_data_buffers),
        cmocka_unit_test(children_outlive_their_batch_and_its_memory),
        cmocka_unit_test(importing_honours_offsets),
        cmocka_unit_test(a_malformed_array_is_refused),
        cmocka_unit_test(a_schema_that_holds_itself_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
