#include "arrow/import.h"

#include <errno.h>
#include <stdio.h>

#include "arrow/format.h"
#include "arrow/select.h"
#include "base/utf8.h"

pennon_status pn_type_validate(const pn_type *type, pennon_error *error) {
    size_t children = type->id == PN_STRUCT ? type->child_count : type->id >= PN_LIST;
    if (type->child_count != children)
        return pn_invalid(error, "its type has %zu children instead of %zu", type->child_count,
                          children);
    if (type->id == PN_MAP &&
        (type->children[0].type.id != PN_STRUCT || type->children[0].type.child_count != 2))
        return pn_invalid(error, "a map's entries must be a struct of a key and a value");
    if (type->id == PN_DICTIONARY && !pn_is_integer(type->key))
        return pn_invalid(error, "a dictionary's index must be of an integer type");
    int32_t digits = type->id == PN_DECIMAL128 ? 38 : 76;
    if (pn_is_decimal(type->id) && (type->precision < 1 || type->precision > digits ||
                                    type->scale < INT8_MIN || type->scale > INT8_MAX))
        return pn_invalid(error,
                          "%s needs a precision from 1 to %" PRId32 " and a scale within 127 of 0",
                          pn_type_name(type).text, digits);
    return PENNON_OK;
}

static pennon_status import_text(pn_arena *arena, const char *text, const char **out,
                                 pennon_error *error) {
    if (text && !pn_is_utf8(pn_bytes_of(text))) return pn_invalid(error, "'%s' is not UTF-8", text);
    *out = pn_arena_strdup(arena, text ? text : "");
    return *out ? PENNON_OK : pn_out_of_memory(error);
}

static pennon_status next_count(const char **at, size_t *out, pennon_error *error) {
    *out = pn_load(*at, sizeof(int32_t));
    *at += sizeof(int32_t);
    return *out <= INT32_MAX ? PENNON_OK : pn_invalid(error, "its metadata has a negative length");
}

static pennon_status next_bytes(pn_arena *arena, const char **at, pn_bytes *out,
                                pennon_error *error) {
    PN_TRY(next_count(at, &out->size, error));
    out->data = (const uint8_t *)pn_arena_copy(arena, *at, out->size);
    *at += out->size;
    return out->data ? PENNON_OK : pn_out_of_memory(error);
}

static pennon_status import_metadata(pn_arena *arena, const char *at, pn_field *field,
                                     pennon_error *error) {
    PN_TRY(next_count(&at, &field->metadata_count, error));
    pn_metadata *entries = PN_NEW(arena, pn_metadata, field->metadata_count);
    if (!entries) return pn_out_of_memory(error);
    field->metadata = entries;
    for (size_t i = 0; i < field->metadata_count; i++) {
        PN_TRY(next_bytes(arena, &at, &entries[i].key, error));
        PN_TRY(next_bytes(arena, &at, &entries[i].value, error));
    }
    return PENNON_OK;
}

typedef struct importer {
    pn_arena *arena;
    bool as_plain;
} importer;

static bool is_view(const struct ArrowSchema *schema) {
    return strcmp(schema->format, "vu") == 0 || strcmp(schema->format, "vz") == 0;
}

static bool is_list_view(const struct ArrowSchema *schema) {
    return strcmp(schema->format, "+vl") == 0 || strcmp(schema->format, "+vL") == 0;
}

static bool is_run_end_encoded(const struct ArrowSchema *schema) {
    return strcmp(schema->format, "+r") == 0;
}

/* The bytes of a decimal32 or a decimal64, as in "d:9,2,32"; otherwise 0. */
static size_t short_decimal_width(const struct ArrowSchema *schema) {
    const char *last = strrchr(schema->format, ',');
    if (schema->format[0] != 'd' || last == strchr(schema->format, ',')) return 0;
    return strcmp(last, ",32") == 0 ? 4 : strcmp(last, ",64") == 0 ? 8 : 0;
}

