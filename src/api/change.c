/* The calls that change rows and columns. Each has an error of its own, since the layers below read
 * theirs. */
#include "pennon/change.h"

#include "plan/request.h"
#include "write/change/call.h"

typedef struct api_call {
    pn_change_call call;
    pennon_error error;
    pennon_expr *filter;
} api_call;

static pennon_status begin(api_call *self, pennon_dataset *dataset,
                           const pennon_change_options *options, pennon_dataset **out) {
    self->filter = NULL;
    return pn_change_call_begin(&self->call, dataset, options, out, &self->error);
}

static pennon_status begin_unfiltered(api_call *self, pennon_dataset *dataset,
                                      const pennon_change_options *options, pennon_dataset **out) {
    PN_TRY(begin(self, dataset, options, out));
    if (!self->call.options.filter_expr) return PENNON_OK;
    return pn_invalid(&self->error, "only a delete and an update take a filter");
}

static pennon_status begin_filtered(api_call *self, pennon_dataset *dataset, const char *filter,
                                    const pennon_change_options *options, pennon_dataset **out) {
    PN_TRY(begin(self, dataset, options, out));
    if (filter && !filter[strspn(filter, " \t\r\n")])
        return pn_invalid(&self->error, "the filter is empty; 'true' means every row");
    return pn_request_parse_filter(filter, self->call.options.filter_expr, &self->filter,
                                   &self->error);
}

static pennon_status end(api_call *self, pennon_status status, pennon_error *error) {
    pennon_expr_close(self->filter);
    status = pn_change_call_end(&self->call, status, &self->error);
    if (status != PENNON_OK && error) *error = self->error;
    return status;
}

static pennon_status check_names(const char *const *names, size_t count, const char *noun,
                                 pennon_error *error) {
    if (!names || count == 0) return pn_invalid(error, "no %s is given", noun);
    for (size_t i = 0; i < count; i++) {
        if (!names[i]) return pn_invalid(error, "a %s is NULL", noun);
    }
    return PENNON_OK;
}

static pennon_status check_assignments(const pennon_assignment *assignments, size_t count,
                                       pennon_error *error) {
    if (!assignments || count == 0) return pn_invalid(error, "no column is given a value");
    for (size_t i = 0; i < count; i++) {
        if (!assignments[i].column || !assignments[i].value)
            return pn_invalid(error, "an assignment's column or value is NULL");
    }
    return PENNON_OK;
}

pennon_status pennon_dataset_delete(pennon_dataset *dataset, const char *filter,
                                    const pennon_change_options *options, pennon_dataset **out,
                                    pennon_error *error) {
    api_call self;
    pennon_status status = begin_filtered(&self, dataset, filter, options, out);
    if (status == PENNON_OK && !self.filter)
        status = pn_invalid(&self.error, "a delete needs a filter; 'true' deletes every row");
    if (status == PENNON_OK) status = pn_delete_rows(&self.call, self.filter, &self.error);
    return end(&self, status, error);
}

pennon_status pennon_dataset_delete_addresses(pennon_dataset *dataset, const uint64_t *addresses,
                                              size_t count, const pennon_change_options *options,
                                              pennon_dataset **out, pennon_error *error) {
    api_call self;
    pennon_status status = begin_unfiltered(&self, dataset, options, out);
    if (status == PENNON_OK && count && !addresses)
        status = pn_invalid(&self.error, "the addresses are NULL");
    if (status == PENNON_OK)
        status = pn_delete_addresses(&self.call, addresses, count, &self.error);
    return end(&self, status, error);
}

pennon_status pennon_dataset_update(pennon_dataset *dataset, const pennon_assignment *assignments,
                                    size_t count, const char *filter,
                                    const pennon_change_options *options, pennon_dataset **out,
                                    pennon_error *error) {
    api_call self;
    pennon_status status = begin_filtered(&self, dataset, filter, options, out);
    if (status == PENNON_OK) status = check_assignments(assignments, count, &self.error);
    if (status == PENNON_OK)
        status = pn_update_rows(&self.call, assignments, count, self.filter, &self.error);
    return end(&self, status, error);
}

static pennon_status read_upsert(const pennon_upsert *given, pennon_upsert *out,
                                 pennon_error *error) {
    PN_TRY(pn_options_read(given, out, sizeof *out, error));
    if (out->on_match > PENNON_MATCH_FAIL)
        return pn_invalid(error, "on_match is no pennon_on_match");
    out->no_update |= out->on_match;
    if (out->no_update && out->no_insert && !out->delete_missing && !out->on_match)
        return pn_invalid(error,
                          "an upsert that neither updates, inserts nor deletes does nothing");
    if ((out->update_if && out->no_update) || (out->delete_if && !out->delete_missing))
        return pn_invalid(error, "the upsert has a condition for something that it does not do");
    return check_names(out->keys, out->key_count, "key", error);
}

