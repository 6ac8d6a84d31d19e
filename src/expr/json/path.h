/* SQL/JSON paths, such as $.items[*] ? (@.price > 10).name, as Lance reads them. */
#ifndef PN_EXPR_JSON_PATH_H
#define PN_EXPR_JSON_PATH_H

#include "encoding/jsonb.h"
#include "expr/syntax/tree.h"

typedef enum pn_json_step_kind {
    PN_JSON_KEY,         /* .key, ."key", :key or ["key"] */
    PN_JSON_MEMBERS,     /* .* */
    PN_JSON_ELEMENTS,    /* [*], to which any other value is an array of itself */
    PN_JSON_RANGES,      /* [0, 2 to last - 1] */
    PN_JSON_DESCENDANTS, /* .** or .**{1 to 2}, with the value itself on level 0 */
    PN_JSON_FILTER       /* ? (condition) */
} pn_json_step_kind;

typedef struct pn_json_index {
    int64_t offset;
    bool is_from_last;
} pn_json_index;

/* Both ends count. */
typedef struct pn_json_range {
    pn_json_index from, to;
    const struct pn_json_range *next;
} pn_json_range;

typedef struct pn_json_step {
    pn_json_step_kind kind;
    pn_bytes key;
    const pn_json_range *ranges; /* of elements, or one of levels */
    const struct pn_json_condition *condition;
    const struct pn_json_step *next;
} pn_json_step;

/* A path from the document ($) or from the value that a filter is looking at (@), or a literal. */
typedef struct pn_json_operand {
    char start; /* '$', '@', or 0 for a literal */
    const pn_json_step *steps;
    pn_jsonb literal;
} pn_json_operand;

typedef struct pn_json_condition {
    pn_op op; /* PN_OP_AND, PN_OP_OR, a comparison, PN_OP_STARTS_WITH, or PN_OP_TRUE for exists() */
    const struct pn_json_condition *conditions[2];
    pn_json_operand operands[2];
} pn_json_condition;

/* *out is NULL for the document itself. The steps point into the arena alone. */
PN_STATUS pn_json_path_parse(pn_bytes text, pn_arena *arena, const pn_json_step **out,
                             pennon_error *error);

/* Replaces the content of `found` by the pn_jsonb values that the path leads to, in order. */
PN_STATUS pn_json_path_find(const pn_json_step *path, pn_jsonb root, pn_buffer *found,
                            pennon_error *error);

#endif
