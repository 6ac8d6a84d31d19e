#include "text/settings.h"

#include <stdio.h>

#include "base/wire/json.h"
#include "base/wire/protobuf.h"
#include "text/snowball.h"

enum { LONGEST_NGRAM = 64 };

static const char *const TOKENIZERS[] = {[PN_SIMPLE] = "simple",
                                         [PN_WHITESPACE] = "whitespace",
                                         [PN_RAW] = "raw",
                                         [PN_NGRAMS] = "ngram"};

const char *const pn_analyzer_setting_names[] = {"with_position",
                                                 "base_tokenizer",
                                                 "language",
                                                 "max_token_length",
                                                 "lower_case",
                                                 "stem",
                                                 "remove_stop_words",
                                                 "custom_stop_words",
                                                 "ascii_folding",
                                                 "min_ngram_length",
                                                 "max_ngram_length",
                                                 "prefix_only",
                                                 NULL};

#define lacking(error, ...) pn_unsupported(error, PENNON_REASON_ENCODING, __VA_ARGS__)

pn_analyzer_settings pn_analyzer_defaults(void) {
    return (pn_analyzer_settings){.language = "English",
                                  .max_token_length = 40,
                                  .lower_case = true,
                                  .stem = true,
                                  .remove_stop_words = true,
                                  .ascii_folding = true,
                                  .with_position = true,
                                  .min_ngram_length = 3,
                                  .max_ngram_length = 3};
}

static pennon_status read_names(pn_json_reader *in, const json_t *json, pn_analyzer_settings *out) {
    const char *kind = pn_json_text_or(in, json, "lance_tokenizer", "text");
    const char *tokenizer = pn_json_text_or(in, json, "base_tokenizer", TOKENIZERS[PN_SIMPLE]);
    const char *language = pn_json_text_or(in, json, "language", out->language);
    PN_TRY(in->status);
    if (strcmp(kind, "text") != 0)
        return lacking(in->error, "Pennon lacks the analyzer of '%s' documents", kind);
    size_t found = 0;
    while (found < PN_COUNT(TOKENIZERS) && strcmp(TOKENIZERS[found], tokenizer) != 0) found++;
    if (found == PN_COUNT(TOKENIZERS))
        return lacking(in->error,
                       "Pennon lacks the tokenizer '%s'; it has simple, whitespace, raw and ngram",
                       tokenizer);
    out->tokenizer = (pn_tokenizer)found;
    out->language = pn_language_find(language);
    return out->language ? PENNON_OK
                         : lacking(in->error, "Pennon knows no language '%s'", language);
}

static pennon_status read_lengths(pn_json_reader *in, const json_t *json,
                                  pn_analyzer_settings *out) {
    const uint64_t least = pn_json_count_or(in, json, "min_ngram_length", out->min_ngram_length);
    const uint64_t most = pn_json_count_or(in, json, "max_ngram_length", out->max_ngram_length);
    if (json_object_get(json, "max_token_length"))
        out->max_token_length = pn_json_count_or(in, json, "max_token_length", UINT64_MAX);
    PN_TRY(in->status);
    if (out->tokenizer == PN_NGRAMS && (least == 0 || least > most))
        return pn_invalid(in->error, "min_ngram_length must be from 1 to max_ngram_length");
    if (pn_max(least, most) > (out->tokenizer == PN_NGRAMS ? LONGEST_NGRAM : UINT32_MAX))
        return lacking(in->error, "Pennon's n-grams have at most %d characters", LONGEST_NGRAM);
    out->min_ngram_length = (uint32_t)least;
    out->max_ngram_length = (uint32_t)most;
    return PENNON_OK;
}

static void read_stop_words(pn_json_reader *in, const json_t *json, pn_analyzer_settings *out) {
    if (!pn_json_member(json, "custom_stop_words")) return;
    const json_t *list = pn_json_get(in, json, "custom_stop_words", JSON_ARRAY);
    out->stop_word_count = json_array_size(list);
    const char **words = (const char **)pn_json_room(in, out->stop_word_count + 1, sizeof *words);
    for (size_t i = 0; words && i < out->stop_word_count; i++)
        words[i] = pn_json_as_text(in, json_array_get(list, i), "a stop word");
    out->stop_words = words;
}

