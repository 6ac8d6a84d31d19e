/* Casts of lists, maps and structs. Their parts are cast by terms of their own, and put together.
 */
#include <stdio.h>

#include "expr/functions/cast/cast.h"

static pennon_status relist_row(pn_call *call) {
    const pn_type *to = &call->term->type;
    const size_t count = call->args->items.count;
    if (to->id != PN_FIXED_LIST || count == to->size) return pn_call_return(call, call->args[0]);
    char list[48];
    (void)snprintf(list, sizeof list, "a list of %zu", count);
    return pn_cast_refuse(call, list);
}

static pennon_status convert_list(pn_binder *b, pn_conversion how, pn_term *list,
                                  const pn_type *type, pn_term **out) {
    const pn_type *item_type = &type->children->type;
    if (pn_term_holds(list, PN_VALUE_LIST) && list->value.items.count == 0) {
        PN_TRY(pn_term_constant(b, (pn_type){PN_LIST, .child_count = 1, .children = type->children},
                                list->value, &list));
    } else if (!pn_type_equal(pn_item_type(list), item_type)) {
        pn_term *item;
        PN_TRY(pn_bind_item(b, list, &item));
        if (type->id == PN_MAP) { /* the names of keys and values are conventions */
            pn_field *named = (pn_field *)item_type->children, *own;
            PN_TRY(PN_BINDER_NEW(b, 2, &own));
            for (size_t i = 0; i < 2; i++)
                own[i] = (pn_field){named[i].name, .type = item->type.children[i].type};
            item->type.children = own;
        }
        PN_TRY(pn_bind_conversion(b, how, item, item_type, &item));
        PN_TRY(pn_bind_transform(b, &list, 1, item, &list));
    }
    *out = list;
    if (pn_type_equal(&list->type, type)) return PENNON_OK;
    PN_TRY(pn_cast_start(b, how, list, type, out));
    (*out)->row = relist_row;
    return pn_term_finish(b, *out);
}

/* The first argument is the struct that was cast, for its nulls. */
static pennon_status restruct_row(pn_call *call) {
    if (call->args->kind == PN_VALUE_NULL) return PENNON_OK;
    return pn_call_return(call,
                          (pn_value){.kind = PN_VALUE_STRUCT,
                                     .items = {call->term->count - 1, .values = call->args + 1}});
}

static pennon_status convert_struct(pn_binder *b, pn_conversion how, pn_term *value,
                                    const pn_type *type, pn_term **out) {
    pn_term **args;
    PN_TRY(PN_BINDER_NEW(b, type->child_count + 1, &args));
    args[0] = value;
    for (size_t i = 0; i < value->type.child_count; i++) {
        const char *name = value->type.children[i].name;
        const pn_field *field = pn_struct_find(type, name, "field", b->error);
        if (!field) return PENNON_INVALID_ARGUMENT;
        pn_term **arg = &args[1 + (field - type->children)];
        if (*arg) return pn_invalid(b->error, "the field '%.100s' is given twice", field->name);
        PN_TRY(pn_bind_member(b, value, name, arg));
    }
    for (size_t i = 1; i <= type->child_count; i++) {
        if (!args[i]) PN_TRY(pn_term_constant(b, PN_TYPE(PN_NULL), pn_value_null(), &args[i]));
        PN_TRY(pn_bind_conversion(b, how, args[i], &type->children[i - 1].type, &args[i]));
    }
    PN_TRY(pn_term_start(b, PN_TERM_CALL, *type, args, type->child_count + 1, out));
    (*out)->op = PN_OP_CAST;
    (*out)->row = restruct_row;
    (*out)->takes_nulls = true;
    return pn_term_finish(b, *out);
}

pennon_status pn_bind_nested_conversion(pn_binder *b, pn_conversion how, pn_term *value,
                                        const pn_type *type, pn_term **out) {
    if (pn_term_family(value) != pn_type_family(type))
        return pn_cast_impossible(b, &value->type, type);
    return (type->id == PN_STRUCT ? convert_struct : convert_list)(b, how, value, type, out);
}
