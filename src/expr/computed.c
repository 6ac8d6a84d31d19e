#include "expr/computed.h"

#include "arrow/convert.h"
#include "arrow/select.h"
#include "expr/bind/bind.h"

typedef struct bound_computed {
    pn_bound_filter filter; /* without steps */
    pn_computed computed;
    pn_term *value;
    bool is_bare;   /* a column that is passed on as it is stored */
    bool is_ready;  /* the value is the result: it needs no dictionary, and no check for nulls */
    pn_field loose; /* the result, with nulls allowed throughout */
} bound_computed;

static bound_computed *bound_of(const pn_computed *computed) {
    return (bound_computed *)((const char *)computed - offsetof(bound_computed, computed));
}

static bool has_dictionary(const pn_type *type) {
    for (size_t i = 0; i < type->child_count; i++) {
        if (has_dictionary(&type->children[i].type)) return true;
    }
    return type->id == PN_DICTIONARY;
}

/* The two below change fields that were just copied. */

static void allow_nulls(pn_field *field) {
    field->nullable = true;
    for (size_t i = 0; i < field->type.child_count; i++)
        allow_nulls((pn_field *)&field->type.children[i]);
}

/* Takes off the marks that only terms know of. */
static void make_plain(pn_field *field) {
    field->id = PN_NO_FIELD_ID;
    if (field->type.id != PN_DICTIONARY) field->type.key = PN_NULL;
    for (size_t i = 0; i < field->type.child_count; i++)
        make_plain((pn_field *)&field->type.children[i]);
}

static pennon_status find_result(pn_binder *b, const pn_term *value, const pn_field *wanted,
                                 bound_computed *out) {
    pn_field *result = &out->computed.result;
    const pn_field *column =
        value->path && !value->result_type ? value->path[value->path_length - 1].field : NULL;
    const pn_field own = {.name = "", .nullable = true, .type = *pn_result_type(value)};
    PN_TRY(pn_field_copy(b->arena, wanted ? wanted : column ? column : &own, result, b->error));
    if (!wanted && !column) make_plain(result);
    for (size_t i = 0; !wanted && column && i < value->path_length; i++)
        result->nullable |= value->path[i].field->nullable;

    PN_TRY(pn_field_copy(b->arena, result, &out->loose, b->error));
    if (wanted) allow_nulls(&out->loose);
    out->is_bare =
        column && value->kind == PN_TERM_COLUMN && pn_type_equal(&column->type, &result->type);
    out->is_ready = (out->is_bare || !has_dictionary(&result->type)) &&
                    !pn_convert_is_needed(&out->loose, result);
    return PENNON_OK;
}

static pennon_status bind(pn_binder *b, const pennon_expr *expr, const pn_field *wanted,
                          bound_computed *out) {
    const bool is_condition =
        wanted && wanted->type.id == PN_BOOL && expr->op == PN_OP_REGEXP_MATCH;
    pn_type plain;
    PN_TRY((is_condition ? pn_bind : pn_bind_value)(b, expr, &out->value));
    PN_TRY(find_result(b, out->value, wanted, out));
    PN_TRY(pn_plain_type(b, &out->computed.result.type, &plain));
    PN_TRY(
        pn_bind_conversion(b, wanted ? PN_ASSIGN : PN_IMPLICIT, out->value, &plain, &out->value));
    PN_TRY(pn_lay_out_columns(b, out->value, &out->filter));
    out->computed.columns = out->filter.filter.columns;
    out->computed.column_count = out->filter.filter.column_count;
    return PENNON_OK;
}

pennon_status pn_computed_bind(const pennon_expr *expr, const pn_field *schema,
                               pn_computed_options options, pn_computed **out,
                               pennon_error *error) {
    *out = NULL;
    bound_computed *bound = pn_calloc(1, sizeof *bound);
    if (!bound) return pn_out_of_memory(error);
    pn_binder b = {.schema = schema,
                   .arena = &bound->filter.arena,
                   .regexes = &bound->filter.regexes,
                   .error = error,
                   .reads_jsonb = options.reads_table,
                   .keeps_structs = !options.reads_table};
    pennon_status status = bind(&b, expr, options.wanted, bound);
    pn_row_scratch_release(&b.scratch);
    if (status == PENNON_OK) {
        *out = &bound->computed;
    } else {
        pn_computed_close(&bound->computed);
    }
    return status;
}

