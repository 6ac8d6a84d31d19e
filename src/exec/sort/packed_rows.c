/* A row has some neighbouring values of each array of its batch. Parents come before children:
 *
 *   a byte that says whether nulls are marked, and if so a byte for each value
 *   BITS         a byte for each value
 *   FIXED        the values
 *   BYTES, LIST  each value's size, as wide as an offset; then for BYTES all their bytes
 *   DICTIONARY   the kept dictionary's address, and the keys; or NULL, and for each valid value a
 *                size_t and so many bytes, which are its entry as a row
 *
 * Rows are unpacked an array at a time. */
#include "exec/sort/packed_rows.h"

#include "arrow/select.h"

enum { MOST_KEPT_BYTES = 256 << 10 };

static bool has_plain_values(const pn_dictionary *dictionary) {
    return dictionary->values.layout <= PN_LAYOUT_BYTES;
}

/* Each page has its own, which is often the same. */
static bool are_equal(const pn_dictionary *a, const pn_dictionary *b) {
    const pn_array *left = &a->values, *right = &b->values;
    return a == b ||
           (has_plain_values(a) && left->length == right->length &&
            pn_bytes_equal(pn_buffer_bytes(&left->validity), pn_buffer_bytes(&right->validity)) &&
            pn_bytes_equal(pn_buffer_bytes(&left->offsets), pn_buffer_bytes(&right->offsets)) &&
            pn_bytes_equal(pn_buffer_bytes(&left->values), pn_buffer_bytes(&right->values)));
}

pennon_status pn_packer_admit(pn_packer *packer, const pn_array *batch, pennon_error *error) {
    if (batch->child_count && !packer->children) {
        packer->children = pn_calloc(batch->child_count, sizeof *packer);
        if (!packer->children) return pn_out_of_memory(error);
        packer->child_count = batch->child_count;
    }
    for (size_t i = 0; i < batch->child_count; i++)
        PN_TRY(pn_packer_admit(&packer->children[i], &batch->children[i], error));
    pn_dictionary *dictionary = batch->dictionary;
    if (!dictionary) return PENNON_OK;
    if (!packer->kept && dictionary->values.length &&
        (pn_array_bytes(&dictionary->values) <= MOST_KEPT_BYTES || !has_plain_values(dictionary)))
        packer->kept = pn_dictionary_retain(dictionary);
    packer->packs_keys = packer->kept && are_equal(packer->kept, dictionary);
    if (packer->packs_keys || has_plain_values(dictionary) || !dictionary->values.length)
        return PENNON_OK;
    return pn_unsupported(error, PENNON_REASON_TYPE, "dictionaries of nested values");
}

