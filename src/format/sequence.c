#include "format/sequence.h"

#include "base/bitmap.h"

/* Ids get a segment of their own where so many ascend without so wide a gap. */
enum { FEWEST_IN_SEGMENT = 64, WIDEST_GAP = 4096 };

/* Returns room for `size` zeros, or NULL. */
static uint8_t *put_zeros(pn_proto_writer *out, size_t size) {
    if (!out->is_out_of_memory)
        out->is_out_of_memory = pn_buffer_append_zeros(&out->bytes, size, NULL) != PENNON_OK;
    return out->is_out_of_memory ? NULL : pn_buffer_end(&out->bytes) - size;
}

static void put_bounds(pn_proto_writer *out, uint64_t first, uint64_t end) {
    pn_proto_put_nonzero(out, PN_RANGE_START, first);
    pn_proto_put_uint(out, PN_RANGE_END, end);
}

static void put_range(pn_proto_writer *out, uint32_t number, uint64_t first, uint64_t count) {
    const size_t segment = pn_proto_begin(out, number);
    const size_t range = pn_proto_begin(out, PN_SEGMENT_RANGE);
    put_bounds(out, first, first + count);
    pn_proto_end(out, range);
    pn_proto_end(out, segment);
}

typedef struct id_list {
    const uint64_t *ids;
    size_t count;
    uint64_t lowest, highest;
    bool ascends;
    uint32_t numbers; /* the narrowest kind of array that holds them */
} id_list;

static id_list survey(const uint64_t *ids, size_t count) {
    id_list list = {ids, count, ids[0], ids[0], .ascends = true};
    for (size_t i = 1; i < count; i++) {
        list.ascends &= ids[i] > list.highest;
        list.lowest = pn_min(list.lowest, ids[i]);
        list.highest = pn_max(list.highest, ids[i]);
    }
    const uint64_t spread = list.highest - list.lowest;
    list.numbers = spread <= UINT16_MAX   ? PN_NUMBERS_U16
                   : spread <= UINT32_MAX ? PN_NUMBERS_U32
                                          : PN_NUMBERS_U64;
    return list;
}

/* Of the ids, or of the holes between them. */
static void put_array(pn_proto_writer *out, uint32_t number, const id_list *list, bool of_holes) {
    const size_t width = (size_t)1 << list->numbers;
    const uint64_t base = list->numbers == PN_NUMBERS_U64 ? 0 : list->lowest + of_holes;
    const size_t array = pn_proto_begin(out, number), kind = pn_proto_begin(out, list->numbers);
    pn_proto_put_nonzero(out, PN_NUMBERS_BASE, base);
    const size_t bytes = pn_proto_begin(out, PN_NUMBERS_BYTES);
    for (size_t i = of_holes; i < list->count; i++) {
        const uint64_t first = of_holes ? list->ids[i - 1] + 1 : list->ids[i];
        for (uint64_t value = first - base; value < list->ids[i] + !of_holes - base; value++)
            pn_proto_put_raw(out, (pn_bytes){(const uint8_t *)&value, width});
    }
    pn_proto_end(out, bytes);
    pn_proto_end(out, kind);
    pn_proto_end(out, array);
}

static void put_bitmap(pn_proto_writer *out, const id_list *list) {
    const size_t begun = pn_proto_begin(out, PN_RANGE_LEFT_OUT);
    uint8_t *bits = put_zeros(out, pn_bitmap_size(list->highest - list->lowest + 1));
    for (size_t i = 0; bits && i < list->count; i++)
        pn_bit_put(bits, list->ids[i] - list->lowest, true);
    pn_proto_end(out, begun);
}

static uint32_t smallest_form(const id_list *list) {
    if (!list->ascends) return PN_SEGMENT_ARRAY;
    const uint64_t span = list->highest - list->lowest + 1, holes = span - list->count;
    if (holes == 0) return PN_SEGMENT_RANGE;
    if (pn_bitmap_size(span) < pn_min(holes, list->count) << list->numbers)
        return PN_SEGMENT_RANGE_WITH_BITMAP;
    return holes < list->count ? PN_SEGMENT_RANGE_WITH_HOLES : PN_SEGMENT_SORTED_ARRAY;
}

static void put_segment(pn_proto_writer *out, const uint64_t *ids, size_t count) {
    if (count == 0) return;
    const id_list list = survey(ids, count);
    const uint32_t form = smallest_form(&list);
    const size_t segment = pn_proto_begin(out, PN_SEQUENCE_ITEMS);
    if (form >= PN_SEGMENT_SORTED_ARRAY) {
        put_array(out, form, &list, false);
    } else {
        const size_t range = pn_proto_begin(out, form);
        put_bounds(out, list.lowest, list.highest + 1);
        if (form == PN_SEGMENT_RANGE_WITH_HOLES) put_array(out, PN_RANGE_LEFT_OUT, &list, true);
        if (form == PN_SEGMENT_RANGE_WITH_BITMAP) put_bitmap(out, &list);
        pn_proto_end(out, range);
    }
    pn_proto_end(out, segment);
}

void pn_put_row_ids(pn_proto_writer *out, const uint64_t *ids, size_t count) {
    size_t done = 0;
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && ids[end] > ids[end - 1] && ids[end] - ids[end - 1] <= WIDEST_GAP)
            end++;
        if (end - first < FEWEST_IN_SEGMENT) continue;
        put_segment(out, ids + done, first - done);
        put_segment(out, ids + first, end - first);
        done = end;
    }
    if (done < count) put_segment(out, ids + done, count - done);
}

void pn_put_row_id_range(pn_proto_writer *out, uint64_t first, uint64_t count) {
    if (count) put_range(out, PN_SEQUENCE_ITEMS, first, count);
}

void pn_put_row_versions(pn_proto_writer *out, const uint64_t *versions, size_t count) {
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && versions[end] == versions[first]) end++;
        pn_put_version_run(out, versions[first], end - first);
    }
}

void pn_put_version_run(pn_proto_writer *out, uint64_t version, uint64_t count) {
    if (count == 0) return;
    const size_t run = pn_proto_begin(out, PN_SEQUENCE_ITEMS);
    put_range(out, PN_RUN_SPAN, 0, count);
    pn_proto_put_uint(out, PN_RUN_VERSION, version);
    pn_proto_end(out, run);
}
