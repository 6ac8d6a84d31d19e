#include "exec/join/pruning.h"

#include "expr/syntax/tree.h"
#include "index/scalar/index_lookup.h"

/* Testing more keys against an index takes longer than to look the table's up in the entities'. */
enum { MOST_LISTED_KEYS = 4096 };

/* The years 1 to 9999, which literals can spell. */
static const int64_t FIRST_SECOND = -62135596800, LAST_SECOND = 253402300799;

typedef struct pruner {
    const pn_join *join;
    const pn_field *schema;
    const char *const *names;
    pn_expr_list conditions;
} pruner;

static pennon_status add_column(const pruner *self, size_t column, pn_expr_list *list,
                                pennon_error *error) {
    pennon_expr *expr;
    PN_TRY(pn_expr_of_column(self->schema, self->names[column], &expr, error));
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
    pennon_status status = add_column(self, PN_JOIN_TIME, &operands, error);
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

static pennon_status add_key_list(pruner *self, size_t key, pennon_error *error) {
    const pn_join *join = self->join;
    const pn_array *keys = &join->entities->keys.tuples.children[key];
    const pn_type *type = &join->columns[PN_JOIN_KEYS + key].type;
    pn_type_id id = type->id == PN_DICTIONARY ? type->children[0].type.id : type->id;
    if (!pn_is_integer(id) && id < PN_FIXED_BINARY) return PENNON_OK;
    pn_expr_list operands = {0};
    pennon_status status = add_column(self, PN_JOIN_KEYS + key, &operands, error);
    for (size_t row = 0; status == PENNON_OK && row < keys->length; row++)
        status = add_key(keys, row, id, &operands, error);
    return add_condition(&operands, status, PN_OP_IN, &self->conditions, error);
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
static pennon_status add_key_lists(pruner *self, pennon_error *error) {
    const pn_join *join = self->join;
    const size_t count = join->entities ? join->entities->keys.count : 0;
    if (count == 0 || count > MOST_LISTED_KEYS) return PENNON_OK;
    pn_traffic traffic = {0};
    pn_index_list *list = NULL;
    pennon_status status = pn_index_list_load(join->snapshot, &traffic, &list, error);
    if (pn_is_index_trouble(status)) return PENNON_OK;
    for (size_t key = 0; status == PENNON_OK && key < join->key_count; key++) {
        if (is_indexed(list, &join->columns[PN_JOIN_KEYS + key]))
            status = add_key_list(self, key, error);
    }
    pn_index_list_release(list);
    return status;
}

static pennon_status list_conditions(pruner *self, const pennon_expr *filter, bool lists_keys,
                                     pennon_error *error) {
    if (filter) PN_TRY(pn_expr_list_add(&self->conditions, pn_expr_retain(filter), error));
    PN_TRY(add_time_bound(self, PN_OP_GREATER_EQUAL, self->join->start, error));
    PN_TRY(add_time_bound(self, PN_OP_LESS_EQUAL, self->join->end, error));
    return lists_keys ? add_key_lists(self, error) : PENNON_OK;
}

pennon_status pn_join_filter(const pn_join *join, const pn_field *schema, const char *const *names,
                             const pennon_expr *filter, bool lists_keys, pennon_expr **out,
                             pennon_error *error) {
    *out = NULL;
    pruner self = {join, schema, .names = names};
    pennon_status status = list_conditions(&self, filter, lists_keys, error);
    if (status == PENNON_OK && self.conditions.count == 0) return PENNON_OK;
    pennon_expr *all;
    PN_TRY(pn_expr_list_finish(&self.conditions, status, PN_OP_AND, &all, error));
    status = pn_expr_resolve(all, schema, out, error);
    pennon_expr_close(all);
    return status;
}
