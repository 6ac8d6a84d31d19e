/* A growing buffer of bytes, and a view of bytes. */
#ifndef CLI_TEXT_H
#define CLI_TEXT_H

#include <string.h>

#include "fail.h"

typedef struct span {
    const char *data;
    size_t size;
} span;

static inline span span_of(const char *string) { return (span){string, strlen(string)}; }

static inline bool span_starts_with(span bytes, const char *prefix) {
    size_t size = strlen(prefix);
    return bytes.size >= size && memcmp(bytes.data, prefix, size) == 0;
}

static inline bool span_is(span bytes, const char *string) {
    return bytes.size == strlen(string) && span_starts_with(bytes, string);
}

static inline span span_after(span bytes, size_t count) {
    return (span){bytes.data + count, bytes.size - count};
}

static inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
static inline bool is_one_of(char c, const char *set) { return c && strchr(set, c); }
static inline size_t smaller(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t larger(size_t a, size_t b) { return a > b ? a : b; }

/* Starts as {0}. */
typedef struct text {
    char *data;
    size_t size;
    size_t capacity;
} text;

void text_grow(text *out, size_t more);
void text_release(text *out);

/* Where `more` bytes may be written. The caller adds what it wrote to out->size. */
static inline char *text_room(text *out, size_t more) {
    if (more >= out->capacity - out->size) text_grow(out, more);
    return out->data + out->size;
}

static inline span text_span(const text *in) {
    return in->data ? (span){in->data, in->size} : span_of("");
}

/* The bytes so far, followed by a NUL. */
static inline char *text_string(text *in) {
    *text_room(in, 1) = '\0';
    return in->data;
}

static inline void put_char(text *out, char c) {
    *text_room(out, 1) = c;
    out->size++;
}

static inline void put_span(text *out, span bytes) {
    memcpy(text_room(out, bytes.size), bytes.data, bytes.size);
    out->size += bytes.size;
}

static inline void put_string(text *out, const char *string) { put_span(out, span_of(string)); }

static inline void put_repeated(text *out, char c, size_t count) {
    memset(text_room(out, count), c, count);
    out->size += count;
}

PRINTF(2, 3) void put_format(text *out, const char *format, ...);

/* What goes before item `i` of `count` in "a, b or c". */
void put_joint(text *out, size_t i, size_t count, const char *last_joint);

#endif
