/* A row has some neighbouring values of each array of its batch. Parents come before children:
 *
 *   a byte that says whether nulls are marked, and if so a byte for each value
 *   BITS         a byte for each value
 *   FIXED        the values
 *   BYTES, LIST  each value's size, as wide as an offset; then for BYTES all their bytes
 *   DICTIONARY   the dictionary's address, and the keys
 *
 * Rows are unpacked an array at a time. */
#include "exec/sort/packed_rows.h"

#include "arrow/select.h"
#include "base/sort.h"

static size_t count_dictionaries(const pn_packer *packer) {
    return packer->dictionaries.size / sizeof(void *);
}

pennon_status pn_packer_admit(pn_packer *packer, const pn_array *batch, pennon_error *error) {
    for (size_t i = 0; i < batch->child_count; i++)
        PN_TRY(pn_packer_admit(packer, &batch->children[i], error));
    if (!batch->dictionary) return PENNON_OK;
    PN_TRY(pn_buffer_append(&packer->dictionaries, (const void *)&batch->dictionary, sizeof(void *),
                            error));
    pn_dictionary_retain(batch->dictionary);
    return PENNON_OK;
}

void pn_packer_release(pn_packer *packer) {
    for (size_t i = 0; i < count_dictionaries(packer); i++)
        pn_dictionary_release(((pn_dictionary **)packer->dictionaries.data)[i]);
    pn_buffer_release(&packer->dictionaries);
}

/* Packing */

static pennon_status pack_bits(const pn_buffer *bits, size_t first, size_t count, pn_buffer *out,
                               pennon_error *error) {
    PN_TRY(pn_buffer_reserve(out, count, error));
    for (size_t i = 0; i < count; i++) out->data[out->size++] = pn_bit(bits->data, first + i);
    return PENNON_OK;
}

static pennon_status pack_bytes(const pn_buffer *bytes, size_t first, size_t count, pn_buffer *out,
                                pennon_error *error) {
    return count ? pn_buffer_append(out, bytes->data + first, count, error) : PENNON_OK;
}

/* Turns *first and *count into those of the bytes or items. */
static pennon_status pack_sizes(const pn_array *array, size_t *first, size_t *count, pn_buffer *out,
                                pennon_error *error) {
    PN_TRY(pn_buffer_reserve(out, *count * array->width, error));
    const size_t start = pn_array_offset(array, *first);
    size_t end = start;
    for (size_t i = 0; i < *count; i++) {
        const size_t next = pn_array_offset(array, *first + i + 1);
        pn_uint_put(pn_buffer_end(out), array->width, i, next - end);
        end = next;
    }
    out->size += *count * array->width;
    *first = start;
    *count = end - start;
    return PENNON_OK;
}

static pennon_status pack(const pn_array *array, size_t first, size_t count, pn_buffer *out,
                          pennon_error *error) {
    if (count == 0 || array->layout == PN_LAYOUT_NULL) return PENNON_OK;
    const uint8_t has_nulls = pn_array_has_nulls(array);
    PN_TRY(pn_buffer_append(out, &has_nulls, 1, error));
    if (has_nulls) PN_TRY(pack_bits(&array->validity, first, count, out, error));
    if (array->layout == PN_LAYOUT_DICTIONARY)
        PN_TRY(pn_buffer_append(out, (const void *)&array->dictionary, sizeof(void *), error));
    if (array->layout == PN_LAYOUT_BYTES || array->layout == PN_LAYOUT_LIST) {
        PN_TRY(pack_sizes(array, &first, &count, out, error));
    } else if (array->layout != PN_LAYOUT_BITS && array->layout != PN_LAYOUT_STRUCT) {
        first *= array->width;
        count *= array->width;
    }
    switch (array->layout) {
    case PN_LAYOUT_BITS: return pack_bits(&array->values, first, count, out, error);
    case PN_LAYOUT_FIXED:
    case PN_LAYOUT_BYTES:
    case PN_LAYOUT_DICTIONARY: return pack_bytes(&array->values, first, count, out, error);
    default:
        for (size_t i = 0; i < array->child_count; i++)
            PN_TRY(pack(&array->children[i], first, count, out, error));
        return PENNON_OK;
    }
}

