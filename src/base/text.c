#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/alloc.h"

/* Adds `size` bytes and a NUL, and returns where they start. */
static char *extend(pn_text *text, size_t size) {
    if (text->failed) return NULL;
    if (size >= text->capacity - text->size) {
        size_t capacity = pn_max(text->size + size + 1, pn_max(text->capacity * 2, 128));
        char *data = pn_realloc(text->data, capacity);
        text->failed = !data;
        if (!data) return NULL;
        text->data = data;
        text->capacity = capacity;
    }
    text->size += size;
    text->data[text->size] = '\0';
    return text->data + text->size - size;
}

void pn_text_add_bytes(pn_text *text, const void *bytes, size_t size) {
    char *room = extend(text, size);
    if (room) pn_copy(room, bytes, size);
}

void pn_text_add(pn_text *text, const char *more) { pn_text_add_bytes(text, more, strlen(more)); }

void pn_text_format(pn_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (size < 0) text->failed = true;
    char *room = extend(text, (size_t)size);
    if (!room) return;
    va_start(arguments, format);
    (void)vsnprintf(room, (size_t)size + 1, format, arguments);
    va_end(arguments);
}

const char *pn_text_view(const pn_text *text) { return text->data ? text->data : ""; }

pennon_status pn_text_finish(pn_text *text, char **out, pennon_error *error) {
    *out = NULL;
    if (!extend(text, 0)) {
        pn_text_release(text);
        return pn_out_of_memory(error);
    }
    *out = text->data;
    *text = (pn_text){0};
    return PENNON_OK;
}

void pn_text_release(pn_text *text) {
    pn_free(text->data);
    *text = (pn_text){0};
}

char *pn_text_keep(pn_text *text, pn_arena *arena) {
    char *copy = text->failed ? NULL : pn_arena_copy(arena, text->data, text->size);
    pn_text_release(text);
    return copy;
}

pennon_status pn_text_store(pn_text *text, pn_arena *arena, const char **out, pennon_error *error) {
    *out = pn_text_keep(text, arena);
    return *out ? PENNON_OK : pn_out_of_memory(error);
}
