#include "compute/order.h"

#include "arrow/convert.h"
#include "base/sort.h"
#include "compute/prune.h"

enum { WORD = sizeof(uint64_t) };

pennon_status pn_order_column_bind(pn_order_column *column, pn_arena *arena, const pn_field *schema,
                                   pennon_error *error) {
    pn_column_path path;
    PN_TRY(pn_column_find(schema, column->name, 0, &path, error));
    column->field = pn_column_field(&path);
    if (column->field.type.id == PN_DICTIONARY) {
        column->field.type = column->field.type.children[0].type;
        column->field.nullable = true; /* an entry may be null */
    }
    column->depth = path.depth;
    column->names = PN_NEW(arena, const char *, path.depth);
    column->steps = PN_NEW(arena, size_t, path.depth);
    if (!column->names || !column->steps) return pn_out_of_memory(error);
    pn_text name = {0};
    for (size_t i = 0; i < path.depth; i++) {
        column->names[i] = path.fields[i]->name;
        pn_column_print(column->names[i], &name);
    }
    return pn_text_store(&name, arena, &column->name, error);
}

pennon_status pn_order_column_check(const pn_order_column *column, pennon_error *error) {
    const pn_type *type = &column->field.type;
    if (type->id == PN_NULL || pn_has_sort_key(type)) return PENNON_OK;
    return pn_unsupported(error, PENNON_REASON_TYPE,
                          "column '%s' is of type %s, by which rows cannot be ordered%s",
                          column->name, pn_type_name(type).text,
                          type->id == PN_STRUCT ? "; name one of its fields" : "");
}

pennon_status pn_order_column_locate(pn_order_column *column, const pn_type *batches,
                                     pennon_error *error) {
    const pn_type *type = batches;
    for (size_t i = 0; type && i < column->depth; i++) {
        column->steps[i] =
            type->id == PN_STRUCT ? pn_child_named(type, column->names[i], 0) : SIZE_MAX;
        type = column->steps[i] == SIZE_MAX ? NULL : &type->children[column->steps[i]].type;
    }
    if (type && type->id == PN_DICTIONARY) type = &type->children[0].type;
    if (type && pn_type_equal(type, &column->field.type)) return PENNON_OK;
    return pn_invalid(error, "several columns have the name '%s'", column->name);
}

pennon_status pn_order_project(pn_order order, pn_arena *arena, const pn_field *schema,
                               const pn_field *last, pn_projection *out, pennon_error *error) {
    pn_needs needs;
    PN_TRY(pn_needs_init(&needs, arena, order.count, error));
    for (size_t i = 0; i < order.count; i++) {
        pn_column_path path;
        PN_TRY(pn_column_find(schema, order.columns[i].name, 0, &path, error));
        PN_TRY(pn_needs_add(&needs, &path, NULL, error));
    }
    pn_field stored = *schema;
    PN_TRY(pn_needs_prune(&needs, &stored.type, error));
    if (last) {
        pn_field *fields = PN_NEW(arena, pn_field, stored.type.child_count + 1);
        if (!fields) return pn_out_of_memory(error);
        pn_copy(fields, stored.type.children, stored.type.child_count * sizeof *fields);
        fields[stored.type.child_count++] = *last;
        stored.type.children = fields;
    }
    *out = (pn_projection){.stored = stored, .output = stored};
    for (size_t i = 0; i < order.count; i++)
        PN_TRY(pn_order_column_locate(&order.columns[i], &stored.type, error));
    return PENNON_OK;
}

/* Cells */

pn_cell pn_order_cell(const pn_order_column *column, const pn_array *batch, size_t row) {
    for (size_t i = 0; i < column->depth; i++) {
        batch = &batch->children[column->steps[i]];
        if (!pn_array_is_valid(batch, row)) return (pn_cell){0};
    }
    if (batch->layout != PN_LAYOUT_DICTIONARY) return (pn_cell){batch, row};
    const pn_cell entry = {&batch->dictionary->values,
                           pn_uint_at(batch->values.data, batch->width, row)};
    return pn_array_is_valid(entry.array, entry.row) ? entry : (pn_cell){0};
}

/* The column's array, if that alone has its values and its nulls. */
static const pn_array *plain_array(const pn_order_column *column, const pn_array *batch) {
    for (size_t i = 0; i < column->depth; i++) {
        if (pn_array_has_nulls(batch)) return NULL;
        batch = &batch->children[column->steps[i]];
    }
    return batch->layout == PN_LAYOUT_DICTIONARY ? NULL : batch;
}

