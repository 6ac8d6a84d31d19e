#include "text/statistics.h"

int pn_compare_tokens(pn_bytes a, pn_bytes b) {
    const size_t common = pn_min(a.size, b.size);
    const int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

/* Of the first term that is not before the token. */
static size_t place_of(const pn_vocabulary *vocabulary, pn_bytes token) {
    size_t low = 0, high = vocabulary->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (pn_compare_tokens(vocabulary->terms[middle].token, token) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static bool is_at(const pn_vocabulary *vocabulary, size_t place, pn_bytes token) {
    return place < vocabulary->count && pn_bytes_equal(vocabulary->terms[place].token, token);
}

const pn_text_term *pn_vocabulary_find(const pn_vocabulary *vocabulary, pn_bytes token) {
    const size_t place = place_of(vocabulary, token);
    return is_at(vocabulary, place, token) ? &vocabulary->terms[place] : NULL;
}

pn_text_term *pn_vocabulary_add(pn_vocabulary *vocabulary, pn_arena *arena, pn_bytes token) {
    const size_t place = place_of(vocabulary, token), count = vocabulary->count;
    if (is_at(vocabulary, place, token)) return &vocabulary->terms[place];
    token.data = (const uint8_t *)pn_arena_copy(arena, token.data, token.size);
    if (!token.data) return NULL;
    if (count == vocabulary->capacity) {
        pn_text_term *terms = PN_NEW(arena, pn_text_term, 2 * count + 4);
        if (!terms) return NULL;
        pn_copy(terms, vocabulary->terms, count * sizeof *terms);
        *vocabulary = (pn_vocabulary){count, 2 * count + 4, terms};
    }
    pn_text_term *term = &vocabulary->terms[place];
    memmove(term + 1, term, (count - place) * sizeof *term);
    *term = (pn_text_term){token, .number = vocabulary->count++};
    return term;
}

static json_t *terms_json(const pn_vocabulary *vocabulary) {
    json_t *list = json_array();
    for (size_t i = 0; i < vocabulary->count; i++) {
        const pn_text_term *term = &vocabulary->terms[i];
        json_t *token = json_stringn((const char *)term->token.data, term->token.size);
        json_t *pair = pn_json_add(json_array(), token);
        list = pn_json_add(list, pn_json_add(pair, json_integer((json_int_t)term->documents)));
    }
    return list;
}

json_t *pn_text_statistics_json(const pn_text_statistics *statistics) {
    json_t *list = json_array();
    for (size_t i = 0; i < statistics->count; i++) {
        const pn_column_statistics *column = &statistics->columns[i];
        json_t *json = pn_json_put(json_object(), "column", json_string(column->column));
        json = pn_json_put(json, "documents", json_integer((json_int_t)column->documents));
        json = pn_json_put(json, "tokens", json_integer((json_int_t)column->tokens));
        list = pn_json_add(list, pn_json_put(json, "terms", terms_json(&column->vocabulary)));
    }
    return list;
}

static void read_column(pn_json_reader *in, const json_t *json, pn_column_statistics *out) {
    const char *unknown = pn_json_unknown_key(
        json, (const char *const[]){"column", "documents", "tokens", "terms", NULL});
    if (unknown) PN_JSON_STEP(in, pn_invalid(in->error, "'statistics' have no '%s'", unknown));
    out->column = pn_json_get_text(in, json, "column");
    out->documents = pn_json_get_count(in, json, "documents");
    out->tokens = pn_json_get_count(in, json, "tokens");
    const json_t *list = pn_json_get(in, json, "terms", JSON_ARRAY);
    const size_t count = json_array_size(list);
    pn_text_term *terms = pn_json_room(in, count, sizeof *terms);
    out->vocabulary = (pn_vocabulary){count, count, terms};
    for (size_t i = 0; in->status == PENNON_OK && i < count; i++) {
        const json_t *pair = json_array_get(list, i);
        const char *token = pn_json_as_text(in, json_array_get(pair, 0), "terms");
        const uint64_t documents = pn_json_as_count(in, json_array_get(pair, 1), "terms");
        if (in->status != PENNON_OK) return;
        terms[i] = (pn_text_term){pn_bytes_of(token), documents, i};
        if (documents > out->documents ||
            (i && pn_compare_tokens(terms[i - 1].token, terms[i].token) >= 0))
            in->status = pn_invalid(in->error, "'terms' must ascend, and be in no more documents "
                                               "than there are");
    }
}

void pn_text_statistics_read(pn_json_reader *in, const json_t *list, pn_text_statistics *out) {
    out->count = json_array_size(list);
    out->columns = pn_json_room(in, out->count, sizeof *out->columns);
    for (size_t i = 0; in->status == PENNON_OK && i < out->count; i++)
        read_column(in, json_array_get(list, i), &out->columns[i]);
}
