#include "expr/eval/call.h"

#include "arrow/select.h"
#include "expr/functions/function.h"

void pn_row_scratch_init(pn_row_scratch *scratch, pn_memory *memory) {
    *scratch = (pn_row_scratch){.arguments.memory = memory, .picks.memory = memory};
    for (size_t i = 0; i < PN_COUNT(scratch->work); i++) scratch->work[i].memory = memory;
}

void pn_row_scratch_release(pn_row_scratch *scratch) {
    for (size_t i = 0; i < PN_COUNT(scratch->work); i++) pn_buffer_release(&scratch->work[i]);
    pn_buffer_release(&scratch->arguments);
    pn_buffer_release(&scratch->picks);
    pn_regex_scratch_close(scratch->regex);
    pn_digest_scratch_close(scratch->digest);
}

static size_t pick_count(const pn_call *call) {
    return call->scratch->picks.size / sizeof(uint32_t);
}
static size_t item_count(const pn_call *call) {
    return call->out->children->length + pick_count(call);
}

static pennon_status gather_picks(pn_call *call) {
    pn_rows picks = {0, pick_count(call), (const uint32_t *)call->scratch->picks.data};
    call->scratch->picks.size = 0;
    if (picks.count == 0) return PENNON_OK;
    call->copies_items = true;
    return pn_array_append(call->out->children, call->source, picks, call->error);
}

PN_INLINE pennon_status grow(pn_array *items, size_t count, pennon_error *error) {
    if (pn_array_has_nulls(items)) return pn_array_grow(items, count, error);
    items->length += count;
    return PENNON_OK;
}

/* The limit is on lists that a few bytes can ask for, not on those that are stored. */
static pennon_status start_making(pn_call *call, size_t count) {
    call->is_built = true;
    if (count > 1 && !pn_within(item_count(call) - call->start, count, PN_MOST_ITEMS))
        return pn_call_too_large(call);
    return pick_count(call) ? gather_picks(call) : PENNON_OK;
}

static pennon_status append_text(pn_array *items, pn_bytes text, pennon_error *error) {
    PN_TRY(pn_array_reserve_values(items, text.size, error));
    pn_copy_short(pn_buffer_end(&items->values), text.data, text.size);
    const uint32_t end = (uint32_t)(items->values.size += text.size);
    PN_TRY(pn_buffer_append(&items->offsets, &end, sizeof end, error));
    return grow(items, 1, error);
}

pennon_status pn_call_add_item(pn_call *call, const pn_value *item, size_t times) {
    pn_array *items = call->out->children;
    PN_TRY(start_making(call, times));
    if (item->kind == PN_VALUE_NULL) return pn_array_append_nulls(items, times, call->error);
    const pn_type *type = &call->term->type.children->type;
    if (type->id == PN_INT64 && pn_value_is_int64(item)) {
        void *room;
        PN_TRY(pn_call_extend_list(call, times, &room));
        for (size_t i = 0; i < times; i++)
            ((uint64_t *)room)[i] = (uint64_t)item->number.digits.low;
        return PENNON_OK;
    }
    for (size_t i = 0; i < times; i++)
        PN_TRY(type->id == PN_STRING ? append_text(items, item->bytes, call->error)
                                     : pn_value_append(items, type, item, call->error));
    return PENNON_OK;
}

pennon_status pn_call_extend_list(pn_call *call, size_t count, void **room) {
    pn_array *items = call->out->children;
    PN_TRY(start_making(call, count));
    PN_TRY(pn_array_reserve_values(items, count * items->width, call->error));
    *room = pn_buffer_end(&items->values);
    items->values.size += count * items->width;
    return grow(items, count, call->error);
}

static pennon_status copy_items(pn_call *call, size_t first, size_t count) {
    pn_array *items = call->out->children;
    const size_t size = count * items->width;
    PN_TRY(pn_array_reserve_values(items, size, call->error));
    pn_copy_short(pn_buffer_end(&items->values), call->source->values.data + first * items->width,
                  size);
    items->values.size += size;
    return grow(items, count, call->error);
}