size_t pn_order_count_values(const pn_order_column *column, const pn_array *batch) {
    const pn_array *plain = plain_array(column, batch);
    if (plain) return batch->length - pn_array_null_count(plain);
    size_t count = 0;
    for (size_t row = 0; row < batch->length; row++)
        count += pn_order_cell(column, batch, row).array != NULL;
    return count;
}

/* Ranks */

PN_INLINE uint64_t word_of(pn_word_order order, uint64_t bits, size_t width) {
    if (!order.magnitude) return bits ^ order.sign;
    const uint64_t infinity = width == 2 ? 0x7C00 : width == 4 ? 0x7F800000 : 0x7FFULL << 52;
    const uint64_t size = bits & order.magnitude;
    if (size > infinity) return order.sign | order.magnitude;
    return bits & order.sign ? order.sign - size : order.sign + size;
}

/* A decimal's digits, or the nearest int64. */
static uint64_t rank_of_decimal(pn_bytes digits) {
    const uint64_t low = pn_load(digits.data, WORD), extension = 0 - (low >> 63);
    for (size_t at = WORD; at < digits.size; at += WORD) {
        if (pn_load(digits.data + at, WORD) != extension)
            return digits.data[digits.size - 1] >> 7 ? 0 : UINT64_MAX;
    }
    return pn_key_of_signed((int64_t)low);
}

/* The load may reach into the buffer's slack. */
static uint64_t rank_of_bytes(pn_bytes bytes) {
    if (bytes.size == 0) return 0;
    const uint64_t first = __builtin_bswap64(pn_load(bytes.data, WORD));
    return bytes.size >= WORD ? first : first & ~(UINT64_MAX >> 8 * bytes.size);
}

static uint64_t ascending_rank(const pn_type *type, pn_cell cell) {
    const pn_array *array = cell.array;
    if (type->id == PN_BOOL) return pn_bit(array->values.data, cell.row);
    if (pn_sort_key_is_word(type))
        return word_of(pn_word_order_of(type),
                       pn_uint_at(array->values.data, array->width, cell.row), array->width);
    const pn_bytes value = pn_array_value(array, cell.row);
    return pn_is_decimal(type->id) ? rank_of_decimal(value) : rank_of_bytes(value);
}

static uint64_t inversion(const pn_order_column *column) {
    return column->is_descending ? UINT64_MAX : 0;
}

static uint64_t rank_of(const pn_order_column *column, pn_cell cell) {
    if (!cell.array) return column->nulls_first ? 0 : UINT64_MAX;
    return ascending_rank(&column->field.type, cell) ^ inversion(column);
}

PN_INLINE void rank_words(const pn_order_column *column, const uint8_t *values, size_t width,
                          size_t count, uint64_t *restrict out) {
    const pn_word_order order = pn_word_order_of(&column->field.type);
    const uint64_t invert = inversion(column);
    if (order.magnitude) {
        for (size_t i = 0; i < count; i++)
            out[i] = word_of(order, pn_uint_at(values, width, i), width) ^ invert;
    } else {
        for (size_t i = 0; i < count; i++)
            out[i] = pn_uint_at(values, width, i) ^ order.sign ^ invert;
    }
}

/* Of a FIXED or BYTES array, as if it had no nulls. */
static void rank_values(const pn_order_column *column, const pn_array *array, size_t first,
                        size_t count, uint64_t *restrict out) {
    if (!pn_order_rank_is_exact(column)) {
        const bool is_decimal = pn_is_decimal(column->field.type.id);
        const uint64_t invert = inversion(column);
        for (size_t i = 0; i < count; i++) {
            const pn_bytes value = pn_array_value(array, first + i);
            out[i] = (is_decimal ? rank_of_decimal(value) : rank_of_bytes(value)) ^ invert;
        }
        return;
    }
    const uint8_t *values = array->values.data + first * array->width;
    switch (array->width) {
    case 1: rank_words(column, values, 1, count, out); break;
    case 2: rank_words(column, values, 2, count, out); break;
    case 4: rank_words(column, values, 4, count, out); break;
    default: rank_words(column, values, 8, count, out);
    }
}

