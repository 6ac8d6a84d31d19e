/* The nodes of a filter as it was written, before names and types mean anything. Numbers keep their
 * digits, and every other typed literal is a cast of text, so no form of a tree loses anything. */
#ifndef PN_EXPR_SYNTAX_TREE_H
#define PN_EXPR_SYNTAX_TREE_H

#include "expr/expr.h"

/* Every pass recurses once per level and visits a shared node once per use. */
enum { PN_MAX_EXPR_DEPTH = 256, PN_MAX_EXPR_NODES = 4000000 };

typedef enum pn_op {
    /* Leaves. From PN_OP_NUMBER to PN_OP_LAMBDA a node has `text`. */
    PN_OP_NULL,
    PN_OP_TRUE,
    PN_OP_FALSE,
    PN_OP_NUMBER,
    PN_OP_STRING,
    PN_OP_BINARY,
    PN_OP_COLUMN,
    PN_OP_PARAMETER, /* of a lambda around it */
    /* One argument, and a name or a type. */
    PN_OP_FIELD,
    PN_OP_LAMBDA, /* name -> argument */
    PN_OP_CAST,
    PN_OP_TRY_CAST,
    /* Operators. */
    PN_OP_OR,
    PN_OP_AND,
    PN_OP_NOT,
    PN_OP_IS_NULL,
    PN_OP_IS_TRUE,
    PN_OP_IS_FALSE,
    PN_OP_IS_DISTINCT,
    PN_OP_EQUAL,
    PN_OP_NOT_EQUAL,
    PN_OP_LESS,
    PN_OP_LESS_EQUAL,
    PN_OP_GREATER,
    PN_OP_GREATER_EQUAL,
    PN_OP_BETWEEN,
    PN_OP_IN,
    PN_OP_LIKE,
    PN_OP_ILIKE,
    PN_OP_JOIN,
    PN_OP_ADD,
    PN_OP_SUBTRACT,
    PN_OP_MULTIPLY,
    PN_OP_DIVIDE,
    PN_OP_REMAINDER,
    PN_OP_NEGATE,
    PN_OP_CASE,
    /* The functions that the syntax, the binder or an index knows by name. */
    PN_OP_COALESCE,
    PN_OP_REGEXP_MATCH,
    PN_OP_STARTS_WITH,
    PN_OP_ENDS_WITH,
    PN_OP_CONTAINS,
    PN_OP_ABS,
    PN_OP_MAKE_ARRAY,
    PN_OP_ARRAY_ELEMENT,
    PN_OP_ARRAY_HAS,
    PN_OP_ARRAY_HAS_ANY,
    PN_OP_ARRAY_HAS_ALL,
    PN_OP_FUNCTION /* any other */
} pn_op;

typedef struct pn_function pn_function; /* see functions/function.h */

/* The part of a pn_type that SQL can name. */
typedef struct pn_sql_type {
    pn_type_id id;
    int32_t precision; /* of a decimal */
    int32_t scale;     /* of a decimal; for times, the digits after a second's point */
} pn_sql_type;

struct pennon_expr {
    pn_refs refs;
    pn_op op;
    const pn_function *function; /* from PN_OP_OR on */
    uint32_t depth;
    size_t node_count;
    bool in_double_quotes; /* a column that may have been meant as text; for messages only */
    pn_sql_type type;      /* of a cast */
    pn_bytes text;         /* followed by a NUL */
    size_t count;
    const pennon_expr *args[];
};

static inline const char *pn_expr_text(const pennon_expr *expr) {
    return (const char *)expr->text.data;
}

static inline bool pn_op_is_comparison(pn_op op) {
    return op >= PN_OP_EQUAL && op <= PN_OP_GREATER_EQUAL;
}

/* The name in JSON and in pennon_expr_call(), which never changes. `op` is not PN_OP_FUNCTION. */
const char *pn_op_name(pn_op op);
const char *pn_expr_name(const pennon_expr *expr);
/* An operator, or one of the functions that have an op. */
const pn_function *pn_function_of(pn_op op);
/* The operator or function that has this name or alias, in any letter case. */
PN_STATUS pn_function_find(pn_bytes name, const pn_function **out, pennon_error *error);

/* Whether `text` is `word`, which is in lower case, apart from the case of ASCII letters. */
bool pn_is_word(pn_bytes text, const char *word);

/* The constructors check all that can be checked without a schema, and retain their arguments. */
PN_STATUS pn_expr_leaf(pn_op op, pn_bytes text, pennon_expr **out, pennon_error *error);
PN_STATUS pn_expr_field(const pennon_expr *parent, pn_bytes name, pennon_expr **out,
                        pennon_error *error);
/* A field, a lambda or a cast like `model`, around another argument. */
PN_STATUS pn_expr_rewrap(const pennon_expr *model, const pennon_expr *inner, pennon_expr **out,
                         pennon_error *error);
PN_STATUS pn_expr_cast(pn_op op, const pennon_expr *value, pn_sql_type type, pennon_expr **out,
                       pennon_error *error);
/* A literal such as date '2024-03-01'. */
PN_STATUS pn_expr_typed(pn_sql_type type, const char *text, pennon_expr **out, pennon_error *error);
/* An AND directly under an AND is merged into it, and so is an OR, so that chains stay shallow. */
PN_STATUS pn_expr_call(pn_op op, const pennon_expr *const *args, size_t count, pennon_expr **out,
                       pennon_error *error);
PN_STATUS pn_expr_apply(const pn_function *function, const pennon_expr *const *args, size_t count,
                        pennon_expr **out, pennon_error *error);

/* Arguments being gathered for a call. Starts as {0}. */
typedef struct pn_expr_list {
    pennon_expr **items;
    size_t count;
    size_t capacity;
} pn_expr_list;

/* Takes over `item`, even when it fails. */
PN_STATUS pn_expr_list_add(pn_expr_list *list, pennon_expr *item, pennon_error *error);
/* Makes the call if `status` is PENNON_OK, and releases the list either way. */
PN_STATUS pn_expr_list_finish(pn_expr_list *list, pennon_status status, pn_op op, pennon_expr **out,
                              pennon_error *error);
PN_STATUS pn_expr_list_apply(pn_expr_list *list, pennon_status status, const pn_function *function,
                             pennon_expr **out, pennon_error *error);

PN_STATUS pn_sql_type_parse(const char *sql, pn_sql_type *out, pennon_error *error);
void pn_sql_type_print(pn_sql_type type, pn_text *out);

/* -1 for any other character. */
static inline int pn_hex_digit(uint8_t c) {
    if (c >= '0' && c <= '9') return c - '0';
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

void pn_expr_print(const pennon_expr *expr, pn_text *out);
void pn_hex_print(pn_bytes bytes, pn_text *out);
/* A PN_OP_BINARY from pairs of hexadecimal digits. */
PN_STATUS pn_expr_from_hex(pn_bytes hex, pennon_expr **out, pennon_error *error);

#endif
