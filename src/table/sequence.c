#include "table/sequence.h"

#include "arrow/array.h"
#include "base/wire/protobuf.h"
#include "format/sequence.h"

enum { BLOCK_BITS = 512 };

static pennon_status malformed(pennon_error *error) {
    return pn_corrupt(error, "their description is malformed");
}

static bool read_choice(pn_bytes message, pn_proto_field *out) {
    pn_cursor in = pn_cursor_over(message);
    return pn_proto_next(&in, out) && in.left == 0;
}

static uint64_t listed_at(const pn_sequence *sequence, size_t i) {
    return sequence->base + pn_uint_at(sequence->bytes, sequence->width, i);
}

static bool read_array(pn_bytes message, pn_sequence *out) {
    pn_proto_field choice, parts[PN_NUMBERS_BYTES + 1];
    if (!read_choice(message, &choice) || choice.number > PN_NUMBERS_U64 ||
        !pn_proto_fields(choice.bytes, parts, PN_COUNT(parts)))
        return false;
    const pn_bytes bytes = parts[PN_NUMBERS_BYTES].bytes;
    out->base = parts[PN_NUMBERS_BASE].value;
    out->width = 1U << choice.number;
    out->listed = (uint32_t)(bytes.size / out->width);
    out->bytes = bytes.data;
    return (size_t)out->listed * out->width == bytes.size;
}

/* Whatever a writer has called it, a list is sorted only if it is. */
static pn_sequence survey_list(pn_sequence list) {
    list.form = PN_SEQUENCE_SORTED;
    list.count = list.listed;
    list.lowest = UINT64_MAX;
    list.highest = 0;
    for (size_t i = 0; i < list.count; i++) {
        const uint64_t number = listed_at(&list, i);
        if (i && number <= list.highest) list.form = PN_SEQUENCE_LIST;
        list.lowest = pn_min(list.lowest, number);
        list.highest = pn_max(list.highest, number);
    }
    return list;
}

pn_sequence pn_sequence_of(const uint64_t *numbers, size_t count) {
    return survey_list((pn_sequence){
        .width = sizeof *numbers, .listed = (uint32_t)count, .bytes = (const uint8_t *)numbers});
}

static bool count_around_holes(pn_bytes message, pn_sequence *out, uint64_t *count) {
    if (!read_array(message, out)) return false;
    const pn_sequence holes = survey_list(*out);
    out->form = holes.count ? PN_SEQUENCE_HOLES : PN_SEQUENCE_RANGE;
    if (holes.count == 0) return true;
    if (holes.form != PN_SEQUENCE_SORTED || holes.count > *count) return false;
    *count -= holes.count;
    return holes.lowest >= out->lowest && holes.highest <= out->highest;
}

static pennon_status count_bits(pn_bytes bitmap, pn_arena *arena, pn_sequence *out, uint64_t *count,
                                pennon_error *error) {
    const uint64_t bits = *count;
    if (bits > pn_times(bitmap.size, 8)) return malformed(error);
    uint32_t *ranks = PN_NEW(arena, uint32_t, pn_div_up(bits, BLOCK_BITS));
    if (!ranks) return pn_out_of_memory(error);
    *count = 0;
    for (uint64_t at = 0; at < bits; at += BLOCK_BITS) {
        ranks[at / BLOCK_BITS] = (uint32_t)*count;
        *count += pn_bitmap_count(bitmap.data, at, pn_min(bits - at, BLOCK_BITS));
    }
    out->form = PN_SEQUENCE_BITMAP;
    out->bytes = bitmap.data;
    out->directory = ranks;
    return PENNON_OK;
}

