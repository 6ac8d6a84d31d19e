/* Whole numbers in options. `label` names the option when the value is refused. */
#ifndef CLI_PARSE_NUMBER_H
#define CLI_PARSE_NUMBER_H

#include "text.h"

uint64_t parse_whole_number(const char *word, const char *label, uint64_t least);

/* Such as 1000000, 64MB or 1.5GiB. A bare K, M, G or T is a power of 1024. */
uint64_t parse_byte_size(const char *word, const char *label);

/* Such as 90s, 30m, 12h, 1.5d or 0, in nanoseconds. */
uint64_t parse_age(const char *word, const char *label);

/* A list of positions or row ids, or "-" for one on standard input. Never NULL. */
uint64_t *parse_rows(const char *argument, const char *label, uint64_t *count);

#endif
