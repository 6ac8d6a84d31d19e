#include "catalog/names.h"

#include <stdio.h>

#include "base/utf8.h"
#include "storage/http/url.h"

enum { MOST_LEVELS = 64 };

static bool has_control_character(const char *text) {
    while ((uint8_t)*text >= ' ') text++;
    return *text != '\0';
}

pennon_status pn_id_check(pn_id id, pennon_error *error) {
    if (id.count > MOST_LEVELS)
        return pn_invalid(error, "a name has at most %d levels", MOST_LEVELS);
    for (size_t i = 0; i < id.count; i++) {
        const char *part = id.parts ? id.parts[i] : NULL;
        if (!part || !part[0]) return pn_invalid(error, "a table's or a namespace's name is empty");
        if (!pn_is_utf8(pn_bytes_of(part)) || has_control_character(part) ||
            strcmp(part, ".") == 0 || strcmp(part, "..") == 0)
            return pn_invalid(error,
                              "a table's or a namespace's name must be UTF-8 without control "
                              "characters, and neither '.' nor '..'");
    }
    return PENNON_OK;
}

pn_id_label pn_id_print(pn_id id) {
    pn_text text = {0};
    for (size_t i = 0; i < id.count; i++) {
        const char *quote = strpbrk(id.parts[i], ".`") ? "`" : "";
        pn_text_format(&text, "%s%s", i ? "." : "", quote);
        for (const char *at = id.parts[i]; *at; at++)
            pn_text_add_bytes(&text, *at == '`' ? "``" : at, *at == '`' ? 2 : 1);
        pn_text_add(&text, quote);
    }
    pn_id_label label;
    (void)snprintf(label.text, sizeof label.text, "%s", pn_text_view(&text));
    pn_text_release(&text);
    return label;
}

void pn_id_encode(pn_id id, const char *delimiter, pn_text *url) {
    for (size_t i = 0; i < id.count; i++) {
        if (i) pn_url_encode(url, delimiter, "");
        pn_url_encode(url, id.parts[i], "");
    }
}

pennon_status pn_set_add(json_t **set, const char *name, pennon_error *error) {
    if (!pn_is_utf8(pn_bytes_of(name))) return PENNON_OK;
    if (!*set) *set = json_object();
    return json_object_set_new(*set, name, json_null()) == 0 ? PENNON_OK : pn_out_of_memory(error);
}

pennon_status pn_set_sort(json_t *set, pn_arena *arena, pn_names *out, pennon_error *error) {
    *out = (pn_names){.names = PN_NEW(arena, const char *, json_object_size(set))};
    if (!out->names) return pn_out_of_memory(error);
    for (void *at = json_object_iter(set); at; at = json_object_iter_next(set, at)) {
        const char *name = pn_arena_strdup(arena, json_object_iter_key(at));
        if (!name) return pn_out_of_memory(error);
        out->names[out->count++] = name;
    }
    pn_names_sort(*out);
    return PENNON_OK;
}
