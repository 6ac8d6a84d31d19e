#include "table/json_column.h"

#include "arrow/select.h"
#include "encoding/jsonb.h"

bool pn_selects_jsonb(const pn_selector *selector, const pn_array *model) {
    bool found = selector->field->is_jsonb && model->is_text;
    for (size_t i = 0; !found && i < selector->child_count; i++)
        found = pn_selects_jsonb(&selector->children[i], &model->children[i]);
    return found;
}

/* Replaces each JSON leaf of `array` that is text in `model` by one of type `to`: an empty one for
 * the documents, or their text. */
static pennon_status retype(const pn_selector *selector, const pn_array *model, pn_array *array,
                            pn_type_id to, pennon_error *error) {
    for (size_t i = 0; i < selector->child_count; i++)
        PN_TRY(retype(&selector->children[i], &model->children[i], &array->children[i], to, error));
    if (!selector->field->is_jsonb || !model->is_text) return PENNON_OK;
    pn_array old = pn_array_move(array);
    pennon_status status = pn_array_init(array, &(pn_type){.id = to}, old.values.memory, error);
    pn_array_set_limit(array, model->limit);
    if (status == PENNON_OK && to == PN_STRING) status = pn_jsonb_append_text(array, &old, error);
    pn_array_release(&old);
    return status;
}

static pennon_status read_as_text(const pn_file_reader *reader, const pn_selector *selector,
                                  pn_rows rows, const pn_array *model, pn_array *out,
                                  pennon_error *error) {
    PN_TRY(pn_array_init_like(out, model, reader->work->memory, error));
    pn_array_set_limit(out, model->limit);
    PN_TRY(retype(selector, model, out, PN_LARGE_BINARY, error));
    PN_TRY(pn_file_read(reader, selector, rows, out, error));
    return retype(selector, model, out, PN_STRING, error);
}

pennon_status pn_file_read_json(const pn_file_reader *reader, const pn_selector *selector,
                                pn_rows rows, pn_array *out, pennon_error *error) {
    pn_array read;
    pennon_status status = read_as_text(reader, selector, rows, out, &read, error);
    if (status == PENNON_OK)
        status = pn_array_append(out, &read, pn_rows_range(0, rows.count), error);
    pn_array_release(&read);
    return status;
}
