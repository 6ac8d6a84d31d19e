/* The calls on a plan that open its table, cut it or describe it. */
#include "api/plan.h"

#include "arrow/export.h"
#include "expr/expr.h"
#include "plan/descriptor.h"
#include "plan/explain.h"
#include "plan/guards.h"
#include "plan/kind.h"
#include "plan/secrets.h"

/* `open` holds the plan's storage options, followed by the caller's. */
static bool was_opened_with(const pennon_dataset *dataset, const pennon_open_options *open) {
    if (dataset->snapshot->context != open->context ||
        (dataset->entry && dataset->entry->catalog != open->catalog) ||
        dataset->storage_option_count != open->storage_option_count)
        return false;
    for (size_t i = 0; i < open->storage_option_count; i++) {
        pennon_option had = dataset->storage_options[i], wanted = open->storage_options[i];
        if (strcmp(had.key, wanted.key) != 0 || strcmp(had.value, wanted.value) != 0) return false;
    }
    return true;
}

static pennon_status open_table(pennon_plan *plan, const pennon_open_options *open, pn_query **out,
                                pennon_error *error);

static pennon_status open_dataset(pennon_plan *plan, const pennon_open_options *open,
                                  pennon_dataset **out, pennon_error *error) {
    if (plan->wider) {
        pn_query *opened;
        PN_TRY(open_table(plan->wider, open, &opened, error));
        *out = opened->dataset;
        pn_refs_add(&(*out)->refs);
        pn_query_release(opened);
        return PENNON_OK;
    }
    const char *uri = open->catalog ? NULL : plan->query->pin.uri;
    pennon_status status = pennon_dataset_open(uri, open, out, error);
    if (status == PENNON_NOT_FOUND)
        pn_error_prefix(error,
                        "the plan reads version %" PRIu64 ", which has been cleaned up or removed "
                        "since, or is out of reach from here",
                        open->version);
    return status;
}

static pennon_status open_table(pennon_plan *plan, const pennon_open_options *open, pn_query **out,
                                pennon_error *error) {
    pn_query *opened = atomic_load(&plan->opened);
    if (opened && was_opened_with(opened->dataset, open)) {
        *out = pn_query_retain(opened);
        return PENNON_OK;
    }
    pennon_dataset *dataset;
    PN_TRY(open_dataset(plan, open, &dataset, error));
    pennon_status status = pn_query_attach(plan->query, dataset, out, error);
    pennon_dataset_close(dataset);
    PN_TRY(status);
    pn_query *none = NULL;
    if (atomic_compare_exchange_strong(&plan->opened, &none, *out)) pn_query_retain(*out);
    return PENNON_OK;
}

pennon_status pn_plan_open(pennon_plan *plan, const pennon_execute_options *options, pn_query **out,
                           pennon_error *error) {
    const pn_pin *pin = &plan->query->pin;
    const pennon_dataset *own = plan->query->dataset;
    pennon_open_options open = {.struct_size = sizeof open,
                                .version = pin->version,
                                .branch = pin->branch,
                                .catalog = pin->catalog && options->catalog ? options->catalog
                                                                            : pin->catalog,
                                .table_id = pin->table_id.parts,
                                .table_id_count = pin->table_id.count};
    bool uses_own =
        own && !options->context && !options->storage_option_count && open.catalog == pin->catalog;
    *out = uses_own ? pn_query_retain(plan->query) : NULL;
    if (uses_own) return PENNON_OK;
    for (size_t i = 0; i < options->storage_option_count; i++) {
        if (!options->storage_options || !options->storage_options[i].key ||
            !options->storage_options[i].value)
            return pn_invalid(error, "a storage option's key or value is NULL");
    }
    pn_arena scratch = {0};
    pennon_context *context = own && !options->context ? own->snapshot->context : options->context;
    pn_option_list merged = {0};
    pennon_status status =
        pn_plan_storage_options(pin, "plan", plan->is_trusted, options, &scratch, &merged, error);
    open.storage_options = merged.items;
    open.storage_option_count = merged.count;
    if (status == PENNON_OK) status = pn_context_acquire(context, &open.context, error);
    if (status == PENNON_OK) status = open_table(plan, &open, out, error);
    pennon_context_close(open.context);
    pn_arena_release(&scratch);
    return status;
}

pennon_status pennon_plan_schema(const pennon_plan *plan, struct ArrowSchema *out,
                                 pennon_error *error) {
    return pn_export_field(&plan->query->schema, out, error);
}

