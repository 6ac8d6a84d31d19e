#include "expr/time/zone.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "expr/syntax/tree.h"
#include "expr/time/ticks.h"

enum { LONGEST_NAME = 63, LARGEST_FILE = 64 << 10 };

/* The zones met so far. The list only grows, so it is read without a lock. */
typedef struct known_zone {
    struct known_zone *next;
    pn_zone *zone;
    char name[LONGEST_NAME + 1];
} known_zone;

static known_zone *_Atomic known_zones;

static bool is_utc(pn_bytes name) {
    static const char *const names[] = {"",        "utc",       "etc/utc", "gmt",
                                        "etc/gmt", "universal", "zulu"};
    for (size_t i = 0; i < PN_COUNT(names); i++) {
        if (pn_is_word(name, names[i])) return true;
    }
    int32_t offset;
    return pn_take_offset(&name, &offset) && name.size == 0 && offset == 0;
}

/* A name comes from a table or a query, so it must not lead out of the database. */
static bool is_plain_name(pn_bytes name) {
    for (size_t i = 0; i < name.size; i++) {
        uint8_t c = name.data[i];
        bool starts_level = i == 0 || name.data[i - 1] == '/';
        if (!pn_is_letter(c) && (starts_level || !c || !strchr("0123456789/_+-", c))) return false;
    }
    return true;
}

static pennon_status refuse(pn_bytes name, pennon_error *error) {
    return pn_unsupported(error, PENNON_REASON_FILTER,
                          "the time zone '%.*s' is not in the system's database; check the name, "
                          "and that tzdata is installed or TZDIR names its folder",
                          (int)pn_min(name.size, 100), name.data);
}

static pennon_status read_zone(const char *name, pn_zone **out, pennon_error *error) {
    const char *folder = getenv("TZDIR");
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s",
                          folder && *folder ? folder : "/usr/share/zoneinfo", name);
    FILE *file = length < PATH_MAX && is_plain_name(pn_bytes_of(name)) ? fopen(path, "re") : NULL;
    if (!file) return refuse(pn_bytes_of(name), error);
    uint8_t *bytes = pn_malloc(LARGEST_FILE);
    size_t size = bytes ? fread(bytes, 1, LARGEST_FILE, file) : 0;
    (void)fclose(file);
    pennon_status status = !bytes ? pn_out_of_memory(error)
                           : size ? pn_tzif_parse((pn_bytes){bytes, size}, out, error)
                                  : refuse(pn_bytes_of(name), error);
    pn_free(bytes);
    if (status != PENNON_CORRUPT) return status;
    return pn_unsupported(error, PENNON_REASON_FILTER, "%s is no time zone: %s", path,
                          error ? error->message : "");
}

static pennon_status make_zone(const char *name, pn_zone **out, pennon_error *error) {
    pn_bytes text = pn_bytes_of(name);
    int32_t offset;
    if (!pn_take_offset(&text, &offset) || text.size) return read_zone(name, out, error);
    *out = pn_malloc(sizeof **out);
    if (!*out) return pn_out_of_memory(error);
    **out = (pn_zone){.standard = offset};
    return PENNON_OK;
}

pennon_status pn_zone_find_bytes(pn_bytes name, const pn_zone **out, pennon_error *error) {
    *out = NULL;
    if (is_utc(name)) return PENNON_OK;
    if (name.size > LONGEST_NAME || memchr(name.data, 0, name.size)) return refuse(name, error);
    known_zone *known = known_zones;
    while (known && !pn_bytes_equal(pn_bytes_of(known->name), name)) known = known->next;
    if (!known) {
        known = pn_calloc(1, sizeof *known);
        if (!known) return pn_out_of_memory(error);
        memcpy(known->name, name.data, name.size);
        pennon_status status = make_zone(known->name, &known->zone, error);
        if (status != PENNON_OK) {
            pn_free(known);
            return status;
        }
        while (!atomic_compare_exchange_weak(&known_zones, &known->next, known)) {
        }
    }
    *out = known->zone;
    return PENNON_OK;
}