/* The bytes of a run's end; 0 if the type is not one of run ends and values. */
static size_t run_end_width(const struct ArrowSchema *schema) {
    const struct ArrowSchema *ends = schema->n_children == 2 ? schema->children[0] : NULL;
    const char *format = ends && ends->format ? ends->format : "";
    return strcmp(format, "s") == 0   ? 2
           : strcmp(format, "i") == 0 ? 4
           : strcmp(format, "l") == 0 ? 8
                                      : 0;
}

static pennon_status parse_plain_format(const struct ArrowSchema *schema, pn_type *type,
                                        pennon_error *error) {
    const char *format = schema->format;
    char decimal[32] = "";
    if (is_view(schema)) format++;
    if (is_list_view(schema)) format = format[2] == 'l' ? "+l" : "+L";
    if (short_decimal_width(schema)) {
        (void)snprintf(decimal, sizeof decimal, "%.*s", (int)(strrchr(format, ',') - format),
                       format);
        format = decimal;
    }
    return pn_type_from_format(format, type, error);
}

static pennon_status import_field(const importer *with, const struct ArrowSchema *schema, int depth,
                                  pn_field *out, pennon_error *error);

static pennon_status import_run_values(const importer *with, const struct ArrowSchema *schema,
                                       int depth, pn_type *type, pennon_error *error) {
    if (!run_end_width(schema)) return pn_invalid(error, "its runs lack their ends or values");
    pn_field values;
    PN_TRY(import_field(with, schema->children[1], depth + 1, &values, error));
    *type = values.type;
    return PENNON_OK;
}

static pennon_status import_type(const importer *with, const struct ArrowSchema *schema, int depth,
                                 pn_type *type, pennon_error *error) {
    pn_arena *arena = with->arena;
    if (with->as_plain && is_run_end_encoded(schema))
        return import_run_values(with, schema, depth, type, error);
    PN_TRY(with->as_plain ? parse_plain_format(schema, type, error)
                          : pn_type_from_format(schema->format, type, error));
    if (type->zone) PN_TRY(import_text(arena, type->zone, &type->zone, error));
    struct ArrowSchema *const *given = schema->children;
    type->child_count = (size_t)schema->n_children;
    if (type->id == PN_MAP) type->ordered = schema->flags & ARROW_FLAG_MAP_KEYS_SORTED;
    if (schema->dictionary) {
        *type = (pn_type){.id = PN_DICTIONARY,
                          .key = type->id,
                          .ordered = schema->flags & ARROW_FLAG_DICTIONARY_ORDERED,
                          .child_count = 1};
        given = &schema->dictionary;
    }
    pn_field *children = PN_NEW(arena, pn_field, type->child_count);
    if (!children) return pn_out_of_memory(error);
    type->children = children;
    for (size_t i = 0; i < type->child_count; i++)
        PN_TRY(import_field(with, given[i], depth + 1, &children[i], error));
    return pn_type_validate(type, error);
}

static pennon_status import_field(const importer *with, const struct ArrowSchema *schema, int depth,
                                  pn_field *out, pennon_error *error) {
    if (!schema || !schema->release || !schema->format || schema->n_children < 0 ||
        (schema->n_children && !schema->children))
        return pn_invalid(error, "the ArrowSchema is released or incomplete");
    if (depth > PN_MAX_TYPE_DEPTH)
        return pn_unsupported(error, PENNON_REASON_LIMIT, "types nest more than %d deep",
                              PN_MAX_TYPE_DEPTH);
    *out = (pn_field){.id = PN_NO_FIELD_ID, .nullable = schema->flags & ARROW_FLAG_NULLABLE};
    PN_TRY(import_text(with->arena, schema->name, &out->name, error));
    if (schema->metadata) PN_TRY(import_metadata(with->arena, schema->metadata, out, error));
    pennon_status status = import_type(with, schema, depth, &out->type, error);
    return depth == 1 ? pn_error_add_context(error, status, "column '%s'", out->name) : status;
}

static pennon_status import_columns(const importer *with, const struct ArrowSchema *schema,
                                    pn_field *out, pennon_error *error) {
    PN_TRY(import_field(with, schema, 0, out, error));
    if (out->type.id != PN_STRUCT)
        return pn_invalid(error, "a schema is a struct of columns, not %s",
                          pn_type_name(&out->type).text);
    out->name = "";
    out->nullable = false;
    return PENNON_OK;
}

