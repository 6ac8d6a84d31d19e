/* Times as text in the patterns of strftime, with the fields and padding marks of Rust's chrono,
 * which Lance uses. Names are English. */
#ifndef PN_EXPR_TIME_PATTERN_H
#define PN_EXPR_TIME_PATTERN_H

#include "expr/time/ticks.h"

/* A field, such as %-d or %.3f, or one byte of the text between them. */
typedef struct pn_pattern_item {
    char letter; /* 0 for text */
    char byte;
    char padding; /* '0', ' ', or 0 for none */
    uint8_t width;
    uint8_t colons;
    bool has_point;
} pn_pattern_item;

/* No item gives more than this many characters, and no byte of a pattern more items. */
enum { PN_LONGEST_PATTERN_ITEM = 24, PN_MOST_PATTERN_ITEMS_A_BYTE = 8 };

typedef struct pn_pattern {
    const pn_pattern_item *items;
    size_t count;
    bool has_date, has_offset; /* among its fields */
} pn_pattern;

/* Fields that stand for several, such as %F, become those. */
PN_STATUS pn_pattern_parse(pn_bytes text, pn_pattern_item *room, pn_pattern *out,
                           pennon_error *error);

/* Returns the end of what it wrote. */
char *pn_pattern_write(const pn_pattern *pattern, pn_clock_time time, char *at);

/* False unless all of the text matches. Fields of the clock that are absent are 0. */
bool pn_pattern_read(const pn_pattern *pattern, pn_bytes text, bool needs_date, pn_clock_time *out);

extern const char *const pn_month_names[12], *const pn_day_names[7];

#endif