pennon_status pn_call_add_items(pn_call *call, const pn_value *list, size_t first, size_t count) {
    enum { MOST_PICKS = 32 };
    call->is_built = true;
    if (count == 0) return PENNON_OK;
    if (!list->items.values && list->items.array != call->source) {
        PN_TRY(gather_picks(call));
        call->source = list->items.array;
        call->source_is_alike = pn_is_stored_alike(
            call->out->children, &call->term->type.children->type, call->source, list->items.type);
    }
    if (list->items.values || !call->source_is_alike) {
        for (size_t i = first; i < first + count; i++) {
            pn_value item = pn_value_item(list, i);
            PN_TRY(pn_call_add_item(call, &item, 1));
        }
        return PENNON_OK;
    }
    first += list->items.first;
    if (call->copies_items && call->source->layout == PN_LAYOUT_FIXED &&
        !pn_array_has_nulls(call->source))
        return copy_items(call, first, count);
    if (count > MOST_PICKS || call->source->length > UINT32_MAX) {
        PN_TRY(gather_picks(call));
        return pn_array_append(call->out->children, call->source, pn_rows_range(first, count),
                               call->error);
    }
    pn_buffer *picks = &call->scratch->picks;
    PN_TRY(pn_buffer_reserve(picks, count * sizeof(uint32_t), call->error));
    for (size_t i = 0; i < count; i++)
        ((uint32_t *)pn_buffer_end(picks))[i] = (uint32_t)(first + i);
    picks->size += count * sizeof(uint32_t);
    return PENNON_OK;
}

/* An argument that is not constant. The usual types have a loader that touches only the members of
 * the value which change from row to row. */
typedef enum loader { LOAD_ANY, LOAD_BYTES, LOAD_INT64, LOAD_DOUBLE, LOAD_LIST } loader;

typedef struct argument {
    loader loader;
    pn_value_kind kind;
    const pn_array *array;
    const pn_type *type;
    pn_value *value;
} argument;

static argument argument_for(const pn_array *array, const pn_type *type, pn_value *value) {
    loader how = LOAD_ANY;
    if (array->layout == PN_LAYOUT_BYTES) {
        how = LOAD_BYTES;
        value->kind = PN_VALUE_BYTES;
    } else if (type->id == PN_INT64 || type->id == PN_TIMESTAMP) {
        how = LOAD_INT64;
        *value = pn_value_number(pn_number_of(0, pn_type_scale(type)));
    } else if (type->id == PN_FLOAT64) {
        how = LOAD_DOUBLE;
        value->kind = PN_VALUE_FLOAT;
    } else if (array->layout == PN_LAYOUT_LIST) {
        how = LOAD_LIST;
        *value = (pn_value){.kind = PN_VALUE_LIST,
                            .items = {.array = array->children, .type = &type->children->type}};
    }
    return (argument){how, value->kind, array, type, value};
}

PN_INLINE void load(const argument *arg, size_t row, bool may_be_null) {
    const pn_array *array = arg->array;
    pn_value *value = arg->value;
    if (may_be_null) value->kind = pn_array_is_valid(array, row) ? arg->kind : PN_VALUE_NULL;
    if (arg->loader == LOAD_BYTES) {
        const uint64_t start = pn_array_offset(array, row);
        value->bytes =
            (pn_bytes){array->values.data + start, pn_array_offset(array, row + 1) - start};
    } else if (arg->loader == LOAD_INT64) {
        value->number.digits = pn_wide_of(((const int64_t *)array->values.data)[row]);
    } else if (arg->loader == LOAD_LIST) {
        value->items.first = pn_array_offset(array, row);
        value->items.count = pn_array_offset(array, row + 1) - value->items.first;
    } else if (arg->loader == LOAD_DOUBLE) {
        value->real = ((const double *)array->values.data)[row];
    } else {
        *value = pn_value_at(array, arg->type, row);
    }
}

/* Gives `out` its length, a validity bitmap, and the buffers whose size follows from the length. */
static pennon_status size_result(size_t length, pn_array *out, pennon_error *error) {
    out->length = length;
    PN_TRY(pn_array_allow_nulls(out, error));
    switch (out->layout) {
    case PN_LAYOUT_BITS: return pn_buffer_reset(&out->values, pn_bitmap_size(length), error);
    case PN_LAYOUT_FIXED: return pn_buffer_reset(&out->values, length * out->width, error);
    case PN_LAYOUT_BYTES:
    case PN_LAYOUT_LIST: return pn_buffer_resize(&out->offsets, (length + 1) * out->width, error);
    default: return PENNON_OK;
    }
}

