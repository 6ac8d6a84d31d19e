#include "exec/join/pruning.h"

#include "expr/syntax/tree.h"
#include "index/scalar/index_lookup.h"

/* Testing more keys against an index takes longer than to look the table's up in the entities'. */
enum { MOST_LISTED_KEYS = 4096, ROWS_PER_LISTED_KEY = 4096 /* in a table of many millions */ };

/* The years 1 to 9999, which literals can spell. */
static const int64_t FIRST_SECOND = -62135596800, LAST_SECOND = 253402300799;

typedef struct pruner {
    const pn_join *join;
    const pn_field *schema;
    const char *const *names;
    pn_expr_list conditions;
} pruner;

static pennon_status add_column(const pn_field *schema, const char *name, pn_expr_list *list,
                                pennon_error *error) {
    pennon_expr *expr;
    PN_TRY(pn_expr_of_column(schema, name, &expr, error));
    return pn_expr_list_add(list, expr, error);
}

/* Adds the call of `op` on `operands`, which it releases, if `status` is good. */
static pennon_status add_condition(pn_expr_list *operands, pennon_status status, pn_op op,
                                   pn_expr_list *conditions, pennon_error *error) {
    pennon_expr *condition;
    PN_TRY(pn_expr_list_finish(operands, status, op, &condition, error));
    return pn_expr_list_add(conditions, condition, error);
}

/* The bound is moved outwards to a whole second. */
static pennon_status add_time_bound(pruner *self, pn_op op, pn_nanos bound, pennon_error *error) {
    const pn_type *type = &self->join->columns[PN_JOIN_TIME].type;
    pn_nanos second = bound / PN_NANOS_PER_SECOND, rest = bound % PN_NANOS_PER_SECOND;
    second += op == PN_OP_LESS_EQUAL ? rest > 0 : -(rest < 0);
    if (second < FIRST_SECOND || second > LAST_SECOND || type->id == PN_NULL) return PENNON_OK;
    pn_expr_list operands = {0};
    pennon_expr *literal = NULL;
    pennon_status status = add_column(self->schema, self->names[PN_JOIN_TIME], &operands, error);
    if (status == PENNON_OK)
        status = pennon_expr_timestamp((int64_t)second, PENNON_SECONDS, type->zone != NULL,
                                       &literal, error);
    if (status == PENNON_OK) status = pn_expr_list_add(&operands, literal, error);
    return add_condition(&operands, status, op, &self->conditions, error);
}

static pennon_status add_key(const pn_array *keys, size_t row, pn_type_id type, pn_expr_list *list,
                             pennon_error *error) {
    const pn_bytes value = pn_array_value(keys, row);
    pennon_expr *literal;
    if (pn_is_signed(type)) {
        PN_TRY(pennon_expr_int((int64_t)pn_load(value.data, sizeof(int64_t)), &literal, error));
    } else if (pn_is_unsigned(type)) {
        PN_TRY(pennon_expr_uint(pn_load(value.data, sizeof(uint64_t)), &literal, error));
    } else if (pn_is_string(type)) {
        PN_TRY(pennon_expr_string((const char *)value.data, value.size, &literal, error));
    } else {
        PN_TRY(pennon_expr_binary(value.data, value.size, &literal, error));
    }
    return pn_expr_list_add(list, literal, error);
}

/* The key columns of a table, and the tuples that are looked for in them. */
typedef struct wanted_keys {
    const pn_snapshot *snapshot;
    const pn_field *schema, *columns;
    const char *const *names; /* in `schema`; NULL: those of the columns */
    const pn_key_set *set;
} wanted_keys;

static pennon_status add_key_list(const wanted_keys *wanted, size_t key, pn_expr_list *conditions,
                                  pennon_error *error) {
    const pn_array *keys = &wanted->set->tuples.children[key];
    const pn_field *column = &wanted->columns[key];
    const pn_type *type = &column->type;
    pn_type_id id = type->id == PN_DICTIONARY ? type->children[0].type.id : type->id;
    if (!pn_is_integer(id) && id < PN_FIXED_BINARY) return PENNON_OK;
    pn_expr_list operands = {0};
    pennon_status status = add_column(
        wanted->schema, wanted->names ? wanted->names[key] : column->name, &operands, error);
    for (size_t row = 0; status == PENNON_OK && row < keys->length; row++)
        status = add_key(keys, row, id, &operands, error);
    return add_condition(&operands, status, PN_OP_IN, conditions, error);
}

