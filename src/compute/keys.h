/* The forms in which a join compares keys and times, whatever types its two sides give them.
 *
 *   integers, floats, booleans   a word: FIXED of 8 bytes, in which equal values have equal bits
 *   any other key                its bytes: FIXED or BYTES
 *   timestamps, dates            ticks: FIXED of 8 bytes, each so many nanoseconds long */
#ifndef PN_COMPUTE_KEYS_H
#define PN_COMPUTE_KEYS_H

#include "arrow/array.h"

/* Nanoseconds since 1970, or between two times. Every time of every type is one, exactly. */
typedef pn_int128 pn_nanos;

#define PN_NANOS_PER_SECOND 1000000000
/* Further from 1970 than any time, also after another has been added or subtracted. */
#define PN_FOREVER ((pn_nanos)1 << 120)

bool pn_can_be_key(const pn_type *type);
bool pn_key_is_word(const pn_type *type);
/* Whether values of `given` can be looked for in a key column of the type `stored`. */
bool pn_keys_compare(const pn_type *given, const pn_type *stored);

/* Turns an array of `given` into the form of `stored`, in place. A number that no `stored` equals
 * becomes a null. After a failure the array can only be released. */
PN_STATUS pn_keys_normalize(pn_array *array, const pn_field *given, const pn_type *stored,
                            pennon_error *error);

/* The length of a tick, or 0 if this is no type for times. */
int64_t pn_tick_nanos(const pn_type *type);
/* Likewise in place. */
PN_STATUS pn_ticks_normalize(pn_array *array, const pn_field *given, pennon_error *error);

static inline int64_t pn_ticks_at(const pn_array *ticks, size_t row) {
    return (int64_t)pn_uint_at(ticks->values.data, sizeof(int64_t), row);
}

#endif