pennon_status pn_import_schema(pn_arena *arena, const struct ArrowSchema *schema, pn_field *out,
                               pennon_error *error) {
    return import_columns(&(importer){arena, false}, schema, out, error);
}

pennon_status pn_import_plain_schema(pn_arena *arena, const struct ArrowSchema *schema,
                                     pn_field *out, pennon_error *error) {
    return import_columns(&(importer){arena, true}, schema, out, error);
}

#define malformed(error, what) pn_invalid(error, "the ArrowArray is malformed: %s", what)

static pennon_status check_shape(const struct ArrowArray *array, uint64_t first, size_t count,
                                 const pn_array *model, pennon_error *error) {
    static const int64_t BUFFERS[] = {
        [PN_LAYOUT_NULL] = 0,   [PN_LAYOUT_BITS] = 2,       [PN_LAYOUT_FIXED] = 2,
        [PN_LAYOUT_BYTES] = 3,  [PN_LAYOUT_LIST] = 2,       [PN_LAYOUT_FIXED_LIST] = 1,
        [PN_LAYOUT_STRUCT] = 1, [PN_LAYOUT_DICTIONARY] = 2,
    };
    if (!array || !array->release) return malformed(error, "it has been released");
    if (array->offset < 0 || array->length < 0 || !pn_within(first, count, (uint64_t)array->length))
        return malformed(error, "it is shorter than its parent needs");
    int64_t buffers = BUFFERS[model->layout];
    if (array->n_buffers < buffers || array->n_children != (int64_t)model->child_count ||
        (buffers && !array->buffers) || (array->n_children && !array->children) ||
        !array->dictionary != !model->dictionary)
        return malformed(error, "it does not have the layout of its type");
    if (count && buffers > 1 && !array->buffers[1] &&
        (model->width || model->layout == PN_LAYOUT_BITS))
        return malformed(error, "a buffer is missing");
    return PENNON_OK;
}

/* Writes the ends of `count` rows, and tells whether they ascend. */
PN_INLINE bool shift_offsets(uint8_t *restrict to, const uint8_t *restrict from, size_t width,
                             size_t count, uint64_t shift) {
    unsigned descents = 0;
    for (size_t i = 0; i < count; i++) {
        descents |= pn_uint_at(from, width, i + 1) < pn_uint_at(from, width, i);
        pn_uint_put(to, width, i, pn_uint_at(from, width, i + 1) + shift);
    }
    return !descents;
}

/* Also tells which bytes or items the rows span. */
static pennon_status import_offsets(const uint8_t *offsets, pn_rows rows, pn_array *out,
                                    pn_rows *span, pennon_error *error) {
    PN_TRY(pn_array_reserve_offsets(out, rows.count, error));
    const uint64_t held = pn_array_offset(out, out->length), most = pn_array_max_offset(out);
    const uint8_t *from = offsets + rows.first * out->width;
    const uint64_t start = pn_uint_at(from, out->width, 0);
    const uint64_t end = pn_uint_at(from, out->width, rows.count);
    uint8_t *to = pn_buffer_end(&out->offsets);
    const bool ascend = out->width == 4 ? shift_offsets(to, from, 4, rows.count, held - start)
                                        : shift_offsets(to, from, 8, rows.count, held - start);
    if (!ascend || end > most) return malformed(error, "its offsets do not ascend");
    if (!pn_within(held, end - start, most)) return pn_batch_full(error);
    out->offsets.size += rows.count * out->width;
    *span = pn_rows_range(start, end - start);
    return PENNON_OK;
}

static pennon_status import_strings(const struct ArrowArray *array, pn_rows rows, pn_array *out,
                                    pennon_error *error) {
    pn_rows span;
    const uint8_t *bytes = array->buffers[2];
    PN_TRY(import_offsets(array->buffers[1], rows, out, &span, error));
    if (span.count && !bytes) return malformed(error, "a buffer is missing");
    PN_TRY(pn_array_reserve_values(out, span.count, error));
    if (span.count) PN_TRY(pn_buffer_append(&out->values, bytes + span.first, span.count, error));
    return pn_array_grow(out, rows.count, error);
}

