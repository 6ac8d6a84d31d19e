/* Times as Arrow stores them: ticks of some unit since 1970, in 64 bits. A date counts as seconds.
 */
#ifndef PN_EXPR_TIME_TICKS_H
#define PN_EXPR_TIME_TICKS_H

#include "arrow/type.h"
#include "expr/time/calendar.h"
#include "expr/time/zone.h"

static inline pn_time_unit pn_unit_of(const pn_type *type) {
    return type->id == PN_DATE64 ? PN_MILLI : type->unit;
}

/* Rounds down. Each case divides by a constant, which compiles to a multiplication. */
static inline int64_t pn_ticks_to_seconds(int64_t ticks, pn_time_unit unit) {
    switch (unit) {
    case PN_SECOND: return ticks;
    case PN_MILLI: return pn_floor_divide(ticks, 1000);
    case PN_MICRO: return pn_floor_divide(ticks, 1000000);
    default: return pn_floor_divide(ticks, 1000000000);
    }
}

/* A moment on a zone's clock, and the offset that the clock then has. */
typedef struct pn_clock_time {
    pn_moment moment;
    int32_t offset;
} pn_clock_time;

PN_INLINE pn_clock_time pn_clock_at(int64_t ticks, pn_time_unit unit, const pn_zone *zone) {
    const int64_t seconds = pn_ticks_to_seconds(ticks, unit);
    const uint64_t rest = (uint64_t)ticks - (uint64_t)seconds * (uint64_t)pn_ticks_per_second(unit);
    const int32_t offset = zone ? pn_zone_offset(zone, seconds) : 0;
    const int32_t nanosecond = (int32_t)(rest * (uint64_t)pn_ticks_per_second(PN_NANO - unit));
    return (pn_clock_time){pn_moment_at(seconds, nanosecond, offset), offset};
}

/* The same from an exact number of seconds. */
pn_clock_time pn_clock_of(const pn_number *seconds, const pn_zone *zone);

/* The way back, rounded down; false on overflow. */
PN_INLINE bool pn_ticks_of(pn_clock_time time, pn_time_unit unit, int64_t *out) {
    const pn_moment at = time.moment;
    const pn_int128 seconds = (pn_int128)at.days * PN_DAY + at.second - time.offset;
    const pn_int128 ticks =
        seconds * pn_ticks_per_second(unit) + pn_ticks_to_seconds(at.nanosecond, PN_NANO - unit);
    *out = (int64_t)ticks;
    return ticks == *out;
}

/* The ticks at which a zone's clock shows a moment. */
PN_INLINE bool pn_ticks_on_clock(pn_moment moment, const pn_zone *zone, pn_time_unit unit,
                                 int64_t *out) {
    int64_t seconds = 0;
    if (zone && !pn_ticks_of((pn_clock_time){moment, 0}, PN_SECOND, &seconds)) return false;
    return pn_ticks_of((pn_clock_time){moment, zone ? pn_zone_clock_offset(zone, seconds) : 0},
                       unit, out);
}

/* The same for an exact number of seconds, which keeps its digits. */
pn_number pn_seconds_on_clock(pn_number seconds, const pn_zone *zone);

#endif
