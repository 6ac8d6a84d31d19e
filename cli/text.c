#include "text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void text_grow(text *out, size_t more) {
    size_t half = larger(out->size + more, 128);
    out->data = reallocate(out->data, half, 2);
    out->capacity = half * 2;
}

void text_release(text *out) {
    free(out->data);
    *out = (text){0};
}

void put_format(text *out, const char *format, ...) {
    va_list measured, printed;
    va_start(measured, format);
    va_copy(printed, measured);
    int size = vsnprintf(NULL, 0, format, measured);
    if (size > 0) {
        (void)vsnprintf(text_room(out, (size_t)size + 1), (size_t)size + 1, format, printed);
        out->size += (size_t)size;
    }
    va_end(printed);
    va_end(measured);
}

void put_joint(text *out, size_t i, size_t count, const char *last_joint) {
    if (i > 0) put_string(out, i + 1 == count ? last_joint : ", ");
}