enum { VIEW_SIZE = 16, MOST_INLINE = 12, OTHER_BUFFERS = 3 };

/* A view is a length, then up to 12 bytes; or else 4 of them, a buffer's number and an offset. The
 * buffers follow the views, and a last one holds their sizes. */
static pennon_status read_view(const struct ArrowArray *array, uint64_t row, pn_bytes *out,
                               pennon_error *error) {
    const uint8_t *view = (const uint8_t *)array->buffers[1] + row * VIEW_SIZE;
    *out = (pn_bytes){view + 4, pn_load(view, 4)};
    if (out->size <= MOST_INLINE) return PENNON_OK;
    uint64_t buffer = pn_load(view + 8, 4), offset = pn_load(view + 12, 4);
    const uint8_t *sizes = array->buffers[array->n_buffers - 1];
    if (buffer >= (uint64_t)array->n_buffers - OTHER_BUFFERS || !sizes ||
        !array->buffers[2 + buffer] || !pn_within(offset, out->size, pn_uint_at(sizes, 8, buffer)))
        return malformed(error, "a view points outside its buffers");
    out->data = (const uint8_t *)array->buffers[2 + buffer] + offset;
    return PENNON_OK;
}

static bool is_null_at(const struct ArrowArray *array, uint64_t row) {
    return array->null_count && array->buffers[0] && !pn_bit(array->buffers[0], row);
}

static pennon_status import_views(const struct ArrowArray *array, pn_rows rows, pn_array *out,
                                  pennon_error *error) {
    PN_TRY(pn_array_reserve_offsets(out, rows.count, error));
    uint8_t *ends = pn_buffer_end(&out->offsets);
    for (size_t i = 0; i < rows.count; i++) {
        if (!is_null_at(array, rows.first + i)) {
            pn_bytes value;
            PN_TRY(read_view(array, rows.first + i, &value, error));
            PN_TRY(pn_array_reserve_values(out, value.size, error));
            /* A move of a fixed size into the slack beats a call. */
            if (value.size <= MOST_INLINE) {
                memcpy(pn_buffer_end(&out->values), value.data, MOST_INLINE);
            } else {
                memcpy(pn_buffer_end(&out->values), value.data, value.size);
            }
            out->values.size += value.size;
        }
        pn_uint_put(ends, out->width, i, out->values.size);
    }
    out->offsets.size += rows.count * out->width;
    return pn_array_grow(out, rows.count, error);
}

/* The bytes under a null need not be text, but those of a pn_array must. */
static pennon_status check_text(const struct ArrowArray *array, pn_rows rows, pn_array *out,
                                pennon_error *error) {
    const size_t first = out->length - rows.count;
    if (pn_array_check_text(out, first, NULL) == PENNON_OK) return PENNON_OK;
    for (size_t i = 0; i < rows.count; i++) {
        if (is_null_at(array, rows.first + i))
            memset(out->values.data + pn_array_offset(out, first + i), 0,
                   pn_array_value(out, first + i).size);
    }
    if (pn_array_check_text(out, first, NULL) == PENNON_OK) return PENNON_OK;
    return malformed(error, "text is not UTF-8");
}

static pennon_status import_children(const struct ArrowSchema *schema,
                                     const struct ArrowArray *array, pn_rows rows, pn_array *out,
                                     pennon_error *error) {
    for (size_t i = 0; i < out->child_count; i++)
        PN_TRY(pn_import_array(schema->children[i], array->children[i], rows.first, rows.count,
                               &out->children[i], error));
    return PENNON_OK;
}