static bool is_indexed(const pn_index_list *list, const pn_field *column) {
    for (size_t i = 0; list && i < list->count; i++) {
        const pn_index *index = &list->indexes[i];
        bool finds_keys = index->kind == PN_INDEX_BTREE || index->kind == PN_INDEX_BITMAP ||
                          index->kind == PN_INDEX_ZONEMAP;
        if (finds_keys && index->field_count == 1 && index->field_ids[0] == column->id) return true;
    }
    return false;
}

/* Lists the keys of each column that has an index. Without one, that would test them twice. */
static pennon_status add_key_lists(const wanted_keys *wanted, size_t most, pn_expr_list *conditions,
                                   pennon_error *error) {
    if (wanted->set->count == 0 || wanted->set->count > most) return PENNON_OK;
    pn_traffic traffic = {0};
    pn_index_list *list = NULL;
    pennon_status status = pn_index_list_load(wanted->snapshot, &traffic, &list, error);
    if (pn_is_index_trouble(status)) return PENNON_OK;
    for (size_t key = 0; status == PENNON_OK && key < wanted->set->tuples.child_count; key++) {
        if (is_indexed(list, &wanted->columns[key]))
            status = add_key_list(wanted, key, conditions, error);
    }
    pn_index_list_release(list);
    return status;
}

/* Releases the conditions, and leaves *out NULL if there are none. */
static pennon_status join_conditions(pn_expr_list *conditions, pennon_status status,
                                     const pn_field *schema, pennon_expr **out,
                                     pennon_error *error) {
    *out = NULL;
    if (status == PENNON_OK && conditions->count == 0) return PENNON_OK;
    pennon_expr *all;
    PN_TRY(pn_expr_list_finish(conditions, status, PN_OP_AND, &all, error));
    status = pn_expr_resolve(all, schema, out, error);
    pennon_expr_close(all);
    return status;
}

static pennon_status list_conditions(pruner *self, const pennon_expr *filter, bool lists_keys,
                                     pennon_error *error) {
    if (filter) PN_TRY(pn_expr_list_add(&self->conditions, pn_expr_retain(filter), error));
    PN_TRY(add_time_bound(self, PN_OP_GREATER_EQUAL, self->join->start, error));
    PN_TRY(add_time_bound(self, PN_OP_LESS_EQUAL, self->join->end, error));
    const pn_join *join = self->join;
    if (!lists_keys || !join->entities) return PENNON_OK;
    const wanted_keys wanted = {join->snapshot, self->schema, join->columns + PN_JOIN_KEYS,
                                self->names + PN_JOIN_KEYS, &join->entities->keys};
    return add_key_lists(&wanted, MOST_LISTED_KEYS, &self->conditions, error);
}

pennon_status pn_join_filter(const pn_join *join, const pn_field *schema, const char *const *names,
                             const pennon_expr *filter, bool lists_keys, pennon_expr **out,
                             pennon_error *error) {
    pruner self = {join, schema, .names = names};
    const pennon_status status = list_conditions(&self, filter, lists_keys, error);
    return join_conditions(&self.conditions, status, schema, out, error);
}

pennon_status pn_key_filter(const pn_snapshot *snapshot, const pn_field *columns,
                            const pn_key_set *keys, pennon_expr **out, pennon_error *error) {
    const wanted_keys wanted = {snapshot, &snapshot->schema, columns, NULL, keys};
    const size_t most = pn_max(MOST_LISTED_KEYS, snapshot->live_rows / ROWS_PER_LISTED_KEY);
    pn_expr_list conditions = {0};
    const pennon_status status = add_key_lists(&wanted, most, &conditions, error);
    return join_conditions(&conditions, status, &snapshot->schema, out, error);
}