/* Unlike Lance's, a new index has positions by default, and needs no stop words that we lack. */
static pennon_status parse(pn_arena *arena, const json_t *json, bool is_new,
                           pn_analyzer_settings *out, pennon_error *error) {
    pn_json_reader in = {arena, error, PENNON_OK};
    *out = pn_analyzer_defaults();
    PN_TRY(read_names(&in, json, out));
    PN_TRY(read_lengths(&in, json, out));
    read_stop_words(&in, json, out);
    const bool has_words = out->tokenizer != PN_NGRAMS;
    const bool has_list = !is_new || out->stop_words || strcmp(out->language, "English") == 0;
    out->with_position = pn_json_flag_or(&in, json, "with_position", is_new && has_words);
    out->lower_case = pn_json_flag_or(&in, json, "lower_case", true);
    out->stem = pn_json_flag_or(&in, json, "stem", has_words);
    out->remove_stop_words = pn_json_flag_or(&in, json, "remove_stop_words", has_words && has_list);
    out->ascii_folding = pn_json_flag_or(&in, json, "ascii_folding", true);
    out->prefix_only = pn_json_flag_or(&in, json, "prefix_only", false);
    return in.status;
}

static pennon_status put_given(json_t *json, pennon_option given, pennon_error *error) {
    const bool is_name =
        strcmp(given.key, "base_tokenizer") == 0 || strcmp(given.key, "language") == 0;
    json_error_t fault;
    json_t *value = is_name ? NULL : json_loads(given.value, JSON_DECODE_ANY, &fault);
    if (!is_name && !value && json_error_code(&fault) == json_error_out_of_memory)
        return pn_out_of_memory(error);
    if (!value) value = json_string_nocheck(given.value); /* to be refused by its name */
    return json_object_set_new(json, given.key, value) ? pn_out_of_memory(error) : PENNON_OK;
}

pennon_status pn_analyzer_settings_choose(pn_arena *arena, const pennon_option *given, size_t count,
                                          pn_analyzer_settings *out, pennon_error *error) {
    json_t *json = json_object();
    pennon_status status = json ? PENNON_OK : pn_out_of_memory(error);
    for (size_t i = 0; i < count && status == PENNON_OK; i++)
        status = put_given(json, given[i], error);
    if (status == PENNON_OK) status = parse(arena, json, true, out, error);
    json_decref(json);
    PN_TRY(status);
    const uint64_t length = out->max_token_length;
    if (length == UINT64_MAX || (length > 1 && length <= UINT32_MAX)) return PENNON_OK;
    return pn_invalid(error, "max_token_length must be null, or from 2 to %" PRIu32, UINT32_MAX);
}

/* A filter that a later release adds must not pass unnoticed. */
static pennon_status refuse_unknown(json_t *json, pennon_error *error) {
    const char *key;
    json_t *value;
    json_object_foreach(json, key, value) {
        if (json_is_true(value) && !pn_json_is_known(key, pn_analyzer_setting_names))
            return lacking(error, "Pennon lacks the analyzer's option '%s'", key);
    }
    return PENNON_OK;
}

/* An index does not record it, but release 9 began to state the format in the file, and release 11
 * in the entry. Nothing tells 11 from 14. */
static pn_generation generation_of(const pn_field *schema, const pn_proto_field *details) {
    if (details[PN_INVERTED_POSTING_FORMAT].number) return PN_LANCE_14;
    return pn_field_metadata(schema, "format_version").data ? PN_LANCE_9 : PN_LANCE_0;
}

pennon_status pn_analyzer_settings_read(pn_arena *arena, const pn_field *schema, pn_bytes details,
                                        pn_analyzer_settings *out, pennon_error *error) {
    pn_proto_field fields[PN_INVERTED_POSTING_FORMAT + 1];
    if (!pn_proto_fields(details, fields, PN_COUNT(fields)))
        return pn_corrupt(error, "the details of a text index are malformed");
    if (fields[PN_INVERTED_GRANULARITY].value)
        return lacking(error, "Pennon lacks the document_granularity 'list_element'");
    pn_bytes text = pn_field_metadata(schema, "params");
    if (!text.data) text = pn_field_metadata(schema, "tokenizer");
    json_t *json = NULL;
    if (text.size) PN_TRY(pn_json_try(text, &json, error));
    pennon_status status = json_is_object(json) ? parse(arena, json, false, out, error)
                                                : pn_corrupt(error, "they are no JSON object");
    if (status == PENNON_OK) status = refuse_unknown(json, error);
    json_decref(json);
    out->generation = generation_of(schema, fields);
    if (status != PENNON_INVALID_ARGUMENT && status != PENNON_CORRUPT) return status;
    if (error) error->status = PENNON_CORRUPT;
    pn_error_prefix(error, "the settings of a text index");
    return PENNON_CORRUPT;
}

