/* Time zones: fixed offsets, and those of the system's database. Offsets are in seconds east of
 * UTC. A NULL zone is UTC. */
#ifndef PN_EXPR_TIME_ZONE_H
#define PN_EXPR_TIME_ZONE_H

#include "base/error.h"

/* When in each year a POSIX rule changes the clocks. */
typedef struct pn_yearly_change {
    char form; /* 'M': the week'th weekday of a month; 'J': a day without 29 February; 0: with it */
    int32_t month, week, day;
    int32_t time; /* seconds after midnight, on the clock before the change */
} pn_yearly_change;

typedef struct pn_zone {
    size_t count;
    const int64_t *changes; /* ascending, in Unix time */
    const int32_t *offsets; /* before each of them */
    /* From the last change on: */
    int32_t standard, daylight;
    bool has_daylight;
    pn_yearly_change daylight_starts, daylight_ends;
} pn_zone;

/* By a name such as "Asia/Tokyo" or "+09:00", or NULL. A zone is read once, from $TZDIR or
 * /usr/share/zoneinfo, and lasts as long as the process. One that is not there is
 * PENNON_UNSUPPORTED. */
PN_STATUS pn_zone_find(const char *name, const pn_zone **out, pennon_error *error);
/* The same for text that need not end in a NUL. */
PN_STATUS pn_zone_find_bytes(pn_bytes name, const pn_zone **out, pennon_error *error);

int32_t pn_zone_offset(const pn_zone *zone, int64_t unix_seconds);
/* The offset with which to read a time on the zone's clock. Of a time that the clock shows twice,
 * this gives the first; one that it skips lands as far after the change as it is into the gap. */
int32_t pn_zone_clock_offset(const pn_zone *zone, int64_t clock_seconds);

/* Reads a file of the database. *out is one block, for pn_free(). */
PN_STATUS pn_tzif_parse(pn_bytes file, pn_zone **out, pennon_error *error);

#endif
