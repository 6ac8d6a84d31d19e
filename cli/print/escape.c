#include "print/escape.h"

#include <utf8proc.h>

typedef struct character {
    int32_t code; /* negative for a byte that is not UTF-8 */
    size_t size;
} character;

static character first_character(span bytes) {
    const uint8_t *data = (const uint8_t *)bytes.data;
    if (data[0] < 0x80) return (character){data[0], 1};
    int32_t code;
    utf8proc_ssize_t size = utf8proc_iterate(data, (utf8proc_ssize_t)smaller(bytes.size, 4), &code);
    return size > 0 ? (character){code, (size_t)size} : (character){-1, 1};
}

/* C0 and C1 controls, the line and paragraph separators, and the bidirectional overrides. */
static bool is_control(int32_t code) {
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static void put_escape(text *out, int32_t code) {
    switch (code) {
    case '\n': put_string(out, "\\n"); break;
    case '\r': put_string(out, "\\r"); break;
    case '\t': put_string(out, "\\t"); break;
    case '"': put_string(out, "\\\""); break;
    case '\\': put_string(out, "\\\\"); break;
    default: put_format(out, "\\u%04x", (unsigned)code);
    }
}

static void put_visible(text *out, span bytes, bool keep_layout) {
    while (bytes.size > 0) {
        character c = first_character(bytes);
        if (c.code < 0) {
            put_format(out, "\\x%02x", (uint8_t)bytes.data[0]);
        } else if (is_control(c.code) && !(keep_layout && (c.code == '\n' || c.code == '\t'))) {
            put_escape(out, c.code);
        } else {
            put_span(out, (span){bytes.data, c.size});
        }
        bytes = span_after(bytes, c.size);
    }
}

void put_harmless(text *out, span bytes) { put_visible(out, bytes, true); }
void put_one_line(text *out, span bytes) { put_visible(out, bytes, false); }

/* Every control beyond ASCII starts with one of the last two bytes. */
static bool may_need_escape(uint8_t byte) {
    return (byte < 0x20) | (byte == '"') | (byte == '\\') | (byte == 0x7f) | (byte == 0xc2) |
           (byte == 0xe2);
}

/* How many bytes can be copied unseen. The inner loop has no exit, so that it is vectorised. */
static size_t plain_prefix(span string) {
    enum { STEP = 16 };
    size_t size = 0;
    for (; string.size - size >= STEP; size += STEP) {
        uint8_t found = 0;
        for (size_t i = 0; i < STEP; i++) found |= may_need_escape((uint8_t)string.data[size + i]);
        if (found) break;
    }
    while (size < string.size && !may_need_escape((uint8_t)string.data[size])) size++;
    return size;
}

void put_json_string(text *out, span string) {
    put_char(out, '"');
    for (;;) {
        size_t plain = plain_prefix(string);
        put_span(out, (span){string.data, plain});
        string = span_after(string, plain);
        if (string.size == 0) break;
        character c = first_character(string);
        if (c.size == 1 || is_control(c.code)) {
            put_escape(out, c.code < 0 ? 0xfffd : c.code);
        } else {
            put_span(out, (span){string.data, c.size});
        }
        string = span_after(string, c.size);
    }
    put_char(out, '"');
}

/* The longest start of `string` that takes at most *width cells, which becomes what it takes. */
static span fitting_prefix(span string, size_t *width) {
    size_t size = 0, used = 0;
    while (size < string.size) {
        character c = first_character(span_after(string, size));
        size_t cells = c.size == 1 ? 1 : (size_t)utf8proc_charwidth(c.code);
        if (cells > *width - used) break;
        used += cells;
        size += c.size;
    }
    *width = used;
    return (span){string.data, size};
}

size_t display_width(span string) {
    size_t width = SIZE_MAX;
    fitting_prefix(string, &width);
    return width;
}

size_t put_fitted(text *out, span string, size_t width) {
    size_t used = width;
    if (fitting_prefix(string, &used).size == string.size) {
        put_span(out, string);
        return used;
    }
    used = larger(width, 1) - 1;
    put_span(out, fitting_prefix(string, &used));
    put_string(out, ELLIPSIS);
    return used + 1;
}
