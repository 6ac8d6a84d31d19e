/* strftime() and strptime() would name days and months in the locale's language. */
#include "storage/http/dates.h"

#include <stdlib.h>
#include <time.h>

static const char MONTHS[] = "JanFebMarAprMayJunJulAugSepOctNovDec";

int64_t pn_now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Both return what follows the seconds, or NULL. */
static const char *read_iso_date(const char *text, struct tm *out) {
    return strptime(text, "%Y-%m-%dT%H:%M:%S", out);
}

static const char *read_http_date(const char *text, struct tm *out) {
    const char *comma = strchr(text, ','), *rest = comma ? strptime(comma, ", %d ", out) : NULL;
    for (int month = 0; rest && month < 12; month++) {
        if (strncmp(rest, MONTHS + 3 * month, 3) != 0) continue;
        out->tm_mon = month;
        return strptime(rest + 3, " %Y %H:%M:%S", out);
    }
    return NULL;
}

bool pn_date_parse(const char *text, int64_t *out_ms) {
    struct tm parts = {0}, zone = {0};
    const char *rest = text ? read_iso_date(text, &parts) : NULL;
    if (text && !rest) rest = read_http_date(text, &parts);
    if (!rest) return false;
    *out_ms = (int64_t)timegm(&parts) * 1000;
    if (*rest == '.') {
        for (int64_t unit = 100; *++rest >= '0' && *rest <= '9'; unit /= 10)
            *out_ms += (*rest - '0') * unit;
    }
    if ((*rest == '+' || *rest == '-') && !strptime(rest, "%z", &zone)) return false;
    *out_ms -= zone.tm_gmtoff * 1000;
    return true;
}

const char *pn_http_date(pn_arena *arena) {
    time_t now = time(NULL);
    struct tm t;
    gmtime_r(&now, &t);
    return pn_arena_format(arena, "%.3s, %02d %.3s %d %02d:%02d:%02d GMT",
                           &"SunMonTueWedThuFriSat"[3 * t.tm_wday], t.tm_mday,
                           &MONTHS[3 * t.tm_mon], t.tm_year + 1900, t.tm_hour, t.tm_min, t.tm_sec);
}

pn_date_text pn_date_print(int64_t ms, const char *format) {
    time_t seconds = ms / 1000;
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    pn_date_text out = {""};
    (void)strftime(out.text, sizeof out.text, format, &parts);
    return out;
}