void pn_order_ranks(const pn_order_column *column, const pn_array *batch, size_t first,
                    size_t count, uint64_t *out) {
    const pn_array *plain = plain_array(column, batch);
    if (!plain || (plain->layout != PN_LAYOUT_FIXED && plain->layout != PN_LAYOUT_BYTES)) {
        for (size_t i = 0; i < count; i++)
            out[i] = rank_of(column, pn_order_cell(column, batch, first + i));
        return;
    }
    rank_values(column, plain, first, count, out);
    if (!pn_array_has_nulls(plain)) return;
    const uint64_t null = rank_of(column, (pn_cell){0});
    for (size_t i = 0; i < count; i++)
        out[i] = pn_bit(plain->validity.data, first + i) ? out[i] : null;
}

/* Of two values of one rank. */
static bool precedes(const pn_order_column *column, pn_cell a, pn_cell b) {
    if (pn_order_rank_is_exact(column)) return false;
    const pn_type *type = &column->field.type;
    pn_sort_key_room ours, theirs;
    const int order = pn_sort_bytes_compare(pn_sort_bytes(type, a.array, a.row, &ours),
                                            pn_sort_bytes(type, b.array, b.row, &theirs));
    return column->is_descending ? order > 0 : order < 0;
}

pn_cell pn_order_first_value(const pn_order_column *column, const pn_array *batch) {
    enum { AT_ONCE = 512 };
    pn_order_column nulls_last = *column;
    nulls_last.nulls_first = false;
    uint64_t ranks[AT_ONCE], best_rank = UINT64_MAX;
    pn_cell best = {0};
    for (size_t first = 0; first < batch->length; first += AT_ONCE) {
        const size_t count = pn_min(batch->length - first, AT_ONCE);
        pn_order_ranks(&nulls_last, batch, first, count, ranks);
        uint64_t least = UINT64_MAX;
        for (size_t i = 0; i < count; i++) least = ranks[i] < least ? ranks[i] : least;
        if (least > best_rank) continue;
        if (least < best_rank) best = (pn_cell){0};
        best_rank = least;
        for (size_t i = 0; i < count && !(best.array && pn_order_rank_is_exact(column)); i++) {
            if (ranks[i] != least) continue;
            const pn_cell cell = pn_order_cell(column, batch, first + i);
            if (cell.array && (!best.array || precedes(column, cell, best))) best = cell;
        }
    }
    return best;
}

/* Keys */

static pennon_status append_word(uint64_t word, pn_buffer *to, pennon_error *error) {
    const uint64_t big_endian = __builtin_bswap64(word);
    return pn_buffer_append(to, &big_endian, WORD, error);
}

static pennon_status append_bytes(const pn_order_column *column, pn_cell cell, pn_buffer *to,
                                  pennon_error *error) {
    pn_sort_key_room room;
    const pn_bytes value = pn_sort_bytes(&column->field.type, cell.array, cell.row, &room);
    const bool varies = cell.array->layout == PN_LAYOUT_BYTES;
    const uint8_t zero = (uint8_t)inversion(column);
    PN_TRY(pn_buffer_reserve(to, 2 * value.size + 2, error));
    uint8_t *next = pn_buffer_end(to);
    for (size_t i = 0; i < value.size; i++) {
        *next++ = value.data[i] ^ zero;
        if (varies && value.data[i] == 0) *next++ = (uint8_t)~zero;
    }
    if (varies) {
        *next++ = zero;
        *next++ = zero;
    }
    to->size = (size_t)(next - to->data);
    return PENNON_OK;
}

pennon_status pn_order_append_key(pn_order order, const pn_array *batch, size_t row, pn_buffer *to,
                                  pennon_error *error) {
    for (size_t i = 0; i < order.count; i++) {
        const pn_order_column *column = &order.columns[i];
        const pn_cell cell = pn_order_cell(column, batch, row);
        if (i == 0) PN_TRY(append_word(rank_of(column, cell), to, error));
        const uint8_t place = (cell.array != NULL) == column->nulls_first;
        PN_TRY(pn_buffer_append(to, &place, 1, error));
        if (!cell.array) continue;
        if (!pn_order_rank_is_exact(column)) {
            PN_TRY(append_bytes(column, cell, to, error));
        } else if (i) {
            PN_TRY(append_word(rank_of(column, cell), to, error));
        }
    }
    return PENNON_OK;
}