pennon_status pn_sequence_parse(pn_bytes message, pn_arena *arena, pn_sequence *out,
                                pennon_error *error) {
    *out = (pn_sequence){.form = PN_SEQUENCE_RANGE};
    pn_proto_field choice, parts[PN_RANGE_LEFT_OUT + 1];
    if (!read_choice(message, &choice)) return malformed(error);
    if (choice.number > PN_SEGMENT_ARRAY)
        return pn_unsupported(error, PENNON_REASON_ENCODING,
                              "segments of kind %" PRIu64 " are not supported", choice.number);
    if (choice.number >= PN_SEGMENT_SORTED_ARRAY) {
        if (!read_array(choice.bytes, out)) return malformed(error);
        *out = survey_list(*out);
        return PENNON_OK;
    }
    if (!pn_proto_fields(choice.bytes, parts, PN_COUNT(parts)) ||
        parts[PN_RANGE_START].value > parts[PN_RANGE_END].value)
        return malformed(error);
    uint64_t count = parts[PN_RANGE_END].value - parts[PN_RANGE_START].value;
    out->lowest = parts[PN_RANGE_START].value;
    out->highest = parts[PN_RANGE_END].value - 1;
    if (choice.number == PN_SEGMENT_RANGE_WITH_HOLES &&
        !count_around_holes(parts[PN_RANGE_LEFT_OUT].bytes, out, &count))
        return malformed(error);
    if (choice.number == PN_SEGMENT_RANGE_WITH_BITMAP)
        PN_TRY(count_bits(parts[PN_RANGE_LEFT_OUT].bytes, arena, out, &count, error));
    out->count = (uint32_t)count;
    return count > UINT32_MAX ? malformed(error) : PENNON_OK;
}

/* Holes are few, and each has a known count of numbers before it. */
static void gather_around_holes(const pn_sequence *sequence, pn_rows positions, uint64_t *out) {
    size_t holes = 0;
    for (size_t i = 0; i < positions.count; i++) {
        const uint64_t unbroken = sequence->lowest + pn_rows_at(positions, i);
        for (size_t step = 1, before = SIZE_MAX; step;
             step = holes != before ? step * 2 : step / 2) {
            before = holes;
            const size_t last = holes + step - 1;
            if (last < sequence->listed && listed_at(sequence, last) - last <= unbroken)
                holes += step;
        }
        out[i] = unbroken + holes;
    }
}

/* Whole blocks are skipped by the directory, and the rest a bit at a time. */
static void gather_bits(const pn_sequence *sequence, pn_rows positions, uint64_t *out) {
    const uint64_t bits = sequence->highest - sequence->lowest + 1;
    const size_t blocks = pn_div_up(bits, BLOCK_BITS);
    uint64_t bit = 0, rank = 0; /* how many are set before `bit` */
    for (size_t i = 0; i < positions.count; i++) {
        const uint64_t wanted = pn_rows_at(positions, i);
        size_t block = bit / BLOCK_BITS;
        if (block + 1 < blocks && sequence->directory[block + 1] <= wanted) {
            for (size_t left = blocks - block; left > 1; left -= left / 2) {
                if (sequence->directory[block + left / 2] <= wanted) block += left / 2;
            }
            bit = (uint64_t)block * BLOCK_BITS;
            rank = sequence->directory[block];
        }
        for (; rank <= wanted; rank++) bit = pn_bitmap_find(sequence->bytes, bit, bits, true) + 1;
        out[i] = sequence->lowest + bit - 1;
    }
}

void pn_sequence_gather(const pn_sequence *sequence, pn_rows positions, uint64_t *out) {
    const uint64_t lowest = sequence->lowest, step = sequence->form == PN_SEQUENCE_RANGE;
    switch (sequence->form) {
    case PN_SEQUENCE_CONSTANT:
    case PN_SEQUENCE_RANGE:
        for (size_t i = 0; i < positions.count; i++)
            out[i] = lowest + step * pn_rows_at(positions, i);
        break;
    case PN_SEQUENCE_HOLES: gather_around_holes(sequence, positions, out); break;
    case PN_SEQUENCE_BITMAP: gather_bits(sequence, positions, out); break;
    default:
        for (size_t i = 0; i < positions.count; i++)
            out[i] = listed_at(sequence, pn_rows_at(positions, i));
    }
}

