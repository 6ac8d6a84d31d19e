/* How tightly operators bind, for the parser and the printer. */
#ifndef PN_EXPR_SYNTAX_PRECEDENCE_H
#define PN_EXPR_SYNTAX_PRECEDENCE_H

#include "expr/syntax/tree.h"

typedef enum pn_precedence {
    PN_LEVEL_OR,
    PN_LEVEL_AND,
    PN_LEVEL_NOT,
    PN_LEVEL_IS,
    PN_LEVEL_COMPARE,
    PN_LEVEL_JOIN,
    PN_LEVEL_BIT_OR,
    PN_LEVEL_SHIFT,
    PN_LEVEL_BIT_AND,
    PN_LEVEL_ADD,
    PN_LEVEL_MULTIPLY,
    PN_LEVEL_NEGATE,
    PN_LEVEL_ATOM
} pn_precedence;

static inline pn_precedence pn_op_level(pn_op op) {
    if (op < PN_OP_OR || op > PN_OP_NEGATE) return PN_LEVEL_ATOM;
    if (op == PN_OP_OR) return PN_LEVEL_OR;
    if (op == PN_OP_AND) return PN_LEVEL_AND;
    if (op == PN_OP_NOT) return PN_LEVEL_NOT;
    if (op <= PN_OP_IS_DISTINCT) return PN_LEVEL_IS;
    if (op <= PN_OP_ILIKE) return PN_LEVEL_COMPARE;
    if (op == PN_OP_JOIN) return PN_LEVEL_JOIN;
    if (op <= PN_OP_SUBTRACT) return PN_LEVEL_ADD;
    return op == PN_OP_NEGATE ? PN_LEVEL_NEGATE : PN_LEVEL_MULTIPLY;
}

#endif