pennon_status pn_analyzer_settings_print(const pn_analyzer_settings *settings, char **out,
                                         pennon_error *error) {
    json_t *words = settings->stop_words ? json_array() : json_null();
    for (size_t i = 0; settings->stop_words && i < settings->stop_word_count; i++)
        words = pn_json_add(words, pn_json_text(settings->stop_words[i]));
    const uint64_t length = settings->max_token_length;
    json_t *json = pn_json_put(json_object(), "lance_tokenizer", pn_json_text("text"));
    json = pn_json_put(json, "base_tokenizer", pn_json_text(TOKENIZERS[settings->tokenizer]));
    json = pn_json_put(json, "language", pn_json_text(settings->language));
    json = pn_json_put(json, "with_position", json_boolean(settings->with_position));
    json = pn_json_put(json, "max_token_length",
                       length == UINT64_MAX ? json_null() : json_integer((json_int_t)length));
    json = pn_json_put(json, "lower_case", json_boolean(settings->lower_case));
    json = pn_json_put(json, "stem", json_boolean(settings->stem));
    json = pn_json_put(json, "remove_stop_words", json_boolean(settings->remove_stop_words));
    json = pn_json_put(json, "custom_stop_words", words);
    json = pn_json_put(json, "ascii_folding", json_boolean(settings->ascii_folding));
    json = pn_json_put(json, "min_ngram_length", json_integer(settings->min_ngram_length));
    json = pn_json_put(json, "max_ngram_length", json_integer(settings->max_ngram_length));
    json = pn_json_put(json, "prefix_only", json_boolean(settings->prefix_only));
    return pn_json_finish(json, out, error);
}

void pn_analyzer_settings_put(const pn_analyzer_settings *settings, pn_proto_writer *details) {
    char language[32];
    (void)snprintf(language, sizeof language, "\"%s\"", settings->language);
    pn_proto_put_text(details, PN_INVERTED_TOKENIZER, TOKENIZERS[settings->tokenizer]);
    pn_proto_put_text(details, PN_INVERTED_LANGUAGE, language);
    pn_proto_put_nonzero(details, PN_INVERTED_WITH_POSITION, settings->with_position);
    if (settings->max_token_length != UINT64_MAX)
        pn_proto_put_uint(details, PN_INVERTED_MAX_TOKEN_LENGTH, settings->max_token_length);
    pn_proto_put_nonzero(details, PN_INVERTED_LOWER_CASE, settings->lower_case);
    pn_proto_put_nonzero(details, PN_INVERTED_STEM, settings->stem);
    pn_proto_put_nonzero(details, PN_INVERTED_REMOVE_STOP_WORDS, settings->remove_stop_words);
    pn_proto_put_nonzero(details, PN_INVERTED_ASCII_FOLDING, settings->ascii_folding);
    pn_proto_put_nonzero(details, PN_INVERTED_MIN_NGRAM_LENGTH, settings->min_ngram_length);
    pn_proto_put_nonzero(details, PN_INVERTED_MAX_NGRAM_LENGTH, settings->max_ngram_length);
    pn_proto_put_nonzero(details, PN_INVERTED_PREFIX_ONLY, settings->prefix_only);
}

static bool have_same_stop_words(const pn_analyzer_settings *a, const pn_analyzer_settings *b) {
    if (!a->stop_words || !b->stop_words) return a->stop_words == b->stop_words;
    bool are_same = a->stop_word_count == b->stop_word_count;
    for (size_t i = 0; are_same && i < a->stop_word_count; i++)
        are_same = strcmp(a->stop_words[i], b->stop_words[i]) == 0;
    return are_same;
}

bool pn_analyzer_settings_equal(const pn_analyzer_settings *a, const pn_analyzer_settings *b) {
    return a->tokenizer == b->tokenizer && a->generation == b->generation &&
           strcmp(a->language, b->language) == 0 && a->max_token_length == b->max_token_length &&
           a->lower_case == b->lower_case && a->stem == b->stem &&
           a->remove_stop_words == b->remove_stop_words && a->ascii_folding == b->ascii_folding &&
           a->prefix_only == b->prefix_only && a->min_ngram_length == b->min_ngram_length &&
           a->max_ngram_length == b->max_ngram_length && have_same_stop_words(a, b);
}
