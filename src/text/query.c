#include "text/query.h"

#include <float.h>

#include "base/utf8.h"

enum { DEFAULT_EXPANSIONS = 50, MOST_DEPTH = 32 };

static const char *const KINDS[] = {[PN_TEXT_MATCH] = "match",
                                    [PN_TEXT_PHRASE] = "phrase",
                                    [PN_TEXT_BOOLEAN] = "boolean",
                                    [PN_TEXT_BOOST] = "boost",
                                    [PN_TEXT_MULTI_MATCH] = "multi_match"};

#define REQUIRE(in, condition, ...) \
    PN_JSON_STEP(in, (condition) ? PENNON_OK : pn_invalid((in)->error, __VA_ARGS__))
#define KNOW_ONLY(in, json, ...) \
    know_only(in, json, (const char *const[]){"kind", __VA_ARGS__, NULL})

pennon_status pn_text_query_of_words(pn_arena *arena, const char *words, pn_text_query *out,
                                     pennon_error *error) {
    const size_t size = strlen(words);
    if (!pn_is_utf8(pn_bytes_of(words))) return pn_invalid(error, "the text query is not UTF-8");
    const bool is_quoted = size >= 2 && words[0] == '"' && words[size - 1] == '"';
    *out = (pn_text_query){.kind = is_quoted ? PN_TEXT_PHRASE : PN_TEXT_MATCH,
                           .boost = 1,
                           .text = pn_arena_copy(arena, words + is_quoted, size - is_quoted * 2UL),
                           .max_expansions = DEFAULT_EXPANSIONS};
    return out->text ? PENNON_OK : pn_out_of_memory(error);
}

/* Reading */

static void read_query(pn_json_reader *in, const json_t *json, size_t depth, pn_text_query *out);

static void know_only(pn_json_reader *in, const json_t *json, const char *const *known) {
    const char *key = pn_json_unknown_key(json, known);
    REQUIRE(in, !key, "this kind of text query has no '%s'", key);
}

static uint32_t read_count(pn_json_reader *in, const json_t *json, const char *key,
                           uint32_t otherwise) {
    return (uint32_t)pn_min(pn_json_count_or(in, json, key, otherwise), INT32_MAX);
}

static float read_factor(pn_json_reader *in, const json_t *json, const char *key, float otherwise) {
    const json_t *member = pn_json_member(json, key);
    if (!member) return otherwise;
    const double number = json_number_value(member);
    const bool fits = json_is_number(member) && number >= 0 && number <= FLT_MAX;
    REQUIRE(in, fits, "'%s' must be a finite number, 0 or more", key);
    return fits ? (float)number : otherwise;
}

static void read_match(pn_json_reader *in, const json_t *json, pn_text_query *out) {
    KNOW_ONLY(in, json, "text", "column", "operator", "fuzziness", "prefix_length",
              "max_expansions", "boost");
    const char *joiner = pn_json_text_or(in, json, "operator", "or");
    out->needs_all = joiner && strcmp(joiner, "and") == 0;
    REQUIRE(in, out->needs_all || (joiner && strcmp(joiner, "or") == 0),
            "'operator' must be \"or\" or \"and\"");
    const char *word = json_string_value(pn_json_member(json, "fuzziness"));
    out->fuzziness = word ? PN_AUTO_FUZZINESS : read_count(in, json, "fuzziness", 0);
    REQUIRE(in, word ? strcmp(word, "auto") == 0 : out->fuzziness <= PN_MOST_FUZZINESS,
            "'fuzziness' must be \"auto\" or from 0 to %d", PN_MOST_FUZZINESS);
    out->prefix_length = read_count(in, json, "prefix_length", 0);
    out->max_expansions = read_count(in, json, "max_expansions", DEFAULT_EXPANSIONS);
    out->boost = read_factor(in, json, "boost", 1);
}

/* Reads the lists under the keys, one after the other, and leaves their lengths in `counts`. */
static void read_lists(pn_json_reader *in, const json_t *json, const char *const *keys,
                       size_t key_count, size_t *counts, size_t depth, pn_text_query *out) {
    for (size_t k = 0; k < key_count; k++) {
        const json_t *list = pn_json_member(json, keys[k]);
        REQUIRE(in, !list || json_is_array(list), "'%s' must be a list of queries", keys[k]);
        out->clause_count += counts[k] = json_array_size(list);
    }
    pn_text_query *next = pn_json_room(in, out->clause_count, sizeof *next);
    out->clauses = next;
    for (size_t k = 0; next && k < key_count; k++) {
        for (size_t i = 0; i < counts[k]; i++)
            read_query(in, json_array_get(pn_json_member(json, keys[k]), i), depth + 1, next++);
    }
}

static void read_boolean(pn_json_reader *in, const json_t *json, size_t depth, pn_text_query *out) {
    size_t counts[3];
    KNOW_ONLY(in, json, "must", "should", "must_not");
    read_lists(in, json, (const char *const[]){"must", "should", "must_not"}, 3, counts, depth,
               out);
    out->must_count = counts[0];
    out->should_count = counts[1];
    REQUIRE(in, counts[0] || counts[1], "a boolean query needs a clause in 'must' or 'should'");
}

static void read_boost(pn_json_reader *in, const json_t *json, size_t depth, pn_text_query *out) {
    KNOW_ONLY(in, json, "positive", "negative", "negative_boost");
    out->boost = read_factor(in, json, "negative_boost", 0.5F);
    out->clause_count = 2;
    pn_text_query *clauses = pn_json_room(in, 2, sizeof *clauses);
    out->clauses = clauses;
    if (!clauses) return;
    read_query(in, pn_json_get(in, json, "positive", JSON_OBJECT), depth + 1, &clauses[0]);
    read_query(in, pn_json_get(in, json, "negative", JSON_OBJECT), depth + 1, &clauses[1]);
}