/* Each row has an offset and a size of its own. Rows that follow each other are copied together. */
static pennon_status import_list_views(const struct ArrowSchema *schema,
                                       const struct ArrowArray *array, pn_rows rows, pn_array *out,
                                       pennon_error *error) {
    if (array->n_buffers < 3 || !array->buffers[2]) return malformed(error, "a buffer is missing");
    PN_TRY(pn_array_reserve_offsets(out, rows.count, error));
    const uint64_t most = pn_array_max_offset(out);
    uint64_t end = pn_array_offset(out, out->length);
    pn_rows pending = {0};
    for (size_t i = 0; i < rows.count; i++) {
        const uint64_t row = rows.first + i, start = pn_uint_at(array->buffers[1], out->width, row);
        const uint64_t size =
            is_null_at(array, row) ? 0 : pn_uint_at(array->buffers[2], out->width, row);
        if (size > most) return malformed(error, "a list has a negative size");
        if (!pn_within(end, size, most)) return pn_batch_full(error);
        if (size && start != pending.first + pending.count) {
            PN_TRY(import_children(schema, array, pending, out, error));
            pending = pn_rows_range(start, 0);
        }
        pending.count += size;
        end += size;
        pn_uint_put(pn_buffer_end(&out->offsets), out->width, i, end);
    }
    out->offsets.size += rows.count * out->width;
    PN_TRY(import_children(schema, array, pending, out, error));
    return pn_array_grow(out, rows.count, error);
}

static pennon_status import_short_decimals(const uint8_t *values, size_t width, pn_rows rows,
                                           pn_array *out, pennon_error *error) {
    for (size_t i = 0; i < rows.count; i++) {
        const uint64_t bits = pn_uint_at(values, width, rows.first + i);
        const pn_int128 value = width == 4 ? (int32_t)bits : (int64_t)bits;
        PN_TRY(pn_array_append_value(out, &value, sizeof value, error));
    }
    return PENNON_OK;
}

static pennon_status import_slots(const struct ArrowSchema *schema, const struct ArrowArray *array,
                                  pn_rows rows, pn_array *out, pennon_error *error) {
    const size_t decimal_width = short_decimal_width(schema);
    if (decimal_width)
        return import_short_decimals(array->buffers[1], decimal_width, rows, out, error);
    if (is_list_view(schema)) return import_list_views(schema, array, rows, out, error);
    pn_rows below = rows;
    switch (out->layout) {
    case PN_LAYOUT_BITS: return pn_array_append_bits(out, array->buffers[1], rows, error);
    case PN_LAYOUT_FIXED:
    case PN_LAYOUT_DICTIONARY: return pn_array_append_fixed(out, array->buffers[1], rows, error);
    case PN_LAYOUT_BYTES:
        PN_TRY((is_view(schema) ? import_views : import_strings)(array, rows, out, error));
        return check_text(array, rows, out, error);
    case PN_LAYOUT_LIST: PN_TRY(import_offsets(array->buffers[1], rows, out, &below, error)); break;
    case PN_LAYOUT_FIXED_LIST:
        below = pn_rows_range(pn_times(rows.first, out->width), pn_times(rows.count, out->width));
        break;
    case PN_LAYOUT_NULL:
    case PN_LAYOUT_STRUCT: break;
    }
    PN_TRY(import_children(schema, array, below, out, error));
    return pn_array_grow(out, rows.count, error);
}

/* For the last `rows` keys. */
static pennon_status import_dictionary(const struct ArrowSchema *schema,
                                       const struct ArrowArray *values, size_t rows, pn_array *out,
                                       pennon_error *error) {
    pn_array *entries = &out->dictionary->values;
    if (entries->length == 0)
        PN_TRY(pn_import_array(schema, values, 0, (size_t)values->length, entries, error));
    size_t count = entries->length;
    if (out->has_signed_keys) count = pn_min(count, (uint64_t)1 << (out->width * 8 - 1));
    for (size_t row = out->length - rows; row < out->length; row++) {
        if (!pn_array_is_valid(out, row)) {
            pn_uint_put(out->values.data, out->width, row, 0);
        } else if (pn_uint_at(out->values.data, out->width, row) >= count) {
            return malformed(error, "a key is outside its dictionary");
        }
    }
    return PENNON_OK;
}

/* Where the runs of a run-end encoded array end. */
typedef struct run_ends {
    const uint8_t *ends;
    size_t width, count;
} run_ends;