pennon_status pn_sequence_prepare(pn_sequence *sequence, pn_arena *arena, pennon_error *error) {
    if (sequence->form != PN_SEQUENCE_LIST) return PENNON_OK;
    const size_t count = sequence->count;
    uint32_t *order = PN_NEW(arena, uint32_t, count);
    pn_keyed *sorted = order ? pn_malloc(2 * count * sizeof *sorted) : NULL;
    if (!sorted) return pn_out_of_memory(error);
    for (size_t i = 0; i < count; i++) sorted[i] = (pn_keyed){listed_at(sequence, i), (uint32_t)i};
    pn_sort_keyed(sorted, sorted + count, count);
    for (size_t i = 0; i < count; i++) order[i] = sorted[i].item;
    pn_free(sorted);
    sequence->directory = order;
    return PENNON_OK;
}

size_t pn_keys_below(const pn_keyed *keys, size_t count, uint64_t key) {
    size_t below = 0, step = 1;
    for (; step <= count - below && keys[below + step - 1].key < key; step *= 2) below += step;
    for (step /= 2; step; step /= 2) {
        if (step <= count - below && keys[below + step - 1].key < key) below += step;
    }
    return below;
}

/* The position in a list of its i-th lowest number. */
static uint32_t ith_lowest(const pn_sequence *sequence, size_t i) {
    return sequence->form == PN_SEQUENCE_LIST ? sequence->directory[i] : (uint32_t)i;
}

/* How many listed numbers are below `key`, given that `below` are. Near answers are found sooner.
 */
static size_t listed_below(const pn_sequence *sequence, size_t below, uint64_t key) {
    const size_t count = sequence->listed;
    size_t step = 1;
    for (;
         step <= count - below && listed_at(sequence, ith_lowest(sequence, below + step - 1)) < key;
         step *= 2)
        below += step;
    for (step /= 2; step; step /= 2) {
        if (step <= count - below &&
            listed_at(sequence, ith_lowest(sequence, below + step - 1)) < key)
            below += step;
    }
    return below;
}

/* Each side skips to the other's next number, so the shorter one decides the cost. */
static pennon_status find_in_list(const pn_sequence *sequence, uint32_t first, const pn_keyed *key,
                                  const pn_keyed *end, pn_found_fn found, void *user,
                                  pennon_error *error) {
    for (size_t at = 0;
         key < end && (at = listed_below(sequence, at, key->key)) < sequence->listed;) {
        const uint64_t next = listed_at(sequence, ith_lowest(sequence, at));
        key += pn_keys_below(key, (size_t)(end - key), next);
        for (const pn_keyed *same = key; same < end && same->key == next; same++)
            PN_TRY(found(user, same->item, first + ith_lowest(sequence, at), error));
        at++;
    }
    return PENNON_OK;
}

pennon_status pn_sequence_find(const pn_sequence *sequence, uint32_t first_position,
                               const pn_keyed *keys, size_t count, pn_found_fn found, void *user,
                               pennon_error *error) {
    if (sequence->lowest > keys[count - 1].key || sequence->highest < keys[0].key) return PENNON_OK;
    const pn_keyed *key = keys + pn_keys_below(keys, count, sequence->lowest), *end = keys + count;
    if (sequence->form >= PN_SEQUENCE_SORTED)
        return find_in_list(sequence, first_position, key, end, found, user, error);
    for (size_t holes = 0; key < end && key->key <= sequence->highest; key++) {
        uint64_t position = key->key - sequence->lowest;
        if (sequence->form == PN_SEQUENCE_HOLES) {
            holes = listed_below(sequence, holes, key->key);
            if (holes < sequence->listed && listed_at(sequence, holes) == key->key) continue;
            position -= holes;
        } else if (sequence->form == PN_SEQUENCE_BITMAP) {
            if (!pn_bit(sequence->bytes, position)) continue;
            const uint64_t within = position % BLOCK_BITS;
            position = sequence->directory[position / BLOCK_BITS] +
                       pn_bitmap_count(sequence->bytes, position - within, within);
        }
        PN_TRY(found(user, key->item, first_position + (uint32_t)position, error));
    }
    return PENNON_OK;
}
