/* A data file with checksums. The sum of its metadata is put right first, or no change would get
 * past it. Whatever range is then read is the file's own bytes, or an error. */
#include "storage/checksums.h"
#include "base/crc32c.h"
#include "file/container.h"
#include "harness/mutate.h"
#include "harness/sandbox.h"

enum { READS = 32, MAGIC_SIZE = 8 };

static void repair_trailer(uint8_t *file, size_t size) {
    uint8_t *magic = memmem(file, size, PN_CHECKSUMS_MAGIC, MAGIC_SIZE);
    if (!magic || magic + MAGIC_SIZE - file < PN_TRAILER_SIZE) return;
    uint8_t *trailer = magic + MAGIC_SIZE - PN_TRAILER_SIZE, *summed = trailer + PN_SUM_SIZE;
    pn_store_uint(magic - 8, size, 8);
    pn_store_uint(trailer, pn_crc32c(0, summed, size - (size_t)(summed - file)), PN_SUM_SIZE);
}

static void read_ranges(const pn_file *file, pn_object *object, pn_bytes content) {
    pennon_error error;
    pn_buffer got = {0};
    for (size_t i = 0; i < READS; i++) {
        const size_t offset = content.size * i / READS,
                     size = (content.size - offset) * (i % 4 ? 1 : READS - 1) / READS;
        if (succeeded(pn_object_read(object, offset, size, &got, &error), &error))
            REQUIRE(pn_bytes_equal(pn_buffer_bytes(&got), (pn_bytes){content.data + offset, size}));
    }
    if (file->checksums) succeeded(pn_container_read_buffer(file, object, 0, &got, &error), &error);
    pn_buffer_release(&got);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    pn_buffer copy = {0};
    put(&copy, data, size);
    repair_trailer(copy.data, size);
    const bundle files = {.count = 1, .files = {{"file", pn_buffer_bytes(&copy)}}};
    sandbox_serve(&files, false);
    pennon_error error;
    pn_object *object = NULL;
    pn_file *file = NULL;
    REQUIRE(pn_store_open(NULL, TABLE_ROOT "/file", 0, NULL, &object, &error) == PENNON_OK);
    if (succeeded(pn_file_open(object, &file, &error), &error))
        read_ranges(file, object, pn_buffer_bytes(&copy));
    pn_cached_release((pn_cached *)file);
    pn_object_close(object);
    pn_buffer_release(&copy);
    return 0;
}
