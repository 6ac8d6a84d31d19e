/* Manifests that are built here, for what no writer produces on request. */
#include "scratch.h"
#include "table/deletions.h"
#include "table/row_ids.h"
#include "table/schema.h"

static pennon_error error;
static pn_arena arena;

/* Protobuf messages, as expressions. */

static pn_bytes join(const pn_bytes *parts, size_t count) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++) size += parts[i].size;
    uint8_t *joined = pn_arena_alloc(&arena, size, 1);
    for (size_t i = 0, at = 0; i < count; at += parts[i++].size)
        pn_copy(joined + at, parts[i].data, parts[i].size);
    return (pn_bytes){joined, size};
}

#define JOIN(...) join((pn_bytes[]){__VA_ARGS__}, PN_COUNT(((pn_bytes[]){__VA_ARGS__})))
#define RAW(type, ...) \
    ((pn_bytes){(const uint8_t *)(type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__})})
#define MESSAGE(field, ...) bytes(field, JOIN(__VA_ARGS__))
#define NOTHING ((pn_bytes){0})

static pn_bytes varint(uint64_t value) {
    uint8_t *digits = pn_arena_alloc(&arena, 10, 1);
    size_t size = 0;
    for (; value >= 0x80; value >>= 7) digits[size++] = (uint8_t)(value | 0x80);
    digits[size++] = (uint8_t)value;
    return (pn_bytes){digits, size};
}

static pn_bytes number(uint64_t field, int64_t value) {
    return JOIN(varint(field << 3), varint((uint64_t)value));
}

static pn_bytes bytes(uint64_t field, pn_bytes content) {
    return JOIN(varint(field << 3 | 2), varint(content.size), content);
}

static pn_bytes text(uint64_t field, const char *content) {
    return bytes(field, pn_bytes_of(content));
}

static pn_bytes column(int id, int parent, const char *type) {
    const char *name = pn_arena_format(&arena, "c%d", id);
    return MESSAGE(1, text(2, name), number(3, id), number(4, parent), text(5, type));
}

static pn_bytes fragment(int id, int rows, pn_bytes more) {
    return MESSAGE(2, number(1, id), number(4, rows), more);
}

static pn_bytes manifest_file(pn_bytes content) {
    pn_bytes message = JOIN(number(3, 1), MESSAGE(13, text(1, "test"), text(2, "1")), content);
    return JOIN(RAW(uint32_t, (uint32_t)message.size), message, RAW(uint32_t, 0, 0, 2 << 16),
                pn_bytes_of("LANC"));
}

/* The snapshot lasts until the next call. */
static pn_snapshot *snapshot;

static pennon_status open_file(pn_bytes file) {
    pn_snapshot_release(snapshot);
    write_scratch("t/_versions/1.manifest", file);
    return pn_snapshot_open(in_scratch("t").text, NULL, &snapshot, &error);
}

static pennon_status open_with(pn_bytes content) { return open_file(manifest_file(content)); }

TEST(logical_types) {
    static const char *const cases[][2] = {
        {"timestamp:ns:+05:30", "timestamp[ns, tz=+05:30]"},
        {"decimal:256:76:-3", "decimal256(76, -3)"},
        {"dict:decimal:128:9:2:uint8:false", "dictionary<uint8, decimal128(9, 2)>"},
        {"fixed_size_list:fixed_size_list:timestamp:s:-:2:3",
         "fixed_size_list<fixed_size_list<timestamp[s]>[2]>[3]"},
        {"fixed_size_list:lance.bfloat16:4", "fixed_size_list<fixed_size_binary[2]>[4]"},
        {"json", "string"},
    };
    for (size_t i = 0; i < PN_COUNT(cases); i++) {
        assert_ok(open_with(column(0, -1, cases[i][0])));
        assert_string_equal(pn_type_name(&pn_snapshot_field(snapshot, 0)->type).text, cases[i][1]);
    }
}

