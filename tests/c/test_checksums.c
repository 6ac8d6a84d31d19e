/* Checked reads give the file's bytes for any range, or fail for those that touch a bad block. */
#include "scratch.h"
#include "storage/checksums.h"

enum { CONTENT_SIZE = (2 << 20) + 100777, ALIGNMENT = 64, ROUNDS = 400 };

typedef struct summed_file {
    pn_cached owner;
    pn_checksums *checksums;
    pn_buffer bytes;
    size_t block_size;
} summed_file;

static void destroy(pn_cached *owner) {
    summed_file *file = (summed_file *)owner;
    pn_checksums_destroy(file->checksums);
    pn_buffer_release(&file->bytes);
}

/* Of any order of size up to a million. */
static size_t random_size(uint64_t *seed, size_t most) {
    const size_t limit = (size_t)2 << next_random(seed) % 20;
    return pn_min(next_random(seed) % limit, most);
}

static void build(summed_file *file, size_t most_sums) {
    pennon_error error;
    uint64_t seed = most_sums;
    pn_buffer *bytes = &file->bytes;
    pn_cached_init(&file->owner, 0, destroy);
    assert_ok(pn_buffer_resize(bytes, CONTENT_SIZE, &error));
    for (size_t i = 0; i < CONTENT_SIZE; i++) bytes->data[i] = (uint8_t)next_random(&seed);
    pn_checksums_builder builder = PN_CHECKSUMS_BUILDER_INIT;
    builder.most_sums = most_sums;
    for (size_t done = 0, size; done < CONTENT_SIZE; done += size) {
        size = random_size(&seed, CONTENT_SIZE - done);
        assert_ok(pn_checksums_add(&builder, (pn_bytes){bytes->data + done, size}, &error));
    }
    assert_ok(pn_checksums_finish(&builder, ALIGNMENT, &error));
    assert_ok(pn_buffer_append(bytes, builder.sums.data, builder.sums.size, &error));
    assert_ok(pn_buffer_append_zeros(bytes, PN_TRAILER_SIZE, &error));
    pn_trailer_write(&builder, NULL, 0, pn_buffer_end(bytes) - PN_TRAILER_SIZE);
    assert_int_equal(bytes->size % ALIGNMENT, 0);
    file->block_size = (size_t)1 << builder.shift;
    pn_buffer_release(&builder.sums);
}

static pennon_status open_checksums(summed_file *file, pennon_error *error) {
    const size_t size = file->bytes.size, position = size - PN_TRAILER_SIZE;
    pn_trailer trailer;
    assert_true(pn_trailer_parse(file->bytes.data + position, size, &trailer));
    const pn_bytes tail = {file->bytes.data + size - 1000, 1000};
    return pn_checksums_open(&trailer, position, size, tail, &file->owner, &file->checksums, error);
}

/* The object is then the file's only owner. */
static pn_object *open_object(summed_file *file, pn_traffic *traffic) {
    pennon_error error;
    pn_object *object;
    write_scratch("file", pn_buffer_bytes(&file->bytes));
    assert_ok(pn_store_open(NULL, in_scratch("file").text, 0, traffic, &object, &error));
    assert_ok(open_checksums(file, &error));
    pn_object_set_checksums(object, file->checksums);
    pn_cached_release(&file->owner);
    return object;
}

static void read_around_damage(size_t most_sums, size_t block_size, size_t damaged) {
    summed_file file = {0};
    build(&file, most_sums);
    assert_int_equal(file.block_size, block_size);
    file.bytes.data[damaged] ^= 4;
    pn_object *object = open_object(&file, NULL);
    const size_t bad = damaged / block_size;
    uint64_t seed = damaged;
    pn_buffer got = {0};
    for (size_t round = 0, offset = 0, size = 0; round < ROUNDS; round++) {
        offset += size;
        if (round % 8 == 0) offset = damaged - random_size(&seed, damaged);
        if (round % 16 == 0 || offset == CONTENT_SIZE) offset = next_random(&seed) % CONTENT_SIZE;
        size = 1 + random_size(&seed, CONTENT_SIZE - offset - 1);
        pennon_error error;
        const pennon_status status = pn_object_read(object, offset, size, &got, &error);
        if (offset / block_size <= bad && bad <= (offset + size - 1) / block_size) {
            assert_fails(status, PENNON_CORRUPT, "do not match their checksum");
        } else {
            assert_ok(status);
            assert_int_equal(memcmp(got.data, file.bytes.data + offset, size), 0);
        }
    }
    pn_buffer_release(&got);
    pn_object_close(object);
}

TEST(only_the_reads_that_touch_a_damaged_block_fail) {
    read_around_damage(PN_MOST_SUMS, 1024, 0);
    read_around_damage(PN_MOST_SUMS, 1024, (1 << 20) - 1);
    read_around_damage(PN_MOST_SUMS, 1024, CONTENT_SIZE - 1);
}

TEST(a_large_file_has_larger_blocks) {
    read_around_damage(2048, 2048, 1 << 20);
    read_around_damage(16, 256 << 10, CONTENT_SIZE - 5);
}

TEST(a_small_read_takes_its_block_and_a_group_of_sums_once) {
    summed_file file = {0};
    build(&file, PN_MOST_SUMS);
    pn_traffic traffic = {0};
    pn_object *object = open_object(&file, &traffic);
    pennon_error error;
    uint8_t got[16];
    assert_ok(pn_object_read_ranges(object, &(pn_read){5000, 8, got}, 1, &error));
    assert_int_equal(traffic.bytes, 1024 + 4096);
    assert_ok(pn_object_read_ranges(object, &(pn_read){500000, 8, got}, 1, &error));
    assert_int_equal(traffic.bytes, 2 * 1024 + 4096);
    assert_fails(pn_object_read_ranges(object, &(pn_read){CONTENT_SIZE - 8, 9, got}, 1, &error),
                 PENNON_CORRUPT, "pass the end of the file's data");
    pn_object_close(object);
}

TEST(a_trailer_is_not_trusted) {
    summed_file file = {0};
    build(&file, PN_MOST_SUMS);
    pennon_error error;
    uint8_t *trailer = pn_buffer_end(&file.bytes) - PN_TRAILER_SIZE;
    pn_store_uint(trailer + 8, CONTENT_SIZE + 100, 8);
    assert_fails(open_checksums(&file, &error), PENNON_CORRUPT, "do not fit their place");
    pn_store_uint(trailer + 6, 64, 2);
    assert_fails(open_checksums(&file, &error), PENNON_CORRUPT, "impossible size");
    pn_store_uint(trailer + 4, PN_CHECKSUMS_VERSION + 1, 2);
    assert_ok(open_checksums(&file, &error));
    assert_null(file.checksums);
    pn_cached_release(&file.owner);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_reads_that_touch_a_damaged_block_fail),
        cmocka_unit_test(a_large_file_has_larger_blocks),
        cmocka_unit_test(a_small_read_takes_its_block_and_a_group_of_sums_once),
        cmocka_unit_test(a_trailer_is_not_trusted),
    };
    return cmocka_run_group_tests(tests, make_scratch, remove_scratch);
}