pennon_status pn_pack_row(const pn_array *batch, size_t row, pn_buffer *out, pennon_error *error) {
    return pack(batch, row, 1, out, error);
}

/* Unpacking */

/* What the rows have of one array. */
typedef struct level {
    pn_arena *scratch;
    const uint8_t **rows;
    size_t row_count;
    const size_t *counts; /* of each row's values */
    size_t total;
} level;

static pennon_status unpack(const level *in, pn_array *array, pennon_error *error);

static void unpack_bits(const level *in, size_t row, uint8_t *bits, size_t first) {
    for (size_t i = 0; i < in->counts[row]; i++) pn_bit_put(bits, first + i, *in->rows[row]++);
}

/* *out is NULL if no row marks nulls. */
static pennon_status unpack_validity(const level *in, uint8_t **out, pennon_error *error) {
    *out = NULL;
    for (size_t row = 0, done = 0; row < in->row_count; done += in->counts[row++]) {
        if (in->counts[row] == 0 || !*in->rows[row]++) continue;
        if (!*out) {
            *out = PN_NEW(in->scratch, uint8_t, pn_bitmap_size(in->total) + PN_SLACK);
            if (!*out) return pn_out_of_memory(error);
            memset(*out, 0xff, pn_bitmap_size(in->total));
        }
        unpack_bits(in, row, *out, done);
    }
    return PENNON_OK;
}

static pennon_status unpack_booleans(const level *in, pn_array *array, pennon_error *error) {
    PN_TRY(pn_array_reserve_bits(array, in->total, error));
    for (size_t row = 0, done = 0; row < in->row_count; done += in->counts[row++])
        unpack_bits(in, row, array->values.data, done);
    return PENNON_OK;
}

static pennon_status unpack_values(const level *in, size_t width, pn_array *array,
                                   pennon_error *error) {
    PN_TRY(pn_array_reserve_values(array, in->total * width, error));
    for (size_t row = 0; row < in->row_count; row++) {
        const size_t size = in->counts[row] * width;
        pn_copy(pn_buffer_end(&array->values), in->rows[row], size);
        array->values.size += size;
        in->rows[row] += size;
    }
    return PENNON_OK;
}

static pennon_status unpack_offsets(const level *in, pn_array *array, size_t *items,
                                    pennon_error *error) {
    PN_TRY(pn_array_reserve_offsets(array, in->total, error));
    for (size_t row = 0, done = 0, end = 0; row < in->row_count; row++) {
        for (size_t i = 0; i < in->counts[row]; i++) {
            items[row] += pn_uint_at(in->rows[row], array->width, i);
            pn_uint_put(array->offsets.data, array->width, ++done, end + items[row]);
        }
        in->rows[row] += in->counts[row] * array->width;
        end += items[row];
        if (end > pn_array_max_offset(array)) return pn_batch_full(error);
    }
    array->offsets.size += in->total * array->width;
    return PENNON_OK;
}

/* Of strings and of lists. */
static pennon_status unpack_items(const level *in, pn_array *array, pennon_error *error) {
    size_t *counts = PN_NEW(in->scratch, size_t, in->row_count);
    if (!counts) return pn_out_of_memory(error);
    const bool is_fixed = array->layout == PN_LAYOUT_FIXED_LIST;
    if (!is_fixed) PN_TRY(unpack_offsets(in, array, counts, error));
    level items = {in->scratch, in->rows, in->row_count, counts, .total = 0};
    for (size_t row = 0; row < in->row_count; row++) {
        if (is_fixed) counts[row] = in->counts[row] * array->width;
        items.total += counts[row];
    }
    return array->layout == PN_LAYOUT_BYTES ? unpack_values(&items, 1, array, error)
                                            : unpack(&items, array->children, error);
}