PN_INLINE pennon_status store_fixed(pn_call *call, size_t row) {
    const pn_value *result = &call->result;
    const pn_type *type = &call->term->type;
    uint8_t *to = call->out->values.data + row * call->out->width;
    if (result->kind == PN_VALUE_NULL) {
        memset(to, 0, call->out->width);
    } else if (type->id == PN_INT64 && pn_value_is_int64(result)) {
        pn_store_uint(to, (uint64_t)result->number.digits.low, 8);
    } else if (type->id == PN_FLOAT64 && result->kind == PN_VALUE_FLOAT) {
        memcpy(to, &result->real, 8);
    } else {
        return pn_value_store(result, type, to, call->error);
    }
    return PENNON_OK;
}

PN_INLINE pennon_status store_bytes(pn_call *call, size_t row) {
    pn_array *out = call->out;
    if (call->result.kind != PN_VALUE_NULL) {
        PN_TRY(pn_array_reserve_values(out, call->result.bytes.size, call->error));
        pn_copy_short(pn_buffer_end(&out->values), call->result.bytes.data,
                      call->result.bytes.size);
        out->values.size += call->result.bytes.size;
    }
    pn_uint_put(out->offsets.data, out->width, row + 1, call->start = out->values.size);
    return PENNON_OK;
}

static pennon_status store_list(pn_call *call, size_t row) {
    pn_array *out = call->out;
    if (call->result.kind != PN_VALUE_NULL)
        PN_TRY(pn_call_add_items(call, &call->result, 0, call->result.items.count));
    call->start = item_count(call);
    if (out->layout == PN_LAYOUT_FIXED_LIST) {
        size_t missing = (row + 1) * out->width - call->start;
        return missing ? pn_call_add_item(call, &(pn_value){.kind = PN_VALUE_NULL}, missing)
                       : PENNON_OK;
    }
    if (call->start > pn_min(out->limit, pn_array_max_offset(out)))
        return pn_batch_full(call->error);
    pn_uint_put(out->offsets.data, out->width, row + 1, call->start);
    return PENNON_OK;
}

static pennon_status store_struct(const pn_call *call) {
    const pn_value *result = &call->result;
    for (size_t i = 0; i < call->out->child_count; i++) {
        pn_value field = result->kind == PN_VALUE_NULL ? *result : pn_value_item(result, i);
        PN_TRY(pn_value_append(&call->out->children[i], &call->term->type.children[i].type, &field,
                               call->error));
    }
    return PENNON_OK;
}

PN_INLINE pennon_status store(pn_call *call, pn_layout layout, size_t row) {
    const bool is_null = call->result.kind == PN_VALUE_NULL;
    if (is_null && !call->is_built) pn_bit_put(call->out->validity.data, row, false);
    switch (layout) {
    case PN_LAYOUT_BITS:
        pn_bit_put(call->out->values.data, row, !is_null && call->result.truth);
        return PENNON_OK;
    case PN_LAYOUT_FIXED: return store_fixed(call, row);
    case PN_LAYOUT_BYTES: return store_bytes(call, row);
    case PN_LAYOUT_STRUCT: return store_struct(call);
    default: return store_list(call, row);
    }
}

/* The rows to do are those that are valid in the result. */
PN_INLINE pennon_status run_loop(const pn_call_batch *batch, pn_call *call, const argument *args,
                                 size_t arg_count, pn_layout layout) {
    enum { ROWS_PER_CHECK = 256 };
    pn_row_function *const function = call->term->row;
    const bool takes_nulls = call->term->takes_nulls;
    const uint8_t *wanted = call->out->validity.data;
    for (size_t row = 0, done = 0; row < batch->length; row++) {
        call->result.kind = PN_VALUE_NULL;
        call->is_built = false;
        if (pn_bit(wanted, row)) {
            if (++done % ROWS_PER_CHECK == 0 && batch->check)
                PN_TRY(batch->check(batch->check_user, call->error));
            for (size_t i = 0; i < arg_count; i++) load(&args[i], row, takes_nulls);
            PN_TRY(function(call));
        }
        PN_TRY(store(call, layout, row));
    }
    return gather_picks(call);
}

