/* TZif (RFC 9636), the files of the time-zone database. Integers are big-endian.
 *
 *   header   "TZif", a version, 15 unused bytes, then six u32 counts: UT flags, standard flags,
 *            leap seconds, changes, types, and bytes of abbreviations
 *   data     the time of each change; the type after each, one byte; the types, each an i32 offset
 *            and two bytes; then the abbreviations, leap seconds and flags
 *   footer   a POSIX rule between newlines, for the time after the last change
 *
 * Version 1 has times of 4 bytes and no footer. Later ones repeat the header and the data with
 * times of 8 bytes. Before the first change the first type holds. */
#include "base/alloc.h"
#include "base/cursor.h"
#include "expr/time/calendar.h"
#include "expr/time/zone.h"

enum { TYPE_SIZE = 6, HOUR = 3600, MOST_OFFSET = 26 * HOUR };

typedef struct block {
    bool has_successor;
    size_t time_size, change_count, type_count, leap_count;
    const uint8_t *times, *type_after, *types;
} block;

static uint32_t next_count(pn_cursor *in) { return __builtin_bswap32(pn_cursor_u32le(in)); }
static int32_t int32_at(const uint8_t *at) { return (int32_t)__builtin_bswap32(pn_load(at, 4)); }

static bool read_block(pn_cursor *in, size_t time_size, block *out) {
    bool is_tzif = pn_bytes_equal(pn_cursor_bytes(in, 4), pn_bytes_of("TZif"));
    *out =
        (block){.has_successor = pn_cursor_u8(in) != 0 && time_size == 4, .time_size = time_size};
    (void)pn_cursor_bytes(in, 15);
    uint64_t unread = next_count(in);
    unread += next_count(in);
    out->leap_count = next_count(in);
    out->change_count = next_count(in);
    out->type_count = next_count(in);
    unread += next_count(in) + out->leap_count * (time_size + 4);
    out->times = pn_cursor_bytes(in, out->change_count * time_size).data;
    out->type_after = pn_cursor_bytes(in, out->change_count).data;
    out->types = pn_cursor_bytes(in, out->type_count * TYPE_SIZE).data;
    (void)pn_cursor_bytes(in, unread);
    return is_tzif && !in->overrun && out->type_count;
}

static bool read_changes(const block *data, int64_t *changes, int32_t *offsets, int32_t *last) {
    for (size_t i = 0, type = 0;; type = data->type_after[i++]) {
        if (type >= data->type_count) return false;
        *last = int32_at(data->types + type * TYPE_SIZE);
        if (*last < -MOST_OFFSET || *last > MOST_OFFSET) return false;
        if (i == data->change_count) return true;
        const uint8_t *time = data->times + i * data->time_size;
        changes[i] =
            data->time_size == 4 ? int32_at(time) : (int64_t)__builtin_bswap64(pn_load(time, 8));
        offsets[i] = *last;
        if (i && changes[i] <= changes[i - 1]) return false;
    }
}

static bool take_number(pn_bytes *text, int32_t least, int32_t most, int32_t *out) {
    int64_t number;
    bool found = pn_take_digits(text, 3, &number) && number >= least && number <= most;
    *out = (int32_t)number;
    return found;
}

/* EST or <+03>. */
static bool take_abbreviation(pn_bytes *text) {
    const size_t size = text->size;
    bool is_quoted = pn_take_char(text, '<');
    while (text->size && (is_quoted ? *text->data != '>' : pn_is_letter(*text->data)))
        pn_skip(text, 1);
    return is_quoted ? pn_take_char(text, '>') : text->size < size;
}

/* [+-]h[:mm[:ss]] */
static bool take_span(pn_bytes *text, int32_t most_hours, int32_t *out) {
    int32_t hours, minutes = 0, seconds = 0;
    bool negative = !pn_take_char(text, '+') && pn_take_char(text, '-');
    if (!take_number(text, 0, most_hours, &hours) ||
        (pn_take_char(text, ':') && !take_number(text, 0, 59, &minutes)) ||
        (pn_take_char(text, ':') && !take_number(text, 0, 59, &seconds)))
        return false;
    *out = (hours * HOUR + minutes * 60 + seconds) * (negative ? -1 : 1);
    return true;
}

/* POSIX counts westwards. */
static bool take_offset(pn_bytes *text, int32_t *out) {
    if (!take_span(text, 24, out)) return false;
    *out = -*out;
    return true;
}

/* ,M3.2.0/2 or ,J60 or ,59 */
static bool take_change(pn_bytes *text, pn_yearly_change *out) {
    if (!pn_take_char(text, ',')) return false;
    out->form = pn_take_char(text, 'M') ? 'M' : pn_take_char(text, 'J') ? 'J' : 0;
    out->time = 2 * HOUR;
    bool has_day = out->form == 'M'
                       ? take_number(text, 1, 12, &out->month) && pn_take_char(text, '.') &&
                             take_number(text, 1, 5, &out->week) && pn_take_char(text, '.') &&
                             take_number(text, 0, 6, &out->day)
                       : take_number(text, out->form == 'J', 365, &out->day);
    return has_day && (!pn_take_char(text, '/') || take_span(text, 167, &out->time));
}

/* Such as EST5EDT,M3.2.0,M11.1.0. Without a rule the last type goes on. */
static bool read_footer(pn_bytes text, pn_zone *zone) {
    if (!pn_take_char(&text, '\n')) return false;
    if (pn_take_char(&text, '\n')) return true;
    if (!take_abbreviation(&text) || !take_offset(&text, &zone->standard)) return false;
    if (pn_take_char(&text, '\n')) return true;
    zone->has_daylight = true;
    zone->daylight = zone->standard + HOUR;
    return take_abbreviation(&text) && text.size &&
           (*text.data == ',' || take_offset(&text, &zone->daylight)) &&
           take_change(&text, &zone->daylight_starts) && take_change(&text, &zone->daylight_ends) &&
           pn_take_char(&text, '\n');
}

pennon_status pn_tzif_parse(pn_bytes file, pn_zone **out, pennon_error *error) {
    *out = NULL;
    pn_cursor in = pn_cursor_over(file);
    block data;
    if (!read_block(&in, 4, &data) || (data.has_successor && !read_block(&in, 8, &data)))
        return pn_corrupt(error, "it is not a whole TZif file");
    if (data.leap_count)
        return pn_unsupported(error, PENNON_REASON_FILTER, "it counts leap seconds");

    const size_t count = data.change_count;
    pn_zone *zone = pn_malloc(sizeof *zone + count * (sizeof(int64_t) + sizeof(int32_t)));
    if (!zone) return pn_out_of_memory(error);
    int64_t *changes = (int64_t *)(zone + 1);
    int32_t *offsets = (int32_t *)(changes + count);
    *zone = (pn_zone){count, changes, .offsets = offsets};
    if (!read_changes(&data, changes, offsets, &zone->standard) ||
        (data.time_size == 8 && !read_footer(pn_cursor_rest(&in), zone))) {
        pn_free(zone);
        return pn_corrupt(error, "its changes of the clock are malformed");
    }
    *out = zone;
    return PENNON_OK;
}