pennon_status pn_zone_find(const char *name, const pn_zone **out, pennon_error *error) {
    return pn_zone_find_bytes(pn_bytes_of(name ? name : ""), out, error);
}

/* On the clock before the change. */
static int64_t time_of_change(const pn_yearly_change *change, int64_t year) {
    int64_t day = pn_date_to_days((pn_date){year, change->form == 'M' ? change->month : 1, 1});
    if (change->form == 'M') {
        int64_t into_month = (change->day - pn_weekday(day) + 7) % 7 + 7 * (change->week - 1);
        day += into_month - (into_month >= pn_days_in_month(year, change->month) ? 7 : 0);
    } else {
        day += change->day;
        if (change->form == 'J') day -= change->day < 60 || pn_days_in_month(year, 2) == 28;
    }
    return day * PN_DAY + change->time;
}

static int32_t offset_by_rule(const pn_zone *zone, int64_t time) {
    time %= (int64_t)PN_DAYS_IN_400_YEARS * PN_DAY; /* after which dates and weekdays repeat */
    int64_t year = pn_date_from_days(pn_floor_divide(time + zone->standard, PN_DAY)).year;
    int64_t start = time_of_change(&zone->daylight_starts, year) - zone->standard;
    int64_t end = time_of_change(&zone->daylight_ends, year) - zone->daylight;
    bool is_daylight = start <= end ? time >= start && time < end : time >= start || time < end;
    return is_daylight ? zone->daylight : zone->standard;
}

int32_t pn_zone_offset(const pn_zone *zone, int64_t unix_seconds) {
    if (!zone) return 0;
    if (zone->count == 0 || unix_seconds >= zone->changes[zone->count - 1])
        return zone->has_daylight ? offset_by_rule(zone, unix_seconds) : zone->standard;
    size_t next = 0;
    for (size_t left = zone->count; left > 1; left -= left / 2)
        next += zone->changes[next + left / 2 - 1] <= unix_seconds ? left / 2 : 0;
    return zone->offsets[next];
}

int32_t pn_zone_clock_offset(const pn_zone *zone, int64_t clock_seconds) {
    const int64_t most = INT64_MAX - 2 * PN_DAY;
    const int64_t time = clock_seconds > most    ? most
                         : clock_seconds < -most ? -most
                                                 : clock_seconds;
    int32_t before = pn_zone_offset(zone, time - PN_DAY),
            after = pn_zone_offset(zone, time + PN_DAY);
    if (before == after || pn_zone_offset(zone, time - before) == before) return before;
    return pn_zone_offset(zone, time - after) == after ? after : before;
}

pn_number pn_seconds_on_clock(pn_number seconds, const pn_zone *zone) {
    pn_wide whole = {0}, shift = {0};
    (void)pn_number_rescale(&seconds, 0, PN_FLOOR, &whole);
    const pn_number offset = pn_number_of(-pn_zone_clock_offset(zone, (int64_t)whole.low), 0);
    (void)pn_number_rescale(&offset, seconds.scale, PN_FLOOR, &shift);
    (void)pn_wide_add(seconds.digits, shift, &seconds.digits);
    return seconds;
}

pn_clock_time pn_clock_of(const pn_number *seconds, const pn_zone *zone) {
    if (seconds->scale >= 0 && seconds->scale <= PN_NANO_DIGITS && seconds->scale % 3 == 0 &&
        pn_wide_between(seconds->digits, INT64_MIN, INT64_MAX))
        return pn_clock_at((int64_t)seconds->digits.low, (pn_time_unit)(seconds->scale / 3), zone);
    pn_wide whole = {0};
    (void)pn_number_rescale(seconds, 0, PN_FLOOR, &whole);
    const int32_t offset = pn_zone_offset(zone, (int64_t)whole.low);
    return (pn_clock_time){pn_moment_of(seconds, offset), offset};
}