/* Lays out the values of a call's arguments, with room after them for as many of `argument`. */
static pennon_status start_call(const pn_term *term, pn_row_scratch *scratch, pn_array *out,
                                pn_call *call, pennon_error *error) {
    PN_TRY(pn_buffer_reset(&scratch->arguments, term->count * (sizeof(pn_value) + sizeof(argument)),
                           error));
    pn_value *values = (pn_value *)scratch->arguments.data;
    for (size_t i = 0; i < term->count; i++) values[i] = term->args[i]->value;
    scratch->picks.size = 0;
    memset(scratch->random, 0, sizeof scratch->random);
    *call = (pn_call){term, values, scratch, error, .out = out};
    return PENNON_OK;
}

static pennon_status run_rows(const pn_call_batch *batch, pn_array *out, pennon_error *error) {
    const pn_term *term = batch->term;
    pn_call call;
    PN_TRY(start_call(term, batch->scratch, out, &call, error));
    pn_value *values = (pn_value *)batch->scratch->arguments.data;
    argument *args = (argument *)(values + term->count);
    size_t count = 0;
    for (size_t i = 0; i < term->count; i++) {
        if (batch->args[i])
            args[count++] = argument_for(batch->args[i], &term->args[i]->type, &values[i]);
    }
    if (batch->needed) pn_bitmap_and(out->validity.data, batch->needed, out->length);
    switch (out->layout) {
    case PN_LAYOUT_BITS: return run_loop(batch, &call, args, count, PN_LAYOUT_BITS);
    case PN_LAYOUT_FIXED: return run_loop(batch, &call, args, count, PN_LAYOUT_FIXED);
    case PN_LAYOUT_BYTES: return run_loop(batch, &call, args, count, PN_LAYOUT_BYTES);
    default: return run_loop(batch, &call, args, count, out->layout);
    }
}

static pennon_status start_result(const pn_call_batch *batch, pn_array *out, pennon_error *error) {
    pn_array_clear(out);
    PN_TRY(size_result(batch->length, out, error));
    for (size_t i = 0; i < batch->term->count && !batch->term->takes_nulls; i++) {
        const pn_array *arg = batch->args[i];
        if (arg && pn_array_has_nulls(arg))
            pn_bitmap_and(out->validity.data, arg->validity.data, batch->length);
    }
    return PENNON_OK;
}

pennon_status pn_call_run(const pn_call_batch *batch, pn_array *out, pennon_error *error) {
    const pn_term *term = batch->term;
    if (term->kernel) {
        PN_TRY(start_result(batch, out, error));
        if (term->kernel(term, batch->args, out)) return PENNON_OK;
    }
    PN_TRY(start_result(batch, out, error));
    return run_rows(batch, out, error);
}

pennon_status pn_call_once(const pn_term *term, pn_row_scratch *scratch, pn_array *out,
                           pn_value *result, pennon_error *error) {
    pn_call call;
    PN_TRY(start_call(term, scratch, out, &call, error));
    PN_TRY(size_result(1, out, error));
    PN_TRY(term->row(&call));
    *result = call.result;
    if (!call.is_built) return PENNON_OK;
    PN_TRY(store(&call, out->layout, 0));
    PN_TRY(gather_picks(&call));
    *result = pn_value_at(out, &term->type, 0);
    return PENNON_OK;
}

static pennon_status refuse_integers(const pn_call *call) {
    pn_text values = {0};
    for (size_t i = 0; i < call->term->count; i++)
        pn_text_format(&values, "%s%s", i ? ", " : "",
                       pn_value_text(&call->args[i], &call->term->args[i]->type).text);
    (void)pn_invalid(call->error, "'%s' of %s is out of range", pn_term_name(call->term),
                     pn_text_view(&values));
    pn_text_release(&values);
    return PENNON_INVALID_ARGUMENT;
}

pennon_status pn_integers_row(pn_call *call) {
    const pn_term *term = call->term;
    int64_t args[3] = {0}, ticks;
    pn_wide digits;
    for (size_t i = 0; i < term->count; i++) {
        if (!pn_number_rescale(&call->args[i].number, pn_type_scale(&term->args[i]->type), PN_FLOOR,
                               &digits) ||
            !pn_wide_between(digits, INT64_MIN, INT64_MAX))
            return refuse_integers(call);
        args[i] = (int64_t)digits.low;
    }
    if (!term->on_integers(term, args, &ticks)) return refuse_integers(call);
    pn_number result = pn_number_of(ticks, pn_type_scale(&term->type));
    if (!pn_number_store(&result, &term->type, &digits)) return refuse_integers(call);
    return pn_call_return(call, pn_value_number(result));
}