/* Dictionaries are merged at each append, so the keys of each are appended together. `sorted` pairs
 * each valid value's dictionary with its position. */
static pennon_status append_by_dictionary(const level *in, const pn_keyed *sorted, size_t count,
                                          const uint32_t *keys, pn_array *array,
                                          pennon_error *error) {
    uint32_t *codes = PN_NEW(in->scratch, uint32_t, count);
    uint32_t *order = PN_NEW(in->scratch, uint32_t, in->total);
    if (!codes || !order) return pn_out_of_memory(error);
    for (size_t i = 0; i < in->total; i++) order[i] = (uint32_t)count;
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (; end < count && sorted[end].key == sorted[first].key; end++) {
            codes[end] = keys[sorted[end].item];
            order[sorted[end].item] = (uint32_t)end;
        }
        pn_dictionary *dictionary;
        memcpy((void *)&dictionary, &sorted[first].key, sizeof(void *));
        PN_TRY(pn_array_append_codes(array, dictionary, codes + first, end - first, error));
    }
    if (count < in->total) PN_TRY(pn_array_append_nulls(array, 1, error));
    return pn_array_keep(array, (pn_rows){0, in->total, order}, error);
}

static pennon_status unpack_keys(const level *in, const uint8_t *validity, pn_array *array,
                                 pennon_error *error) {
    if (in->total > INT32_MAX) return pn_batch_full(error);
    pn_keyed *valid = PN_NEW(in->scratch, pn_keyed, 2 * in->total);
    uint32_t *keys = PN_NEW(in->scratch, uint32_t, in->total);
    if (!valid || !keys) return pn_out_of_memory(error);
    size_t count = 0;
    for (size_t row = 0, done = 0; row < in->row_count; row++) {
        if (in->counts[row] == 0) continue;
        const uint8_t *stored = in->rows[row] + sizeof(void *);
        for (size_t i = 0; i < in->counts[row]; i++, done++) {
            keys[done] = (uint32_t)pn_uint_at(stored, array->width, i);
            if (!validity || pn_bit(validity, done))
                valid[count++] = (pn_keyed){pn_load(in->rows[row], sizeof(void *)), done};
        }
        in->rows[row] = stored + in->counts[row] * array->width;
    }
    pn_sort_keyed(valid, valid + in->total, count);
    return append_by_dictionary(in, valid, count, keys, array, error);
}

static pennon_status unpack(const level *in, pn_array *array, pennon_error *error) {
    if (in->total == 0) return PENNON_OK;
    if (array->layout == PN_LAYOUT_NULL) return pn_array_append_nulls(array, in->total, error);
    uint8_t *validity;
    PN_TRY(unpack_validity(in, &validity, error));
    switch (array->layout) {
    case PN_LAYOUT_DICTIONARY: return unpack_keys(in, validity, array, error);
    case PN_LAYOUT_BITS: PN_TRY(unpack_booleans(in, array, error)); break;
    case PN_LAYOUT_FIXED: PN_TRY(unpack_values(in, array->width, array, error)); break;
    case PN_LAYOUT_STRUCT:
        for (size_t i = 0; i < array->child_count; i++)
            PN_TRY(unpack(in, &array->children[i], error));
        break;
    default: PN_TRY(unpack_items(in, array, error));
    }
    PN_TRY(pn_array_grow(array, in->total, error));
    return validity ? pn_array_mark_nulls(array, validity, pn_rows_range(0, in->total), error)
                    : PENNON_OK;
}

pennon_status pn_unpack_rows(const uint8_t **rows, size_t count, pn_array *batch,
                             pennon_error *error) {
    pn_arena scratch = {0};
    size_t *ones = PN_NEW(&scratch, size_t, count);
    if (!ones) return pn_out_of_memory(error);
    for (size_t i = 0; i < count; i++) ones[i] = 1;
    const pennon_status status = unpack(&(level){&scratch, rows, count, ones, count}, batch, error);
    pn_arena_release(&scratch);
    return status;
}