pennon_status pennon_plan_split(pennon_plan *plan, const pennon_split_options *options,
                                pennon_plan **out, pennon_error *error) {
    *out = NULL;
    pennon_split_options wanted;
    PN_TRY(pn_options_read(options, &wanted, sizeof wanted, error));
    if (wanted.count && wanted.bytes)
        return pn_invalid(error, "give the number of splits or their size, not both");
    pn_query *query = atomic_load(&plan->opened);
    if (query) {
        pn_query_retain(query);
    } else {
        PN_TRY(pn_plan_open(plan, &(pennon_execute_options){0}, &query, error));
    }
    const pn_split_rule rule = {wanted.count, wanted.bytes, wanted.whole_fragments != 0};
    pn_splits *splits = NULL;
    pennon_status status = pn_splits_create(query, &rule, &splits, error);
    if (status == PENNON_OK)
        status = pn_plan_create(pn_query_retain(plan->query), splits, out, error);
    if (status == PENNON_OK) (*out)->is_trusted = plan->is_trusted;
    if (status == PENNON_OK && query != plan->query) (*out)->opened = pn_query_retain(query);
    pn_query_release(query);
    return status;
}

void pennon_plan_trust(pennon_plan *plan) { plan->is_trusted = true; }

int pennon_plan_is_trusted(const pennon_plan *plan) { return plan->is_trusted; }

pennon_status pennon_plan_split_count(const pennon_plan *plan, uint64_t *out, pennon_error *error) {
    *out = 0;
    const pn_splits *splits;
    PN_TRY(pn_plan_splits(plan, &splits, error));
    *out = splits->count;
    return PENNON_OK;
}

pennon_status pennon_plan_describe_split(const pennon_plan *plan, uint64_t split,
                                         pennon_split_info *info, pennon_error *error) {
    const pn_splits *splits;
    PN_TRY(pn_plan_splits(plan, &splits, error));
    PN_TRY(pn_splits_check_index(splits, split, error));
    const pn_split *about = &splits->splits[split];
    const bool has_ranges = !plan->query->kind->list_length;
    const pennon_split_info ours = {.struct_size = sizeof ours,
                                    .estimated_rows = about->rows,
                                    .estimated_bytes = about->bytes,
                                    .ranges = has_ranges ? splits->ranges + about->first : NULL,
                                    .range_count = has_ranges ? about->count : 0,
                                    .segment = *about->segment ? about->segment : NULL};
    pn_results_write(info, &ours, sizeof ours);
    return PENNON_OK;
}

static uint64_t most_rows(const pn_query *query) {
    if (!query->kind->slice || !query->dataset) return UINT64_MAX;
    const pn_slice *slice = query->kind->slice(query);
    const uint64_t rows = pn_query_snapshot(query)->live_rows;
    return pn_min(rows - pn_min(rows, slice->offset), slice->limit);
}

void pennon_plan_describe(const pennon_plan *plan, pennon_plan_info *info) {
    pn_query *query = plan->query;
    const pn_kind *kind = query->kind;
    const pennon_plan_info ours = {.struct_size = sizeof ours,
                                   .kind = kind->name,
                                   .takes_filter = kind->condition && kind->condition(query),
                                   .is_divisible = kind->is_divisible && kind->is_divisible(query),
                                   .has_split_schema = query->split_schema != &query->schema,
                                   .has_given_splits = plan->has_given_splits,
                                   .takes_offset = pn_plan_takes_offset(plan),
                                   .most_rows = most_rows(query)};
    pn_results_write(info, &ours, sizeof ours);
}

pennon_expr *pennon_plan_filter(const pennon_plan *plan) {
    return pn_expr_retain(plan->query->request.filter);
}

pennon_status pennon_plan_to_json(const pennon_plan *plan, int include_secrets, char **out,
                                  pennon_error *error) {
    *out = NULL;
    const pn_splits *splits;
    PN_TRY(pn_plan_splits(plan, &splits, error));
    return pn_descriptor_write(plan->query, splits, include_secrets != 0, out, error);
}

int pennon_option_is_secret(pennon_option option, int is_of_catalog) {
    return !(is_of_catalog ? pn_catalog_option_is_public(option) : pn_option_is_public(option));
}

pennon_status pennon_plan_from_json(const char *json, size_t size, pennon_plan **out,
                                    pennon_error *error) {
    *out = NULL;
    pn_query *query;
    pn_splits *splits;
    PN_TRY(pn_descriptor_read(json, size, &query, &splits, error));
    return pn_plan_create(query, splits, out, error);
}

pennon_status pennon_plan_explain(const pennon_plan *plan, char **out, pennon_error *error) {
    *out = NULL;
    const pn_splits *splits;
    PN_TRY(pn_plan_splits(plan, &splits, error));
    return pn_explain(plan->query, splits, out, error);
}