void pn_packer_release(pn_packer *packer) {
    for (size_t i = 0; i < packer->child_count; i++) pn_packer_release(&packer->children[i]);
    pn_free(packer->children);
    pn_dictionary_release(packer->kept);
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

static pennon_status pack(const pn_packer *packer, const pn_array *array, size_t first,
                          size_t count, pn_buffer *out, pennon_error *error);

static pennon_status pack_entries(const pn_packer *packer, const pn_array *array, size_t first,
                                  size_t count, pn_buffer *out, pennon_error *error) {
    const pn_dictionary *kept = packer->packs_keys ? packer->kept : NULL;
    PN_TRY(pn_buffer_append(out, (const void *)&kept, sizeof(void *), error));
    if (kept)
        return pack_bytes(&array->values, first * array->width, count * array->width, out, error);
    for (size_t row = first; row < first + count; row++) {
        if (!pn_array_is_valid(array, row)) continue;
        const size_t start = out->size + sizeof(size_t);
        PN_TRY(pn_buffer_resize(out, start, error));
        PN_TRY(pack(packer, &array->dictionary->values,
                    pn_uint_at(array->values.data, array->width, row), 1, out, error));
        pn_store_uint(out->data + start - sizeof(size_t), out->size - start, sizeof(size_t));
    }
    return PENNON_OK;
}

static pennon_status pack(const pn_packer *packer, const pn_array *array, size_t first,
                          size_t count, pn_buffer *out, pennon_error *error) {
    if (count == 0 || array->layout == PN_LAYOUT_NULL) return PENNON_OK;
    const uint8_t has_nulls = pn_array_has_nulls(array);
    PN_TRY(pn_buffer_append(out, &has_nulls, 1, error));
    if (has_nulls) PN_TRY(pack_bits(&array->validity, first, count, out, error));
    if (array->layout == PN_LAYOUT_DICTIONARY)
        return pack_entries(packer, array, first, count, out, error);
    if (array->layout == PN_LAYOUT_BYTES || array->layout == PN_LAYOUT_LIST) {
        PN_TRY(pack_sizes(array, &first, &count, out, error));
    } else if (array->layout != PN_LAYOUT_BITS && array->layout != PN_LAYOUT_STRUCT) {
        first *= array->width;
        count *= array->width;
    }
    switch (array->layout) {
    case PN_LAYOUT_BITS: return pack_bits(&array->values, first, count, out, error);
    case PN_LAYOUT_FIXED:
    case PN_LAYOUT_BYTES: return pack_bytes(&array->values, first, count, out, error);
    default:
        for (size_t i = 0; i < array->child_count; i++)
            PN_TRY(pack(&packer->children[i], &array->children[i], first, count, out, error));
        return PENNON_OK;
    }
}

pennon_status pn_pack_row(const pn_packer *packer, const pn_array *batch, size_t row,
                          pn_buffer *out, pennon_error *error) {
    return pack(packer, batch, row, 1, out, error);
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

/* The valid values of a dictionary array, as they are sorted out. */
typedef struct entries {
    pn_dictionary *kept;
    size_t key_count, value_count;
    uint32_t *keys;         /* of those in the kept dictionary */
    const uint8_t **values; /* the others, each packed as a row */
} entries;

static pennon_status append_values(const uint8_t **values, size_t count, uint32_t *codes,
                                   pn_array *array, pennon_error *error) {
    if (count == 0) return PENNON_OK;
    for (uint32_t i = 0; i < count; i++) codes[i] = i;
    pn_dictionary *added = NULL;
    pennon_status status = pn_dictionary_create(&array->dictionary->values, &added, error);
    if (status == PENNON_OK) status = pn_unpack_rows(values, count, &added->values, error);
    if (status == PENNON_OK) status = pn_array_append_codes(array, added, codes, count, error);
    pn_dictionary_release(added);
    return status;
}

/* Keys, and then values. An array that has a row takes each value only once, so the first
 * goes ahead of the others. */
static pennon_status append_entries(const entries *from, pn_array *array, pennon_error *error) {
    const size_t ahead = from->value_count && !from->key_count;
    PN_TRY(pn_array_append_codes(array, from->kept, from->keys, from->key_count, error));
    PN_TRY(append_values(from->values, ahead, from->keys, array, error));
    return append_values(from->values + ahead, from->value_count - ahead, from->keys, array, error);
}

static pennon_status unpack_keys(const level *in, const uint8_t *validity, pn_array *array,
                                 pennon_error *error) {
    static const uint32_t IS_VALUE = 1U << 31, IS_NULL = UINT32_MAX;
    if (in->total >= INT32_MAX) return pn_batch_full(error);
    entries found = {.keys = PN_NEW(in->scratch, uint32_t, in->total),
                     .values = PN_NEW(in->scratch, const uint8_t *, in->total)};
    uint32_t *order = PN_NEW(in->scratch, uint32_t, in->total);
    if (!found.keys || !found.values || !order) return pn_out_of_memory(error);
    for (size_t row = 0, done = 0; row < in->row_count; row++) {
        if (in->counts[row] == 0) continue;
        pn_dictionary *kept;
        memcpy((void *)&kept, in->rows[row], sizeof(void *));
        const uint8_t *next = in->rows[row] + sizeof(void *);
        if (kept) found.kept = kept;
        for (size_t i = 0; i < in->counts[row]; i++, done++) {
            if (validity && !pn_bit(validity, done)) {
                order[done] = IS_NULL;
            } else if (kept) {
                order[done] = (uint32_t)found.key_count;
                found.keys[found.key_count++] = (uint32_t)pn_uint_at(next, array->width, i);
            } else {
                order[done] = IS_VALUE | (uint32_t)found.value_count;
                found.values[found.value_count++] = next + sizeof(size_t);
                next += sizeof(size_t) + pn_load(next, sizeof(size_t));
            }
        }
        in->rows[row] = kept ? next + in->counts[row] * array->width : next;
    }
    PN_TRY(append_entries(&found, array, error));
    const uint32_t valid = (uint32_t)array->length;
    if (valid < in->total) PN_TRY(pn_array_append_nulls(array, 1, error));
    for (size_t i = 0; i < in->total; i++) {
        if (order[i] & IS_VALUE)
            order[i] =
                order[i] == IS_NULL ? valid : order[i] - IS_VALUE + (uint32_t)found.key_count;
    }
    return pn_array_keep(array, (pn_rows){0, in->total, order}, error);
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
