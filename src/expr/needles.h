/* What a string must hold for a step of a filter to tell it from an empty string. */
#ifndef PN_EXPR_NEEDLES_H
#define PN_EXPR_NEEDLES_H

#include "encoding/fsst_search.h"
#include "expr/bind/term.h"

/* False if there is no such list. The needles' texts belong to the filter. */
bool pn_step_needles(const pn_filter *filter, size_t step, pn_needles *out);

/* Whether a test compares text or bytes with a constant or a pattern. */
bool pn_is_pattern(const pn_term *test);

#endif