/* The first run that ends after `row`, or their count. */
static size_t run_holding(run_ends runs, uint64_t row) {
    size_t low = 0, high = runs.count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (pn_uint_at(runs.ends, runs.width, middle) > row) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

/* Gives each of the rows the number of its run, counted from that of the first. */
static pennon_status number_runs(run_ends runs, pn_rows rows, uint32_t *picks, pn_rows *spanned,
                                 pennon_error *error) {
    const size_t first = run_holding(runs, rows.first);
    size_t run = first;
    for (size_t i = 0; i < rows.count; run++) {
        const uint64_t end = run < runs.count ? pn_uint_at(runs.ends, runs.width, run) : 0;
        if (end <= rows.first + i) return malformed(error, "its runs do not ascend to its length");
        for (const size_t stop = pn_min(rows.count, end - rows.first); i < stop; i++)
            picks[i] = (uint32_t)(run - first);
    }
    *spanned = pn_rows_range(first, run - first);
    return PENNON_OK;
}

static pennon_status repeat_runs(const struct ArrowSchema *schema, const struct ArrowArray *values,
                                 run_ends runs, pn_rows rows, pn_array *out, pennon_error *error) {
    if (rows.count > pn_min(out->limit, UINT32_MAX)) return pn_batch_full(error);
    pn_buffer picks = {.memory = out->values.memory};
    pn_rows spanned = {0};
    pn_array once;
    pennon_status status = pn_array_init_like(&once, out, picks.memory, error);
    pn_array_bound_like(&once, out);
    if (status == PENNON_OK) status = pn_buffer_reset(&picks, rows.count * sizeof(uint32_t), error);
    if (status == PENNON_OK)
        status = number_runs(runs, rows, (uint32_t *)picks.data, &spanned, error);
    if (status == PENNON_OK)
        status = pn_import_array(schema, values, spanned.first, spanned.count, &once, error);
    if (status == PENNON_OK)
        status =
            pn_array_append(out, &once, (pn_rows){0, rows.count, (uint32_t *)picks.data}, error);
    pn_array_release(&once);
    pn_buffer_release(&picks);
    return status;
}

static pennon_status import_runs(const struct ArrowSchema *schema, const struct ArrowArray *array,
                                 uint64_t first, size_t count, pn_array *out, pennon_error *error) {
    const size_t width = run_end_width(schema);
    PN_TRY(check_shape(array, first, count, &(pn_array){.child_count = 2}, error));
    if (count == 0) return PENNON_OK;
    const struct ArrowArray *ends = array->children[0];
    const pn_array model = pn_array_of_width(width, NULL);
    PN_TRY(check_shape(ends, 0, 1, &model, error));
    const run_ends runs = {(const uint8_t *)ends->buffers[1] + (size_t)ends->offset * width, width,
                           (size_t)ends->length};
    return repeat_runs(schema->children[1], array->children[1], runs,
                       pn_rows_range((uint64_t)array->offset + first, count), out, error);
}

pennon_status pn_import_array(const struct ArrowSchema *schema, const struct ArrowArray *array,
                              uint64_t first, size_t count, pn_array *out, pennon_error *error) {
    if (is_run_end_encoded(schema)) return import_runs(schema, array, first, count, out, error);
    PN_TRY(check_shape(array, first, count, out, error));
    if (count == 0) return PENNON_OK;
    pn_rows rows = pn_rows_range((uint64_t)array->offset + first, count);
    PN_TRY(import_slots(schema, array, rows, out, error));
    if (out->layout != PN_LAYOUT_NULL && array->null_count != 0 && array->buffers[0])
        PN_TRY(pn_array_mark_nulls(out, array->buffers[0], rows, error));
    if (!out->dictionary) return PENNON_OK;
    return import_dictionary(schema->dictionary, array->dictionary, count, out, error);
}

pennon_status pn_import_check(struct ArrowArrayStream *stream, int code, pennon_error *error) {
    if (code == 0) return PENNON_OK;
    const char *message = stream->get_last_error(stream);
    pennon_status status = code == ENOMEM      ? PENNON_OUT_OF_MEMORY
                           : code == ECANCELED ? PENNON_CANCELLED
                                               : PENNON_STORAGE;
    return pn_fail(error, status, "reading it failed: %s", message ? message : strerror(code));
}
