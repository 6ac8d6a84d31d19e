/* Reading through checksums: a range is widened to whole blocks, which are compared with their
 * sums before the caller gets a byte. */
#include "storage/checksums.h"

#include "base/crc32c.h"
#include "base/cursor.h"
#include "storage/backend.h"
#include "storage/range_cache.h"

enum {
    GROUP = 1024, /* sums are loaded this many at a time */
    /* A range up to this size is read in one piece and copied out. A larger one goes straight to
     * the caller, and only the blocks at its ends do not. */
    MOST_COPIED = 16 << 10,
    MOST_COPIED_IF_REMOTE = 4 << 20, /* where each part would be a request */
    /* A remote range this long is of a scan, which gets the sums of the ranges to come with it. */
    LONG_RANGE = 2 << 20,
    GROUPS_AHEAD = 128,
};

struct pn_checksums {
    pn_cached *owner;
    uint64_t content_size;
    uint64_t count;
    unsigned shift;
    _Atomic(uint32_t *) groups[];
};

bool pn_trailer_parse(const uint8_t *bytes, uint64_t file_size, pn_trailer *out) {
    pn_cursor in = pn_cursor_over((pn_bytes){bytes, PN_TRAILER_SIZE});
    out->sum = pn_cursor_u32le(&in);
    out->version = pn_cursor_u16le(&in);
    out->shift = pn_cursor_u16le(&in);
    out->content_size = pn_cursor_u64le(&in);
    return pn_cursor_u64le(&in) == file_size &&
           pn_bytes_equal(pn_cursor_rest(&in), pn_bytes_of(PN_CHECKSUMS_MAGIC));
}

static size_t group_count(const pn_checksums *checksums) {
    return pn_div_up(checksums->count, GROUP);
}

static pn_read place_of_group(const pn_checksums *checksums, size_t group) {
    return (pn_read){checksums->content_size + group * GROUP * PN_SUM_SIZE,
                     pn_min(GROUP, checksums->count - group * GROUP) * PN_SUM_SIZE, NULL};
}

/* Takes `place.into`. */
static void publish_group(pn_checksums *checksums, size_t group, pn_read place) {
    uint32_t *first = NULL;
    if (atomic_compare_exchange_strong(&checksums->groups[group], &first, place.into)) {
        checksums->owner->size += place.size;
    } else {
        pn_free(place.into);
    }
}

/* Without memory for a group, it is left to the read that needs it. */
static void take_from_tail(pn_checksums *checksums, uint64_t tail_start, pn_bytes tail) {
    for (size_t group = group_count(checksums); group-- > 0;) {
        pn_read place = place_of_group(checksums, group);
        if (place.offset < tail_start || !(place.into = pn_malloc(place.size))) return;
        memcpy(place.into, tail.data + (place.offset - tail_start), place.size);
        publish_group(checksums, group, place);
    }
}

pennon_status pn_checksums_open(const pn_trailer *trailer, uint64_t position, uint64_t file_size,
                                pn_bytes tail, pn_cached *owner, pn_checksums **out,
                                pennon_error *error) {
    *out = NULL;
    if (trailer->version != PN_CHECKSUMS_VERSION) return PENNON_OK;
    if (trailer->shift < PN_LEAST_BLOCK_SHIFT || trailer->shift > PN_MOST_BLOCK_SHIFT)
        return pn_corrupt(error, "its checksums are of blocks of an impossible size");
    const uint64_t count = pn_div_up(trailer->content_size, (uint64_t)1 << trailer->shift);
    if (count > PN_MOST_SUMS || !pn_within(trailer->content_size, count * PN_SUM_SIZE, position))
        return pn_corrupt(error, "its checksums do not fit their place");
    const size_t size = sizeof **out + pn_div_up(count, GROUP) * sizeof *(*out)->groups;
    pn_checksums *checksums = *out = pn_calloc(1, size);
    if (!checksums) return pn_out_of_memory(error);
    *checksums = (pn_checksums){owner, trailer->content_size, count, trailer->shift};
    owner->size += size;
    take_from_tail(checksums, file_size - tail.size, tail);
    return PENNON_OK;
}

void pn_checksums_destroy(pn_checksums *checksums) {
    for (size_t i = 0; checksums && i < group_count(checksums); i++) pn_free(checksums->groups[i]);
    pn_free(checksums);
}

uint64_t pn_checksums_content_size(const pn_checksums *checksums) {
    return checksums->content_size;
}

