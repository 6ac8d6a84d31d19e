/* Reading the names of types, as pn_type_print() writes them. */
#ifndef PN_ARROW_TYPE_PARSE_H
#define PN_ARROW_TYPE_PARSE_H

#include "arrow/type.h"

/* Takes any type without children, and lists such as "fixed_size_list<float>[128]". The bare name
 * of a nested type gives only its id. `depth` is how deep the type lies in its schema. */
PN_STATUS pn_type_parse(pn_arena *arena, const char *text, int depth, pn_type *out,
                        pennon_error *error);

#endif