TEST(an_unknown_type_spoils_only_its_column) {
    static const char *const types[] = {"interval",
                                        "list",
                                        "map",
                                        "decimal:128:39:0",
                                        "decimal:64:9:0",
                                        "time32:us",
                                        "timestamp:m:-",
                                        "dict:string:float:false",
                                        "fixed_size_binary:-1",
                                        "fixed_size_list:float:2147483648",
                                        "fixed_size_list:struct:2",
                                        "fixed_size_list:",
                                        "dict:"};
    for (size_t i = 0; i < PN_COUNT(types); i++) {
        assert_ok(open_with(
            JOIN(column(4, -1, "struct"), column(9, 4, types[i]), column(2, -1, "bool"))));
        assert_ok(pn_schema_check_readable(pn_snapshot_field(snapshot, 2), &error));
        assert_fails(pn_schema_check_readable(pn_snapshot_field(snapshot, 4), &error),
                     PENNON_UNSUPPORTED, types[i]);
        assert_null(pn_snapshot_field(snapshot, 3));
    }
}

TEST(fields_form_a_bounded_tree) {
    assert_fails(open_with(column(1, 1, "struct")), PENNON_CORRUPT, "does not follow its parent");
    assert_fails(open_with(column(1, 7, "bool")), PENNON_CORRUPT, "does not follow its parent");
    assert_fails(open_with(JOIN(column(1, -1, "bool"), column(1, -1, "bool"))), PENNON_CORRUPT,
                 "two fields have the id 1");
    pn_bytes chain = NOTHING;
    for (int id = 0; id < PN_MAX_TYPE_DEPTH; id++)
        chain = JOIN(chain, column(id, id - 1, "struct"));
    assert_fails(open_with(chain), PENNON_UNSUPPORTED, "nests more than");
}

static pn_bytes with_file(const char *path, pn_bytes more) {
    return fragment(0, 1, MESSAGE(2, text(1, path), more));
}

TEST(files_are_found_under_their_bases) {
    pn_bytes bases = JOIN(MESSAGE(18, number(1, 5), text(4, "file:///flat%20files/")),
                          MESSAGE(18, number(3, 1), text(4, "/other")));
    assert_ok(open_with(JOIN(bases, with_file("f", NOTHING))));
    assert_string_equal(snapshot->fragments->files->location, in_scratch("t/data/f").text);
    assert_ok(open_with(JOIN(bases, with_file("f", number(7, 0)))));
    assert_string_equal(snapshot->fragments->files->location, "/other/data/f");
    assert_ok(open_with(JOIN(bases, with_file("f", number(7, 5)))));
    assert_string_equal(snapshot->fragments->files->location, "/flat files/f");
    assert_fails(open_with(JOIN(bases, with_file("f", number(7, 6)))), PENNON_CORRUPT,
                 "no base path 6");
    assert_fails(open_with(with_file("../../f", NOTHING)), PENNON_CORRUPT, "does not stay below");
}

TEST(missing_columns_are_inferred) {
    pn_bytes ids = JOIN(number(2, 3), number(2, 4), number(2, 7));
    assert_ok(open_with(with_file("f", ids)));
    assert_memory_equal(snapshot->fragments->files->columns, ((int32_t[]){0, 1, 4}), 12);
    assert_ok(open_with(with_file("f", JOIN(ids, number(4, 2)))));
    assert_memory_equal(snapshot->fragments->files->columns, ((int32_t[]){0, 1, 2}), 12);
    assert_fails(open_with(with_file("f", JOIN(ids, number(3, 0)))), PENNON_CORRUPT,
                 "3 fields in 1 columns");
}

/* Rows 1 to `count`, as a Roaring run inside the manifest. */
static pn_bytes deleting(uint16_t count, int recorded) {
    uint16_t last = count - 1;
    return MESSAGE(
        3, number(4, recorded),
        MESSAGE(8, RAW(uint16_t, 12347, 0), RAW(uint8_t, 1), RAW(uint16_t, 0, last, 1, 1, last)));
}