void pn_object_set_checksums(pn_object *object, pn_checksums *checksums) {
    if (object->checked.sums == checksums) return;
    if (checksums) pn_refs_add(&checksums->owner->refs);
    if (object->checked.sums) pn_cached_release(object->checked.sums->owner);
    object->checked.sums = checksums;
    object->checked.block_size = checksums ? (size_t)1 << checksums->shift : 0;
    object->checked.bytes.size = 0;
}

static uint64_t end_of(pn_read range) { return range.offset + range.size; }

static bool is_content(const pn_checksums *checksums, pn_read range) {
    return range.size && range.offset < checksums->content_size;
}

static pn_read whole_blocks(const pn_checksums *checksums, pn_read range) {
    const uint64_t mask = ((uint64_t)1 << checksums->shift) - 1, start = range.offset & ~mask;
    return (pn_read){start, pn_min((end_of(range) + mask) & ~mask, checksums->content_size) - start,
                     NULL};
}

static size_t group_at(const pn_checksums *checksums, uint64_t offset) {
    return (offset >> checksums->shift) / GROUP;
}

pennon_status pn_checksums_list_needs(const pn_checksums *checksums, const pn_read *ranges,
                                      size_t count, pn_buffer *needs, pennon_error *error) {
    size_t listed = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        const bool is_checked = is_content(checksums, ranges[i]);
        const pn_read range = is_checked ? whole_blocks(checksums, ranges[i]) : ranges[i];
        PN_TRY(pn_buffer_append(needs, &range, sizeof range, error));
        if (!is_checked) continue;
        size_t end = group_at(checksums, end_of(range) - 1) + 1;
        if (range.size >= LONG_RANGE)
            end = pn_min(pn_round_up(end, GROUPS_AHEAD), group_count(checksums));
        for (size_t group = group_at(checksums, range.offset); group < end; group++) {
            if (group == listed || checksums->groups[group]) continue;
            const pn_read place = place_of_group(checksums, listed = group);
            PN_TRY(pn_buffer_append(needs, &place, sizeof place, error));
        }
    }
    return PENNON_OK;
}

static pennon_status publish_copy(pn_checksums *checksums, size_t group, const uint8_t *sums,
                                  pennon_error *error) {
    pn_read place = place_of_group(checksums, group);
    place.into = pn_malloc(place.size);
    if (!place.into) return pn_out_of_memory(error);
    memcpy(place.into, sums, place.size);
    publish_group(checksums, group, place);
    return PENNON_OK;
}

pennon_status pn_object_load_sums(pn_object *object, pn_read range, pennon_error *error) {
    pn_checksums *checksums = object->checked.sums;
    if (!checksums || !range.size || end_of(range) > checksums->content_size) return PENNON_OK;
    size_t first = group_at(checksums, range.offset);
    const size_t last = group_at(checksums, end_of(range) - 1);
    while (first <= last && checksums->groups[first]) first++;
    if (first > last || last - first >= (size_t)4 * GROUPS_AHEAD) return PENNON_OK;
    pn_read all = place_of_group(checksums, first);
    all.size = end_of(place_of_group(checksums, last)) - all.offset;
    uint8_t *sums = all.into = pn_malloc(all.size);
    if (!sums) return pn_out_of_memory(error);
    pennon_status status = pn_object_read_unchecked(object, &all, 1, error);
    for (size_t i = 0; status == PENNON_OK && first + i <= last; i++)
        status = publish_copy(checksums, first + i, sums + i * GROUP * PN_SUM_SIZE, error);
    pn_free(sums);
    return status;
}

static pennon_status load_group(pn_object *object, size_t group, pennon_error *error) {
    pn_read place = place_of_group(object->checked.sums, group);
    place.into = pn_malloc(place.size);
    if (!place.into) return pn_out_of_memory(error);
    const pennon_status status = pn_object_read_unchecked(object, &place, 1, error);
    if (status == PENNON_OK) {
        publish_group(object->checked.sums, group, place);
    } else {
        pn_free(place.into);
    }
    return status;
}

/* Also keeps the next ones that have been fetched, which the range cache will soon let go. */
static pennon_status load_groups(pn_object *object, size_t group, pennon_error *error) {
    const pn_checksums *checksums = object->checked.sums;
    pn_range_cache *cache = pn_object_range_cache(object);
    do PN_TRY(load_group(object, group++, error));
    while (cache && group < group_count(checksums) && !checksums->groups[group] &&
           pn_range_cache_has(cache, object, place_of_group(checksums, group)));
    return PENNON_OK;
}