/* Takes the stream, also when it fails. */
static pennon_status begin_with_data(api_call *self, pennon_dataset *dataset,
                                     const pennon_change_options *options, pennon_dataset **out,
                                     struct ArrowArrayStream *data, pn_input *input) {
    const pennon_status status = begin_unfiltered(self, dataset, options, out);
    if (status == PENNON_OK) return pn_input_open(input, data, &self->error);
    if (data && data->release) data->release(data);
    return status;
}

pennon_status pennon_dataset_upsert(pennon_dataset *dataset, struct ArrowArrayStream *data,
                                    const pennon_upsert *upsert,
                                    const pennon_change_options *options, pennon_dataset **out,
                                    pennon_error *error) {
    api_call self;
    pennon_upsert ours;
    pn_input input = {0};
    pennon_status status = begin_with_data(&self, dataset, options, out, data, &input);
    if (status == PENNON_OK) status = read_upsert(upsert, &ours, &self.error);
    if (status == PENNON_OK) status = pn_upsert_rows(&self.call, &input, &ours, &self.error);
    pn_input_release(&input);
    return end(&self, status, error);
}

static pennon_status read_new_columns(const pennon_new_columns *given, pennon_new_columns *out,
                                      pennon_error *error) {
    PN_TRY(pn_options_read(given, out, sizeof *out, error));
    if (!out->function && (out->reads || out->read_count || out->batch_size))
        return pn_invalid(error, "reads and batch_size go with a function");
    if (out->replace && out->schema && !out->function && !out->assignment_count)
        return pn_invalid(error, "replace needs values: SQL or a function");
    if (out->read_count) PN_TRY(check_names(out->reads, out->read_count, "column to read", error));
    if (!out->function && (!out->schema || out->assignment_count))
        return check_assignments(out->assignments, out->assignment_count, error);
    if (out->assignment_count == 0) return PENNON_OK;
    return pn_invalid(error, "columns come from SQL or from a function, not from both");
}

pennon_status pennon_dataset_add_columns(pennon_dataset *dataset, const pennon_new_columns *columns,
                                         const pennon_change_options *options, pennon_dataset **out,
                                         pennon_error *error) {
    api_call self;
    pennon_new_columns ours;
    pennon_status status = begin_unfiltered(&self, dataset, options, out);
    if (status == PENNON_OK) status = read_new_columns(columns, &ours, &self.error);
    if (status == PENNON_OK) status = pn_add_columns(&self.call, &ours, &self.error);
    return end(&self, status, error);
}

pennon_status pennon_dataset_merge_columns(pennon_dataset *dataset, struct ArrowArrayStream *data,
                                           const char *key, const char *data_key,
                                           const pennon_change_options *options,
                                           pennon_dataset **out, pennon_error *error) {
    api_call self;
    pn_input input = {0};
    pennon_status status = begin_with_data(&self, dataset, options, out, data, &input);
    if (status == PENNON_OK && data_key && !key)
        status = pn_invalid(&self.error, "the data has a key, but the table's is not named");
    if (status == PENNON_OK)
        status = pn_merge_columns(&self.call, &input, key, data_key ? data_key : key, &self.error);
    pn_input_release(&input);
    return end(&self, status, error);
}

pennon_status pennon_dataset_allow_nulls(pennon_dataset *dataset, const char *const *names,
                                         size_t count, const pennon_change_options *options,
                                         pennon_dataset **out, pennon_error *error) {
    api_call self;
    pennon_status status = begin_unfiltered(&self, dataset, options, out);
    if (status == PENNON_OK) status = check_names(names, count, "column", &self.error);
    if (status == PENNON_OK)
        status = pn_project_columns(&self.call, PN_ALLOW_NULLS, names, NULL, count, &self.error);
    return end(&self, status, error);
}

pennon_status pennon_dataset_drop_columns(pennon_dataset *dataset, const char *const *names,
                                          size_t count, const pennon_change_options *options,
                                          pennon_dataset **out, pennon_error *error) {
    api_call self;
    pennon_status status = begin_unfiltered(&self, dataset, options, out);
    if (status == PENNON_OK) status = check_names(names, count, "column", &self.error);
    if (status == PENNON_OK)
        status = pn_project_columns(&self.call, PN_DROP_FIELD, names, NULL, count, &self.error);
    return end(&self, status, error);
}

pennon_status pennon_dataset_rename_columns(pennon_dataset *dataset, const char *const *names,
                                            const char *const *new_names, size_t count,
                                            const pennon_change_options *options,
                                            pennon_dataset **out, pennon_error *error) {
    api_call self;
    pennon_status status = begin_unfiltered(&self, dataset, options, out);
    if (status == PENNON_OK) status = check_names(names, count, "column", &self.error);
    if (status == PENNON_OK) status = check_names(new_names, count, "new name", &self.error);
    if (status == PENNON_OK)
        status =
            pn_project_columns(&self.call, PN_RENAME_FIELD, names, new_names, count, &self.error);
    return end(&self, status, error);
}
