/* Arrow's string views. Each is 16 bytes:
 *
 *   up to 12 bytes   i32 size, the bytes, zeros
 *   longer           i32 size, the first 4 bytes, i32 which buffer, i32 where in that
 *
 * Ours have one buffer: the bytes as they were decoded, or those of the page's dictionary. No long
 * value is copied. */
#include "arrow/layouts.h"
#include "arrow/select.h"

enum { MOST_INLINE = 12 };

typedef struct view {
    uint64_t low, high;
} view;

#define BYTES(count) ((1ULL << 8 * (count)) - 1)

/* For each size that is inline, and last for all others: which of the first 4 bytes are kept, and
 * which of the next 8. */
static const view KEPT[MOST_INLINE + 2] = {
    {BYTES(0), 0},        {BYTES(1), 0},        {BYTES(2), 0},        {BYTES(3), 0},
    {BYTES(4), 0},        {BYTES(4), BYTES(1)}, {BYTES(4), BYTES(2)}, {BYTES(4), BYTES(3)},
    {BYTES(4), BYTES(4)}, {BYTES(4), BYTES(5)}, {BYTES(4), BYTES(6)}, {BYTES(4), BYTES(7)},
    {BYTES(4), ~0ULL},    {BYTES(4), 0},
};

/* Without a branch, since sizes on both sides of 12 are common. It reads into the slack. */
PN_INLINE view view_of(const uint8_t *bytes, uint64_t start, uint64_t size) {
    const view *kept = &KEPT[pn_min(size, MOST_INLINE + 1)];
    const uint64_t place = start << 32 & -(uint64_t)(size > MOST_INLINE);
    return (view){size | (pn_load(bytes + start, 4) & kept->low) << 32,
                  place | (pn_load(bytes + start + 4, 8) & kept->high)};
}

PN_INLINE uint32_t offset_at(const pn_array *array, size_t width, size_t row) {
    return (uint32_t)pn_uint_at(array->offsets.data, width, row);
}

PN_INLINE bool has_long_value(const pn_array *array, size_t width) {
    if (array->values.size > array->length * MOST_INLINE) return true;
    uint32_t found = 0;
    for (size_t i = 0; i < array->length; i++)
        found |= offset_at(array, width, i + 1) - offset_at(array, width, i) > MOST_INLINE;
    return found;
}

size_t pn_array_common_size(const pn_array *array, size_t most) {
    const size_t count = array->length, size = count ? array->values.size / count : 0;
    if (array->width != 4 || size > most || size * count != array->values.size) return 0;
    const uint32_t *offsets = (const uint32_t *)array->offsets.data;
    uint32_t wrong = 0, expected = 0;
    for (size_t i = 0; i < count; i++, expected += (uint32_t)size) wrong |= offsets[i] ^ expected;
    return wrong ? 0 : size;
}

typedef uint64_t both __attribute__((vector_size(sizeof(view))));

/* One load from 4 bytes before a value puts it where an inline view has it. */
PN_INLINE void write_inline_views(view *restrict to, const pn_array *from, size_t width,
                                  size_t first) {
    both masks[MOST_INLINE + 1], sizes[MOST_INLINE + 1];
    for (size_t size = 0; size <= MOST_INLINE; size++) {
        masks[size] = (both){KEPT[size].low << 32, KEPT[size].high};
        sizes[size] = (both){size, 0};
    }
    const pn_array array = *from; /* which no store can change */
    size_t start = offset_at(&array, width, first);
#pragma GCC unroll 4
    for (size_t i = first; i < array.length; i++) {
        const size_t end = offset_at(&array, width, i + 1);
        both loaded;
        memcpy(&loaded, array.values.data + start - 4, sizeof loaded);
        loaded = (loaded & masks[end - start]) | sizes[end - start];
        memcpy(&to[i], &loaded, sizeof loaded);
        start = end;
    }
}

/* The same without offsets, for values that all have one size. */
static void write_alike_views(view *restrict to, const uint8_t *bytes, size_t size, size_t count) {
    const both mask = {KEPT[size].low << 32, KEPT[size].high}, sizes = {size, 0};
    size_t row = 0;
    for (; row < count && (row < 4 || (count - row) % 4); row++)
        to[row] = view_of(bytes, row * size, size);
    for (; row < count; row += 4) {
        pn_prefetch_output(to + row);
        for (size_t i = row; i < row + 4; i++) {
            both loaded;
            memcpy(&loaded, bytes + (i * size - 4), sizeof loaded);
            loaded = (loaded & mask) | sizes;
            memcpy(&to[i], &loaded, sizeof loaded);
        }
    }
}

/* Returns whether a view points into the bytes. */
PN_INLINE bool write_views_as(view *restrict to, const pn_array *from, size_t width) {
    const pn_array array = *from;
    const bool has_long = has_long_value(&array, width);
    size_t row = 0;
    for (size_t start = 0; row < array.length && (has_long || start < 4); row++) {
        const size_t end = offset_at(&array, width, row + 1);
        to[row] = view_of(array.values.data, start, end - start);
        start = end;
    }
    if (row < array.length) write_inline_views(to, from, width, row);
    return has_long;
}

static pennon_status write_views(pn_buffer *to, const pn_array *from, bool *needs_bytes,
                                 pennon_error *error) {
    if (from->values.size > INT32_MAX) return pn_batch_full(error);
    PN_TRY(pn_buffer_reset(to, pn_times(from->length, sizeof(view)), error));
    view *views = (view *)to->data;
    const size_t size = pn_array_common_size(from, MOST_INLINE);
    if (size) {
        write_alike_views(views, from->values.data, size, from->length);
        *needs_bytes = false;
        return PENNON_OK;
    }
    *needs_bytes =
        from->width == 4 ? write_views_as(views, from, 4) : write_views_as(views, from, 8);
    return PENNON_OK;
}

static pennon_status gather_views(pn_buffer *to, const pn_array *coded, bool *needs_bytes,
                                  pennon_error *error) {
    const pn_rows codes = {0, coded->length, (const uint32_t *)coded->values.data};
    pn_buffer entries = {.memory = to->memory};
    pennon_status status = write_views(&entries, &coded->dictionary->values, needs_bytes, error);
    if (status == PENNON_OK) status = pn_buffer_reset(to, codes.count * sizeof(view), error);
    if (status == PENNON_OK) pn_gather(to->data, entries.data, sizeof(view), codes);
    pn_buffer_release(&entries);
    return status;
}

pennon_status pn_array_to_views(pn_array *array, pennon_error *error) {
    pn_buffer views = {.memory = array->values.memory, .quota = array->values.quota};
    bool needs_bytes = false;
    PN_TRY((array->dictionary ? gather_views : write_views)(&views, array, &needs_bytes, error));
    if (array->dictionary || !needs_bytes) pn_buffer_release(&array->values);
    if (!needs_bytes) {
        pn_dictionary_release(array->dictionary);
        array->dictionary = NULL;
    }
    pn_buffer_release(&array->offsets);
    array->offsets = views;
    array->layout = PN_LAYOUT_BYTES;
    array->width = sizeof(view);
    return PENNON_OK;
}
