#include "storage/http/xml.h"

#include <stdlib.h>
#include <utf8proc.h>

#define SPACE " \t\r\n"

enum { MOST_DEPTH = 16, MOST_ELEMENTS = 1 << 20 };

typedef struct parser {
    const char *next;
    size_t elements;
    pn_arena *arena;
    pennon_error *error;
} parser;

static pennon_status malformed(const parser *p) {
    return pn_fail(p->error, PENNON_STORAGE, "the reply is not the XML that was expected");
}

static bool take(parser *p, const char *text) {
    size_t size = strlen(text);
    if (strncmp(p->next, text, size) != 0) return false;
    p->next += size;
    return true;
}

/* Passes white space, declarations and comments. */
static void skip_filler(parser *p) {
    for (;;) {
        p->next += strspn(p->next, SPACE);
        const char *closer = take(p, "<?") ? "?>" : take(p, "<!--") ? "-->" : NULL;
        if (!closer) return;
        const char *end = strstr(p->next, closer);
        p->next = end ? end + strlen(closer) : strchr(p->next, '\0');
    }
}

/* After an ampersand. 0 for a reference that is not valid. */
static int32_t take_reference(parser *p) {
    static const char *const names[] = {"lt;", "gt;", "amp;", "quot;", "apos;"};
    for (size_t i = 0; i < PN_COUNT(names); i++) {
        if (take(p, names[i])) return "<>&\"'"[i];
    }
    if (!take(p, "#")) return 0;
    bool is_hex = take(p, "x");
    size_t digits = strspn(p->next, is_hex ? "0123456789abcdefABCDEF" : "0123456789");
    if (digits == 0 || digits > 7 || p->next[digits] != ';') return 0;
    int32_t code = (int32_t)strtol(p->next, NULL, is_hex ? 16 : 10);
    p->next += digits + 1;
    return utf8proc_codepoint_valid(code) ? code : 0;
}

/* No reference is shorter than what it stands for. */
static pennon_status read_text(parser *p, const char **out) {
    uint8_t *to = pn_arena_alloc(p->arena, strcspn(p->next, "<") + 1, 1);
    if (!to) return pn_out_of_memory(p->error);
    *out = (const char *)to;
    while (*p->next && *p->next != '<') {
        if (take(p, "&")) {
            int32_t code = take_reference(p);
            if (code == 0) return malformed(p);
            to += utf8proc_encode_char(code, to);
        } else {
            *to++ = (uint8_t)*p->next++;
        }
    }
    return PENNON_OK;
}

/* Stops at the end of the tag. */
static void skip_attributes(parser *p) {
    for (;;) {
        p->next += strcspn(p->next, "\"'/<>");
        const char *end =
            *p->next == '"' || *p->next == '\'' ? strchr(p->next + 1, *p->next) : NULL;
        if (!end) return;
        p->next = end + 1;
    }
}

static pennon_status read_element(parser *p, int depth, pn_xml **out) {
    if (depth > MOST_DEPTH || ++p->elements > MOST_ELEMENTS || !take(p, "<")) return malformed(p);
    size_t name_size = strcspn(p->next, SPACE "/<>!");
    if (name_size == 0) return malformed(p);
    pn_xml *element = *out = PN_NEW(p->arena, pn_xml, 1);
    const char *name = pn_arena_copy(p->arena, p->next, name_size);
    if (!element || !name) return pn_out_of_memory(p->error);
    *element = (pn_xml){.name = name, .text = ""};
    skip_attributes(p);
    if (take(p, "/>")) return PENNON_OK;
    if (!take(p, ">")) return malformed(p);

    PN_TRY(read_text(p, &element->text));
    skip_filler(p);
    for (pn_xml **link = &element->first_child; !take(p, "</"); link = &(*link)->next) {
        element->text = "";
        PN_TRY(read_element(p, depth + 1, link));
        skip_filler(p);
    }
    if (!take(p, name)) return malformed(p);
    p->next += strspn(p->next, SPACE);
    return take(p, ">") ? PENNON_OK : malformed(p);
}

pennon_status pn_xml_parse(const char *text, pn_arena *arena, const pn_xml **root,
                           pennon_error *error) {
    parser p = {.next = text, .arena = arena, .error = error};
    pn_xml *element = NULL;
    *root = NULL;
    take(&p, "\xef\xbb\xbf");
    skip_filler(&p);
    PN_TRY(read_element(&p, 0, &element));
    skip_filler(&p);
    if (*p.next) return malformed(&p);
    *root = element;
    return PENNON_OK;
}

const pn_xml *pn_xml_child(const pn_xml *parent, const char *name) {
    const pn_xml *child = parent ? parent->first_child : NULL;
    while (child && strcmp(child->name, name) != 0) child = child->next;
    return child;
}

const char *pn_xml_text(const pn_xml *parent, const char *name) {
    const pn_xml *child = pn_xml_child(parent, name);
    return child ? child->text : NULL;
}

void pn_xml_add(pn_text *out, const char *name, const char *text) {
    pn_text_format(out, "<%s>", name);
    for (; *text; text++) {
        if ((uint8_t)*text < ' ' || strchr("<>&", *text)) {
            pn_text_format(out, "&#%d;", *text);
        } else {
            pn_text_add_bytes(out, text, 1);
        }
    }
    pn_text_format(out, "</%s>", name);
}
