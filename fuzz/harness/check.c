/* These checks use none of the library's own, which are what is being tested. */
#include "harness/check.h"

#include <stdio.h>
#include <stdlib.h>
#include <utf8proc.h>

static unsigned failures;

void broken(const char *file, int line, const char *what) {
    fprintf(stderr, "%s:%d: broken promise: %s\n", file, line, what);
    abort();
}

static bool is_utf8(const uint8_t *text, size_t size) {
    for (size_t at = 0; at < size;) {
        int32_t code;
        ssize_t step = text[at] < 0x80 ? 1 : utf8proc_iterate(text + at, size - at, &code);
        if (step < 1) return false;
        at += (size_t)step;
    }
    return true;
}

static bool is_text(const char *text) { return is_utf8((const uint8_t *)text, strlen(text)); }

bool succeeded(pennon_status status, const pennon_error *error) {
    if (status == PENNON_OK) return true;
    failures |= 1U << status;
    if (status == PENNON_OUT_OF_MEMORY) broken(__FILE__, __LINE__, error->message);
    REQUIRE(error->status == status);
    REQUIRE(error->message[0] && is_text(error->message));
    REQUIRE(status != PENNON_UNSUPPORTED || error->reason != PENNON_REASON_NONE);
    return false;
}

unsigned take_failures(void) {
    unsigned seen = failures;
    failures = 0;
    return seen;
}

void check_text(char *text) {
    REQUIRE(is_text(text));
    pennon_free(text);
}

/* ASan checks a memcpy() at once, which is much faster than a byte at a time. */
void touch(const void *buffer, uint64_t size) {
    static uint8_t sink[4096];
    REQUIRE(buffer || size == 0);
    for (uint64_t at = 0; at < size; at += sizeof sink) {
        memcpy(sink, (const uint8_t *)buffer + at, pn_min(size - at, sizeof sink));
        __asm__ volatile("" : : "r"(sink) : "memory");
    }
}

static bool is_valid(const struct ArrowArray *array, int64_t row) {
    const uint8_t *validity = array->buffers[0];
    return !validity || validity[row / 8] >> row % 8 & 1;
}

static int64_t count_nulls(const struct ArrowArray *array) {
    if (array->n_buffers == 0) return array->length;
    const uint8_t *validity = array->buffers[0];
    if (!validity) return 0;
    int64_t nulls = 0, row = 0;
    for (; array->length - row >= 8; row += 8) nulls += 8 - __builtin_popcount(validity[row / 8]);
    for (; row < array->length; row++) nulls += !is_valid(array, row);
    return nulls;
}

static int64_t offset_at(const struct ArrowArray *array, int64_t row, bool is_large) {
    const void *offsets = array->buffers[1];
    return is_large ? ((const int64_t *)offsets)[row] : ((const int32_t *)offsets)[row];
}

/* Returns the last. */
static int64_t check_offsets(const struct ArrowArray *array, bool is_large) {
    int64_t last = 0;
    for (int64_t row = 0; row <= array->length; row++) {
        REQUIRE(offset_at(array, row, is_large) >= last);
        last = offset_at(array, row, is_large);
    }
    return last;
}

static void check_bytes(const struct ArrowArray *array, bool is_large, bool is_string) {
    REQUIRE(array->n_buffers == 3);
    const uint8_t *values = array->buffers[2];
    touch(values, check_offsets(array, is_large));
    for (int64_t row = 0; is_string && row < array->length; row++) {
        int64_t start = offset_at(array, row, is_large), end = offset_at(array, row + 1, is_large);
        if (end > start && is_valid(array, row)) REQUIRE(is_utf8(values + start, end - start));
    }
}

static uint64_t bits_of(const char *format) {
    if (format[0] == 'b') return 1;
    if (format[0] == 'w') return 8 * strtoull(format + 2, NULL, 10);
    if (format[0] == 'd') return strchr(format, ',') == strrchr(format, ',') ? 128 : 256;
    if (strchr("cC", format[0])) return 8;
    if (strchr("sSe", format[0])) return 16;
    if (strchr("iIf", format[0])) return 32;
    if (!strcmp(format, "tdD") || !strcmp(format, "tts") || !strcmp(format, "ttm")) return 32;
    REQUIRE(strchr("lLgt", format[0]));
    return 64;
}

static void check_keys(const char *format, const struct ArrowArray *array) {
    size_t width = bits_of(format) / 8;
    for (int64_t row = 0; row < array->length; row++) {
        if (!is_valid(array, row)) continue;
        uint64_t key = pn_load((const uint8_t *)array->buffers[1] + row * width, width);
        REQUIRE(key < (uint64_t)array->dictionary->length);
        REQUIRE(strchr("CSIL", format[0]) || key >> (8 * width - 1) == 0);
    }
}

static void check_nested(const char *format, const struct ArrowArray *array) {
    bool has_offsets = strchr("lLm", format[1]);
    REQUIRE(array->n_buffers == 1 + has_offsets);
    REQUIRE(format[1] == 's' || array->n_children == 1);
    uint64_t needed = has_offsets ? check_offsets(array, format[1] == 'L') : array->length;
    if (format[1] == 'w') needed = pn_times(needed, strtoull(format + 3, NULL, 10));
    for (int64_t i = 0; i < array->n_children; i++)
        REQUIRE((uint64_t)array->children[i]->length >= needed);
    if (format[1] != 'm') return;
    const struct ArrowArray *entries = array->children[0];
    REQUIRE(entries->n_children == 2);
    REQUIRE(count_nulls(entries) == 0 && count_nulls(entries->children[0]) == 0);
}

void check_batch(const struct ArrowSchema *schema, const struct ArrowArray *batch) {
    const char *format = schema->format;
    REQUIRE(is_text(format) && (!schema->name || is_text(schema->name)));
    REQUIRE(batch->length >= 0 && batch->offset == 0);
    REQUIRE(batch->n_children == schema->n_children && !batch->dictionary == !schema->dictionary);
    REQUIRE(batch->null_count == -1 || batch->null_count == count_nulls(batch));
    if (format[0] == '+') {
        check_nested(format, batch);
    } else if (strchr("uUzZ", format[0])) {
        check_bytes(batch, strchr("UZ", format[0]), strchr("uU", format[0]));
    } else if (format[0] != 'n') {
        REQUIRE(batch->n_buffers == 2);
        touch(batch->buffers[1], pn_div_up(pn_times(batch->length, bits_of(format)), 8));
    }
    if (schema->dictionary) {
        check_batch(schema->dictionary, batch->dictionary);
        check_keys(format, batch);
    }
    for (int64_t i = 0; i < batch->n_children; i++)
        check_batch(schema->children[i], batch->children[i]);
}
