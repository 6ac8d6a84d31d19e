/* Evaluating a lambda on the items of lists. */
#include "expr/eval/evaluator.h"

/* Lists the items of the needed rows: in `open` where each is, and in `marked` the row that has it.
 * The slot's result gets the offsets and the nulls for them. */
static pennon_status list_items(pn_evaluator *e, const pn_array *lists, pn_demand r,
                                size_t *count) {
    pn_slot *s = r.slot;
    pn_array *result = &s->result.array;
    const size_t most = lists->children->length;
    if (most > INT32_MAX) return pn_batch_full(e->error);
    PN_TRY(pn_buffer_reset(&s->open, most * sizeof(uint32_t), e->error));
    PN_TRY(pn_buffer_reset(&s->marked, most * sizeof(uint32_t), e->error));
    PN_TRY(pn_buffer_resize(&result->offsets, (e->length + 1) * sizeof(uint32_t), e->error));
    uint32_t *items = (uint32_t *)s->open.data, *owners = (uint32_t *)s->marked.data, listed = 0;
    for (size_t row = 0; row < e->length; row++) {
        bool is_needed =
            (!r.needed || pn_bit((const uint8_t *)r.needed, row)) && pn_array_is_valid(lists, row);
        const size_t end = is_needed ? pn_list_start(lists, row + 1) : 0;
        for (size_t item = pn_list_start(lists, row); item < end; item++) {
            items[listed] = (uint32_t)item;
            owners[listed++] = (uint32_t)row;
        }
        ((uint32_t *)result->offsets.data)[row + 1] = listed;
    }
    *count = listed;
    result->length = e->length;
    return pn_add_nulls(e, result, lists);
}

/* Replaces *array by some of its rows, which lie among the slot's chosen values. */
static pennon_status gather(pn_evaluator *e, pn_slot *s, const pn_type *type,
                            const pn_buffer *picks, size_t count, const pn_array **array) {
    const pn_array *from = *array;
    const pn_rows rows = {0, count, (const uint32_t *)picks->data};
    PN_TRY(pn_start_array(e, &s->chosen, type));
    *array = &s->chosen.array;
    return pn_count_bytes(e, &s->chosen,
                          pn_values_append(&s->chosen.array, type, from, type, rows, e->error));
}

/* Runs a transform's body with `parameters` for its columns. */
static pennon_status evaluate_body(pn_evaluator *e, const pn_term *body, pn_slot *s,
                                   const pn_array *const *parameters, const pn_array **out) {
    const pn_array *const *columns = e->columns;
    const size_t length = e->length;
    e->columns = parameters;
    e->length = parameters[0]->length;
    pennon_status status = pn_evaluate(e, body, (pn_demand){s, NULL, PN_EVERY_VALUE}, out);
    e->columns = columns;
    e->length = length;
    return status;
}

pennon_status pn_evaluate_transform(pn_evaluator *e, const pn_term *term, pn_demand r,
                                    const pn_array **out) {
    pn_slot *s = r.slot;
    PN_TRY(pn_buffer_reset(&s->list, term->count * sizeof(void *), e->error));
    const pn_array **parameters = (const pn_array **)s->list.data, *values;
    for (size_t i = 0; i < term->count; i++)
        PN_TRY(pn_evaluate(e, term->args[i], (pn_demand){s + 1 + i, r.needed, PN_EVERY_VALUE},
                           &parameters[i]));
    size_t count;
    PN_TRY(pn_start_array(e, &s->result, &term->type));
    PN_TRY(list_items(e, parameters[0], r, &count));
    *out = &s->result.array;
    if (count == 0) return PENNON_OK;

    parameters[0] = parameters[0]->children;
    if (count < parameters[0]->length)
        PN_TRY(gather(e, s + 1, &term->args[0]->type.children->type, &s->open, count, parameters));
    for (size_t i = 1; i < term->count; i++)
        PN_TRY(gather(e, s + 1 + i, &term->args[i]->type, &s->marked, count, &parameters[i]));
    PN_TRY(evaluate_body(e, term->body, s + 1 + term->count, parameters, &values));
    const pn_type *type = &term->body->type;
    return pn_count_bytes(e, &s->result,
                          pn_values_append(s->result.array.children, type, values, type,
                                           pn_rows_range(0, count), e->error));
}