TEST(positions_count_live_rows) {
    assert_ok(open_with(JOIN(fragment(9, 2048, deleting(1500, 0)), fragment(4, 0, NOTHING),
                             fragment(7, 2, NOTHING), fragment(5, 0, NOTHING))));
    assert_int_equal(snapshot->live_rows, 550);
    assert_ptr_equal(pn_snapshot_fragment(snapshot, 7), &snapshot->fragments[2]);
    assert_null(pn_snapshot_fragment(snapshot, 6));
    for (uint64_t position = 0; position < 550; position++) {
        pn_address found;
        assert_ok(pn_locate_positions(snapshot, &position, 1, NULL, &found, &error));
        assert_int_equal(found.fragment->id, position < 548 ? 9 : 7);
        assert_int_equal(found.row, position == 0    ? 0
                                    : position < 548 ? position + 1500
                                                     : position - 548);
    }

    pn_deletions *deletions = NULL;
    assert_ok(open_with(fragment(0, 10, deleting(3, 4))));
    assert_fails(pn_deletions_load(snapshot, snapshot->fragments, NULL, &deletions, &error),
                 PENNON_CORRUPT, "3 rows are deleted, but the manifest says 4");
    assert_fails(open_with(fragment(0, 10, deleting(3, 11))), PENNON_CORRUPT, "11 of its 10 rows");
    assert_fails(open_with(MESSAGE(2, number(4, INT64_C(1) << 32))), PENNON_CORRUPT,
                 "no fragment can have");
    assert_fails(open_with(JOIN(fragment(3, 1, NOTHING), fragment(3, 1, NOTHING))), PENNON_CORRUPT,
                 "two fragments have the id 3");
}

static const uint64_t IDS[] = {10, 11,   12,   20,    22, 23,         30, 33,
                               39, 1005, 1100, 70000, 3,  1ULL << 40, 2};

/* The rows with the ids 11 and 12 are deleted, and 11 lives on in a second fragment. */
static pn_bytes table_with_ids(void) {
    pn_bytes segments = JOIN(
        MESSAGE(1, MESSAGE(1, number(1, 10), number(2, 13))),
        MESSAGE(1, MESSAGE(2, number(1, 20), number(2, 24),
                           MESSAGE(3, MESSAGE(1, number(1, 21), bytes(2, RAW(uint16_t, 0)))))),
        MESSAGE(1, MESSAGE(3, number(1, 30), number(2, 40), bytes(3, RAW(uint8_t, 0x09, 0x02)))),
        MESSAGE(1, MESSAGE(4, MESSAGE(1, number(1, 1000), bytes(2, RAW(uint16_t, 5, 100))))),
        MESSAGE(1, MESSAGE(5, MESSAGE(2, number(1, 3), bytes(2, RAW(uint32_t, 69997, 0))))),
        MESSAGE(1, MESSAGE(5, MESSAGE(3, bytes(2, RAW(uint64_t, 1ULL << 40, 2))))));
    pn_bytes versions = JOIN(MESSAGE(1, MESSAGE(1, MESSAGE(1, number(2, 14))), number(2, 6)),
                             MESSAGE(1, MESSAGE(1, MESSAGE(1, number(2, 1))), number(2, 8)));
    pn_bytes file = MESSAGE(2, text(1, "f"), bytes(2, RAW(uint8_t, 1)), bytes(3, RAW(uint8_t, 0)));
    return JOIN(number(9, 2), column(0, -1, "list"), column(1, 0, "dict:string:int8:false"),
                fragment(0, 15, JOIN(file, bytes(5, segments), bytes(7, versions), deleting(2, 2))),
                fragment(1, 1, MESSAGE(5, MESSAGE(1, MESSAGE(1, number(1, 11), number(2, 12))))));
}

static pennon_status read_meta(int32_t id, pn_rows rows, uint64_t *out) {
    pn_array values;
    assert_ok(pn_array_init(&values, &(pn_type){.id = PN_UINT64}, NULL, &error));
    pennon_status status =
        pn_meta_column_read(snapshot, snapshot->fragments, id, rows, NULL, &values, &error);
    pn_copy(out, values.values.data, values.values.size);
    pn_array_release(&values);
    return status;
}

