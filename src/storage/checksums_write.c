/* Summing a file as it is written, in the layout that checksums.h draws. */
#include "base/crc32c.h"
#include "storage/checksums.h"

static size_t block_size(const pn_checksums_builder *builder) {
    return (size_t)1 << builder->shift;
}

static size_t count_of(const pn_checksums_builder *builder) {
    return builder->sums.size / PN_SUM_SIZE;
}

/* Joins the blocks in pairs. There is an even number of them, and no open one. */
static pennon_status double_blocks(pn_checksums_builder *builder, pennon_error *error) {
    if (builder->shift == PN_MOST_BLOCK_SHIFT)
        return pn_invalid(error, "a file of %" PRIu64 " bytes is too large", builder->content_size);
    const pn_crc32c_joiner joiner = pn_crc32c_joiner_for(block_size(builder));
    uint32_t *sums = (uint32_t *)builder->sums.data;
    builder->sums.size /= 2;
    for (size_t i = 0; i < count_of(builder); i++)
        sums[i] = pn_crc32c_join(&joiner, sums[2 * i], sums[2 * i + 1]);
    builder->shift++;
    return PENNON_OK;
}

static pennon_status close_block(pn_checksums_builder *builder, pennon_error *error) {
    const uint32_t sum = builder->open_sum;
    builder->open_sum = 0;
    return pn_buffer_append(&builder->sums, &sum, sizeof sum, error);
}

/* Takes either whole blocks, or bytes of one. */
static pennon_status add_some(pn_checksums_builder *builder, pn_bytes content, size_t *taken,
                              pennon_error *error) {
    if (count_of(builder) == builder->most_sums) PN_TRY(double_blocks(builder, error));
    const size_t block = block_size(builder), open = builder->content_size % block;
    if (open || content.size < block) {
        *taken = pn_min(content.size, block - open);
        builder->open_sum = pn_crc32c(builder->open_sum, content.data, *taken);
        return open + *taken == block ? close_block(builder, error) : PENNON_OK;
    }
    const size_t count = pn_min(content.size / block, builder->most_sums - count_of(builder));
    PN_TRY(pn_buffer_reserve(&builder->sums, count * PN_SUM_SIZE, error));
    pn_crc32c_blocks(content.data, block, count, (uint32_t *)pn_buffer_end(&builder->sums));
    builder->sums.size += count * PN_SUM_SIZE;
    *taken = count * block;
    return PENNON_OK;
}

pennon_status pn_checksums_add(pn_checksums_builder *builder, pn_bytes content,
                               pennon_error *error) {
    while (content.size) {
        size_t taken;
        PN_TRY(add_some(builder, content, &taken, error));
        builder->content_size += taken;
        content = (pn_bytes){content.data + taken, content.size - taken};
    }
    return PENNON_OK;
}

pennon_status pn_checksums_finish(pn_checksums_builder *builder, size_t alignment,
                                  pennon_error *error) {
    if (builder->content_size % block_size(builder)) PN_TRY(close_block(builder, error));
    const uint64_t end = builder->content_size + builder->sums.size + PN_TRAILER_SIZE;
    return pn_buffer_append_zeros(&builder->sums, pn_round_up(end, alignment) - end, error);
}

void pn_trailer_write(const pn_checksums_builder *builder, const pn_bytes *metadata, size_t count,
                      uint8_t trailer[PN_TRAILER_SIZE]) {
    uint64_t file_size = builder->content_size + builder->sums.size + PN_TRAILER_SIZE;
    for (size_t i = 0; i < count; i++) file_size += metadata[i].size;
    pn_store_uint(trailer + 4, PN_CHECKSUMS_VERSION, 2);
    pn_store_uint(trailer + 6, builder->shift, 2);
    pn_store_uint(trailer + 8, builder->content_size, 8);
    pn_store_uint(trailer + 16, file_size, 8);
    pn_copy(trailer + 24, PN_CHECKSUMS_MAGIC, 8);
    uint32_t sum = pn_crc32c(0, trailer + PN_SUM_SIZE, PN_TRAILER_SIZE - PN_SUM_SIZE);
    for (size_t i = 0; i < count; i++) {
        if (metadata[i].size) sum = pn_crc32c(sum, metadata[i].data, metadata[i].size);
    }
    pn_store_uint(trailer, sum, PN_SUM_SIZE);
}