void pn_computed_close(pn_computed *computed) {
    if (computed) pn_filter_close(&bound_of(computed)->filter.filter);
}

pennon_status pn_computed_evaluator(const pn_computed *computed, pn_memory *memory,
                                    pn_evaluator **out, pennon_error *error) {
    return pn_evaluator_create(&bound_of(computed)->filter.filter, memory, out, error);
}

/* Appending the entries of one dictionary to the keys of another leaves out those that it has. */
static pennon_status append_entries(pn_array *keys, const pn_array *values, pn_rows rows,
                                    const uint32_t *codes, pennon_error *error) {
    pn_dictionary *entries = NULL;
    pennon_status status = pn_dictionary_create(values, &entries, error);
    if (status == PENNON_OK) status = pn_array_append(&entries->values, values, rows, error);
    if (status == PENNON_OK)
        status = pn_array_append_codes(keys, entries, codes, rows.count, error);
    pn_dictionary_release(entries);
    return status;
}

/* `numbers` has room for two lists of the rows. A null row gets the key of the first value. */
static pennon_status append_keys(pn_array *keys, const pn_array *values, uint32_t *numbers,
                                 pennon_error *error) {
    const size_t length = values->length;
    const size_t first =
        pn_array_has_nulls(values) ? pn_bitmap_find(values->validity.data, 0, length, true) : 0;
    if (first == length) return pn_array_append_nulls(keys, length, error);
    uint32_t *picks = numbers + length;
    for (size_t i = 0; i < length; i++) {
        numbers[i] = (uint32_t)i;
        picks[i] = (uint32_t)(pn_array_is_valid(values, i) ? i : first);
    }
    PN_TRY(append_entries(keys, values, (pn_rows){0, 1, picks}, numbers, error));
    PN_TRY(append_entries(keys, values, (pn_rows){0, length - 1, picks + 1}, numbers, error));
    return pn_array_inherit_nulls(keys, values, error);
}

/* Replaces the parts of a plain array by dictionaries where `type` has them. */
static pennon_status encode(pn_array *array, const pn_type *type, pennon_error *error) {
    if (type->id != PN_DICTIONARY) {
        for (size_t i = 0; i < type->child_count; i++)
            PN_TRY(encode(&array->children[i], &type->children[i].type, error));
        return PENNON_OK;
    }
    pn_array values = pn_array_move(array);
    pn_buffer numbers = {.memory = values.values.memory};
    pennon_status status = pn_array_init(array, type, numbers.memory, error);
    if (status == PENNON_OK)
        status = pn_buffer_reset(&numbers, 2 * values.length * sizeof(uint32_t), error);
    if (status == PENNON_OK) status = append_keys(array, &values, (uint32_t *)numbers.data, error);
    pn_buffer_release(&numbers);
    pn_array_release(&values);
    return status;
}

static pennon_status compute_and_finish(pn_evaluator *evaluator, const bound_computed *bound,
                                        const pn_array *const *columns, size_t length,
                                        pn_array *values, pn_array *out, pennon_error *error) {
    const pn_field *result = &bound->computed.result;
    PN_TRY(pn_array_init(values, bound->is_bare ? &result->type : &bound->value->type,
                         out->values.memory, error));
    pn_array_set_limit(values, out->limit);
    PN_TRY(pn_evaluator_append(evaluator, bound->value, bound->is_bare, columns, length, values,
                               error));
    if (!bound->is_bare) PN_TRY(encode(values, &result->type, error));
    PN_TRY(pn_convert(values, &bound->loose, result, error));
    return pn_array_append(out, values, pn_rows_range(0, length), error);
}

pennon_status pn_compute(pn_evaluator *evaluator, const pn_array *const *columns, size_t length,
                         pn_array *out, pennon_error *error) {
    const bound_computed *bound = (const bound_computed *)pn_evaluator_filter(evaluator);
    if (bound->is_ready)
        return pn_evaluator_append(evaluator, bound->value, bound->is_bare, columns, length, out,
                                   error);
    pn_array values = {0};
    pennon_status status =
        compute_and_finish(evaluator, bound, columns, length, &values, out, error);
    pn_array_release(&values);
    return status;
}
