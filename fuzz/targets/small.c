/* The parsers that need no table: JSONB, Roaring, Arrow IPC and XML, and those of the command's
 * arguments and input files. An input's first byte says which. */
#include <stdlib.h>

#include "arrow/ipc/file_read.h"
#include "base/wire/roaring.h"
#include "encoding/jsonb.h"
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

static void read_roaring(pn_bytes stored) {
    pennon_error error;
    uint8_t *bitmap = calloc(1, ROWS / 8);
    succeeded(pn_roaring_read(stored, bitmap, ROWS, &error), &error);
    pn_cursor in = pn_cursor_over(stored);
    succeeded(pn_roaring_walk(&in, visit_block, bitmap, &error), &error);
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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0) return 0;
    pn_bytes rest = {data + 1, size - 1};
    switch (data[0]) {
    case 'J': read_jsonb(rest); break;
    case 'R': read_roaring(rest); break;
    case 'A': read_ipc(rest); break;
    case 't': read_time(rest); break;
    case 'X': read_xml(rest); break;
    default: parse_as_command((char)data[0], (const char *)rest.data, rest.size);
    }
    return 0;
}