TEST(row_ids_of_every_segment_kind) {
    uint64_t got[PN_COUNT(IDS)];
    assert_ok(open_with(table_with_ids()));
    assert_ok(read_meta(PN_ROW_ID, pn_rows_range(0, PN_COUNT(IDS)), got));
    assert_memory_equal(got, IDS, sizeof IDS);
    pn_rows picked = {.first = 2, .count = 3, .picks = (uint32_t[]){1, 6, 12}};
    assert_ok(read_meta(PN_ROW_ID, picked, got));
    assert_memory_equal(got, ((uint64_t[]){20, 39, 2}), 24);
    assert_ok(read_meta(PN_ROW_OFFSET, picked, got));
    assert_memory_equal(got, ((uint64_t[]){1, 6, 12}), 24);
    assert_ok(read_meta(PN_ROW_UPDATED_AT, picked, got));
    assert_memory_equal(got, ((uint64_t[]){6, 6, 8}), 24);
    assert_ok(read_meta(PN_ROW_CREATED_AT, picked, got));
    assert_memory_equal(got, ((uint64_t[]){1, 1, 1}), 24);

    pn_address found;
    for (size_t row = 0; row < PN_COUNT(IDS); row++) {
        if (IDS[row] == 12) continue;
        assert_ok(pn_locate_row_ids(snapshot, &IDS[row], 1, NULL, &found, &error));
        assert_int_equal(found.fragment->id, IDS[row] == 11);
        assert_int_equal(found.row, IDS[row] == 11 ? 0 : row);
    }
    const uint64_t absent[] = {0, 12, 21, 31, 40, UINT64_MAX};
    for (size_t i = 0; i < PN_COUNT(absent); i++)
        assert_fails(pn_locate_row_ids(snapshot, &absent[i], 1, NULL, &found, &error),
                     PENNON_INVALID_ARGUMENT, "no row with the id");

    assert_ok(open_with(JOIN(number(9, 2), fragment(0, 3, NOTHING))));
    assert_fails(read_meta(PN_ROW_ID, pn_rows_range(0, 1), got), PENNON_CORRUPT,
                 "each of its 3 rows");
}

/* Asks all that the manifest alone can answer. */
static pennon_status use_file(pn_bytes file) {
    PN_TRY(open_file(file));
    uint64_t got[PN_COUNT(IDS)], last = snapshot->live_rows - 1;
    pn_address found;
    if (snapshot->fragment_count == 0 || snapshot->fragments->rows == 0) return PENNON_OK;
    pn_rows rows = pn_rows_range(0, pn_min(snapshot->fragments->rows, PN_COUNT(got)));
    for (int32_t id = PN_ROW_ID; id >= PN_ROW_UPDATED_AT; id--) PN_TRY(read_meta(id, rows, got));
    PN_TRY(pn_locate_positions(snapshot, &last, 1, NULL, &found, &error));
    return pn_locate_row_ids(snapshot, IDS, 1, NULL, &found, &error);
}

TEST(damaged_manifests_are_errors) {
    pn_bytes file = manifest_file(table_with_ids());
    uint8_t *stored = (uint8_t *)file.data;
    assert_ok(use_file(file));
    for (size_t at = 0; at < file.size; at++) {
        assert_int_equal(use_file((pn_bytes){stored, at}), PENNON_CORRUPT);
        for (unsigned bit = 0; bit < 8; bit++) {
            stored[at] ^= 1U << bit;
            assert_int_not_equal(use_file(file), PENNON_OUT_OF_MEMORY);
            stored[at] ^= 1U << bit;
        }
    }
}

static int clean_up(void **state) {
    pn_snapshot_release(snapshot);
    pn_arena_release(&arena);
    return remove_scratch(state);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(logical_types),
        cmocka_unit_test(an_unknown_type_spoils_only_its_column),
        cmocka_unit_test(fields_form_a_bounded_tree),
        cmocka_unit_test(files_are_found_under_their_bases),
        cmocka_unit_test(missing_columns_are_inferred),
        cmocka_unit_test(positions_count_live_rows),
        cmocka_unit_test(row_ids_of_every_segment_kind),
        cmocka_unit_test(damaged_manifests_are_errors),
    };
    return cmocka_run_group_tests(tests, make_scratch, clean_up);
}
