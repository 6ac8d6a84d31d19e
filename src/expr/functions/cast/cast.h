/* What the parts of CAST share. */
#ifndef PN_EXPR_FUNCTIONS_CAST_CAST_H
#define PN_EXPR_FUNCTIONS_CAST_CAST_H

#include "expr/functions/function.h"
#include "expr/time/ticks.h"

/* The data of a cast's term. */
typedef struct pn_cast {
    pn_conversion how;
    const pn_zone *from_zone; /* on whose clock a timestamp becomes a date, a time or text */
    const pn_zone *to_zone;   /* on whose clock a time without a zone is read */
} pn_cast;

/* The zone of a time that was made from Unix time. Lance gives that no zone, so neither does a
 * result or its text, but it is an instant. */
extern const char pn_unix_time[];

/* The start of a cast's term, and its end for a value that does not fit. */
PN_STATUS pn_cast_start(pn_binder *b, pn_conversion how, pn_term *value, const pn_type *type,
                        pn_term **out);
PN_STATUS pn_cast_refuse(const pn_call *call, const char *value);
PN_STATUS pn_cast_impossible(const pn_binder *b, const pn_type *from, const pn_type *to);

/* cast/text.c */
pennon_status pn_cast_to_text_row(pn_call *call);
/* Text as a value of the family of `to`. */
bool pn_read_text(pn_bytes text, const pn_type *to, const pn_zone *zone, pn_value *out);

/* cast/nested.c: to a list, a map or a struct. */
PN_STATUS pn_bind_nested_conversion(pn_binder *b, pn_conversion how, pn_term *value,
                                    const pn_type *type, pn_term **out);

/* json.c */
pennon_status pn_json_text_row(pn_call *call);

#endif
