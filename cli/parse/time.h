/* Times as users type them. */
#ifndef CLI_PARSE_TIME_H
#define CLI_PARSE_TIME_H

#include "text.h"

/* An ISO 8601 date or time as nanoseconds of Unix time, held to their range. Without an offset it
 * is in UTC, and a date alone is the start of that day. `label` names the option. */
int64_t parse_time(const char *word, const char *label);

#endif