static void read_query(pn_json_reader *in, const json_t *json, size_t depth, pn_text_query *out) {
    REQUIRE(in, json_is_object(json), "a text query must be an object");
    const char *name = pn_json_get_text(in, json, "kind");
    if (in->status != PENNON_OK) return;
    size_t kind = 0, count;
    while (kind < PN_COUNT(KINDS) && strcmp(name, KINDS[kind]) != 0) kind++;
    REQUIRE(in, kind < PN_COUNT(KINDS), "there is no text query of the kind '%s'", name);
    /* A leaf without a column becomes a multi-match in the plan, which is then one deeper. */
    REQUIRE(in,
            kind <= PN_TEXT_PHRASE || depth < MOST_DEPTH + (size_t)(kind == PN_TEXT_MULTI_MATCH),
            "the text query is nested more than %d deep", MOST_DEPTH);
    if (in->status != PENNON_OK) return;
    *out = (pn_text_query){.kind = (pn_text_query_kind)kind, .boost = 1};
    if (pn_text_query_is_leaf(out)) {
        out->text = pn_json_get_text(in, json, "text");
        out->column = pn_json_text_or(in, json, "column", NULL);
    }
    switch (out->kind) {
    case PN_TEXT_MATCH: read_match(in, json, out); break;
    case PN_TEXT_PHRASE:
        KNOW_ONLY(in, json, "text", "column", "slop");
        out->slop = read_count(in, json, "slop", 0);
        break;
    case PN_TEXT_BOOLEAN: read_boolean(in, json, depth, out); break;
    case PN_TEXT_BOOST: read_boost(in, json, depth, out); break;
    case PN_TEXT_MULTI_MATCH:
        KNOW_ONLY(in, json, "queries");
        read_lists(in, json, (const char *const[]){"queries"}, 1, &count, depth, out);
        REQUIRE(in, count, "a multi-match needs at least one column to search");
    }
}

void pn_text_query_read(pn_json_reader *in, const json_t *json, pn_text_query *out) {
    read_query(in, json, 0, out);
}

/* Writing */

static json_t *list_json(const pn_text_query *query, size_t first, size_t end) {
    json_t *list = json_array();
    for (size_t i = first; i < end; i++)
        list = pn_json_add(list, pn_text_query_json(&query->clauses[i]));
    return list;
}

static json_t *put_match(json_t *json, const pn_text_query *query) {
    json = pn_json_put(json, "operator", json_string(query->needs_all ? "and" : "or"));
    json = pn_json_put(json, "fuzziness",
                       query->fuzziness == PN_AUTO_FUZZINESS ? json_string("auto")
                                                             : json_integer(query->fuzziness));
    json = pn_json_put(json, "prefix_length", json_integer(query->prefix_length));
    json = pn_json_put(json, "max_expansions", json_integer(query->max_expansions));
    return pn_json_put(json, "boost", json_real(query->boost));
}

json_t *pn_text_query_json(const pn_text_query *query) {
    json_t *json = pn_json_put(json_object(), "kind", json_string(KINDS[query->kind]));
    if (pn_text_query_is_leaf(query)) {
        json = pn_json_put(json, "text", json_string(query->text));
        json = pn_json_put(json, "column", pn_json_text(query->column));
    }
    const size_t wanted = query->must_count + query->should_count;
    switch (query->kind) {
    case PN_TEXT_MATCH: return put_match(json, query);
    case PN_TEXT_PHRASE: return pn_json_put(json, "slop", json_integer(query->slop));
    case PN_TEXT_BOOLEAN:
        json = pn_json_put(json, "must", list_json(query, 0, query->must_count));
        json = pn_json_put(json, "should", list_json(query, query->must_count, wanted));
        return pn_json_put(json, "must_not", list_json(query, wanted, query->clause_count));
    case PN_TEXT_BOOST:
        json = pn_json_put(json, "positive", pn_text_query_json(&query->clauses[0]));
        json = pn_json_put(json, "negative", pn_text_query_json(&query->clauses[1]));
        return pn_json_put(json, "negative_boost", json_real(query->boost));
    default: return pn_json_put(json, "queries", list_json(query, 0, query->clause_count));
    }
}

/* Printing */

static void print_leaf(const pn_text_query *query, pn_text *out) {
    pn_text_format(out, "'%s' in %s", query->text, query->column ? query->column : "any column");
    if (query->needs_all) pn_text_add(out, ", all words");
    if (query->fuzziness == PN_AUTO_FUZZINESS) {
        pn_text_add(out, ", fuzzy");
    } else if (query->fuzziness) {
        pn_text_format(out, ", fuzziness %" PRIu32, query->fuzziness);
    }
    if (query->slop) pn_text_format(out, ", slop %" PRIu32, query->slop);
    if (query->boost != 1) pn_text_format(out, ", boost %g", query->boost);
}

static const char *role_of(const pn_text_query *query, size_t clause) {
    if (query->kind == PN_TEXT_BOOST) return clause ? "negative " : "";
    if (query->kind != PN_TEXT_BOOLEAN) return "";
    if (clause < query->must_count) return "must ";
    return clause < query->must_count + query->should_count ? "should " : "must not ";
}

void pn_text_query_print(const pn_text_query *query, pn_text *out) {
    pn_text_format(out, "%s(", KINDS[query->kind]);
    if (pn_text_query_is_leaf(query)) print_leaf(query, out);
    for (size_t i = 0; i < query->clause_count; i++) {
        pn_text_format(out, "%s%s", i ? ", " : "", role_of(query, i));
        pn_text_query_print(&query->clauses[i], out);
    }
    pn_text_add(out, ")");
}
