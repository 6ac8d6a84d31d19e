/* The format strings of the Arrow C Data interface, such as "tsu:UTC" and "+w:128". */
#ifndef PN_ARROW_FORMAT_H
#define PN_ARROW_FORMAT_H

#include "arrow/type.h"

/* A dictionary's is that of its keys. */
void pn_type_format(const pn_type *type, pn_text *out);

/* Fills all of *out but its children. A time zone points into `format`. */
PN_STATUS pn_type_from_format(const char *format, pn_type *out, pennon_error *error);

#endif