/* `blocks` have been read, and have their sums in one group. */
static pennon_status compare(const pn_checksums *checksums, pn_read blocks, const uint32_t *stored,
                             pennon_error *error) {
    uint32_t found[GROUP];
    const size_t size = (size_t)1 << checksums->shift, rest = blocks.size & (size - 1);
    size_t count = blocks.size >> checksums->shift;
    pn_crc32c_blocks(blocks.into, size, count, found);
    if (rest) found[count++] = pn_crc32c(0, (uint8_t *)blocks.into + blocks.size - rest, rest);
    if (memcmp(found, stored, count * PN_SUM_SIZE) == 0) return PENNON_OK;
    size_t first = 0;
    while (found[first] == stored[first]) first++;
    return pn_corrupt(error, "the %" PRIu64 " bytes at %" PRIu64 " do not match their checksum",
                      pn_min(size, blocks.size - first * size), blocks.offset + first * size);
}

static pennon_status check_blocks(pn_object *object, pn_read blocks, pennon_error *error) {
    const pn_checksums *checksums = object->checked.sums;
    while (blocks.size) {
        const size_t group = group_at(checksums, blocks.offset),
                     skip = (blocks.offset >> checksums->shift) % GROUP,
                     size = pn_min(blocks.size, (GROUP - skip) << checksums->shift);
        if (!checksums->groups[group]) PN_TRY(load_groups(object, group, error));
        PN_TRY(compare(checksums, (pn_read){blocks.offset, size, blocks.into},
                       checksums->groups[group] + skip, error));
        blocks = pn_read_after(blocks, size);
    }
    return PENNON_OK;
}

/* The parts follow each other, and each is of whole blocks. */
static pennon_status read_blocks(pn_object *object, const pn_read *parts, size_t count,
                                 pennon_error *error) {
    const pn_checksums *checksums = object->checked.sums;
    const uint32_t *sums = checksums->groups[group_at(checksums, parts->offset)];
    if (sums) __builtin_prefetch(sums + (parts->offset >> checksums->shift) % GROUP);
    PN_TRY(pn_object_read_unchecked(object, parts, count, error));
    for (size_t i = 0; i < count; i++) PN_TRY(check_blocks(object, parts[i], error));
    return PENNON_OK;
}

/* The blocks stay with the object, since small reads tend to follow each other. */
static pennon_status read_and_copy(pn_object *object, pn_read read, pn_read blocks,
                                   pennon_error *error) {
    pn_buffer *held = &object->checked.bytes;
    if (read.offset < object->checked.offset ||
        end_of(read) > object->checked.offset + held->size) {
        held->size = 0;
        PN_TRY(pn_buffer_reserve(held, blocks.size, error));
        blocks.into = held->data;
        PN_TRY(read_blocks(object, &blocks, 1, error));
        held->size = blocks.size;
        object->checked.offset = blocks.offset;
    }
    memcpy(read.into, held->data + (read.offset - object->checked.offset), read.size);
    return PENNON_OK;
}

static pennon_status read_in_place(pn_object *object, pn_read read, pn_read blocks,
                                   pennon_error *error) {
    const size_t block = object->checked.block_size;
    const uint64_t start = pn_round_up(read.offset, block), end = end_of(read) / block * block;
    pn_buffer *ends = &object->checked.bytes;
    ends->size = 0;
    PN_TRY(pn_buffer_reserve(ends, 2 * block, error));
    const pn_read parts[] = {{blocks.offset, start - blocks.offset, ends->data},
                             {start, end - start, (uint8_t *)read.into + (start - read.offset)},
                             {end, end_of(blocks) - end, ends->data + block}};
    PN_TRY(read_blocks(object, parts, PN_COUNT(parts), error));
    memcpy(read.into, ends->data + (read.offset - blocks.offset), start - read.offset);
    memcpy((uint8_t *)read.into + (end - read.offset), parts[2].into, end_of(read) - end);
    return PENNON_OK;
}

pennon_status pn_object_read_checked(pn_object *object, pn_read read, pennon_error *error) {
    const pn_checksums *checksums = object->checked.sums;
    if (!is_content(checksums, read)) return pn_object_read_unchecked(object, &read, 1, error);
    if (end_of(read) > checksums->content_size)
        return pn_corrupt(error, "%zu bytes at %" PRIu64 " pass the end of the file's data",
                          read.size, read.offset);
    const pn_read blocks = whole_blocks(checksums, read);
    const size_t most =
        object->location && !pn_object_range_cache(object) ? MOST_COPIED_IF_REMOTE : MOST_COPIED;
    return blocks.size <= pn_max(most, 2 * object->checked.block_size)
               ? read_and_copy(object, read, blocks, error)
               : read_in_place(object, read, blocks, error);
}
