/* The parsers that need no table: JSON and JSONB, Roaring, Arrow IPC, XML, times and time zones,
 * and those of the command's arguments and input files. An input's first byte says which. */
#include <stdlib.h>

#include "arrow/ipc/file_read.h"
#include "base/wire/roaring.h"
#include "encoding/jsonb.h"
#include "expr/time/zone.h"
#include "harness/command.h"
#include "harness/mutate.h"
#include "storage/http/xml.h"

enum { ROWS = 200000 };

static void read_jsonb(pn_bytes document) {
    pennon_error error;
    pn_array stored, text;
    REQUIRE(pn_array_init(&stored, &(pn_type){.id = PN_BINARY}, NULL, &error) == PENNON_OK);
    REQUIRE(pn_array_init(&text, &(pn_type){.id = PN_STRING}, NULL, &error) == PENNON_OK);
    REQUIRE(pn_array_append_value(&stored, document.data, document.size, &error) == PENNON_OK);
    if (succeeded(pn_jsonb_append_text(&text, &stored, &error), &error)) {
        const void *buffers[] = {NULL, text.offsets.data, text.values.data};
        check_batch(&(struct ArrowSchema){.format = "u"},
                    &(struct ArrowArray){.length = 1, .n_buffers = 3, .buffers = buffers});
    }
    pn_array_release(&text);
    pn_array_release(&stored);
}

static pennon_status visit_block(void *user, uint32_t first, const uint8_t *bits,
                                 pennon_error *error) {
    (void)error;
    REQUIRE(first % PN_ROARING_BLOCK == 0);
    memcpy(user, bits, PN_ROARING_BLOCK / 8);
    return PENNON_OK;
}

static pennon_status visit_wide_block(void *user, uint64_t first, const uint8_t *bits,
                                      pennon_error *error) {
    return visit_block(user, (uint32_t)first, bits, error);
}

static void read_roaring(pn_bytes stored) {
    pennon_error error;
    uint8_t *bitmap = calloc(1, ROWS / 8);
    succeeded(pn_roaring_read(stored, bitmap, ROWS, &error), &error);
    pn_cursor in = pn_cursor_over(stored);
    succeeded(pn_roaring_walk(&in, visit_block, bitmap, &error), &error);
    in = pn_cursor_over(stored);
    succeeded(pn_roaring64_walk(&in, visit_wide_block, bitmap, &error), &error);
    free(bitmap);
}

static void read_ipc(pn_bytes file) {
    pennon_error error;
    pn_buffer numbers = {0};
    if (succeeded(pn_ipc_read_integers(file, ROWS, &numbers, &error), &error))
        REQUIRE(numbers.size % 4 == 0 && numbers.size / 4 <= ROWS);
    pn_buffer_release(&numbers);
}

static void read_xml(pn_bytes bytes) {
    char *text = strndup((const char *)bytes.data, bytes.size);
    pennon_error error;
    pn_arena arena = {0};
    const pn_xml *root = NULL;
    if (succeeded(pn_xml_parse(text, &arena, &root, &error), &error)) REQUIRE(root->name);
    pn_arena_release(&arena);
    free(text);
}

static void read_time(pn_bytes bytes) {
    char *text = strndup((const char *)bytes.data, bytes.size);
    pennon_error error;
    int64_t nanoseconds;
    succeeded(pennon_parse_time(text, &nanoseconds, &error), &error);
    free(text);
}

static void read_zone(pn_bytes file) {
    enum { MOST_OFFSET = 26 * 3600 };
    pennon_error error;
    pn_zone *zone;
    if (!succeeded(pn_tzif_parse(file, &zone, &error), &error)) return;
    const int64_t times[] = {INT64_MIN, -1, 1710054000, 4000000000, INT64_MAX};
    for (size_t i = 0; i < PN_COUNT(times) + zone->count; i++) {
        const int64_t time = i < zone->count ? zone->changes[i] : times[i - zone->count];
        REQUIRE(abs(pn_zone_offset(zone, time)) <= MOST_OFFSET);
        REQUIRE(abs(pn_zone_clock_offset(zone, time)) <= MOST_OFFSET);
    }
    pn_free(zone);
}

/* What is written must be read back, as text that is written too. */
static void write_jsonb(pn_bytes text) {
    pennon_error error;
    pn_buffer scratch = {0}, document = {0}, printed = {0};
    pn_jsonb root;
    if (succeeded(pn_jsonb_write_text(text, &scratch, &document, &error), &error)) {
        REQUIRE(pn_jsonb_root(pn_buffer_bytes(&document), &root, &error) == PENNON_OK);
        REQUIRE(pn_jsonb_print(root, &printed, SIZE_MAX, &scratch, &error) == PENNON_OK);
        REQUIRE(pn_jsonb_write_text(pn_buffer_bytes(&printed), &scratch, &document, &error) ==
                PENNON_OK);
    }
    pn_buffer_release(&printed);
    pn_buffer_release(&document);
    pn_buffer_release(&scratch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0) return 0;
    pn_bytes rest = {data + 1, size - 1};
    switch (data[0]) {
    case 'J': read_jsonb(rest); break;
    case 'R': read_roaring(rest); break;
    case 'A': read_ipc(rest); break;
    case 'Z': read_zone(rest); break;
    case 'j': write_jsonb(rest); break;
    case 't': read_time(rest); break;
    case 'X': read_xml(rest); break;
    default: parse_as_command((char)data[0], (const char *)rest.data, rest.size);
    }
    return 0;
}
