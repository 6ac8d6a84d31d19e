#include "text/analyzer.h"

#include "base/utf8.h"
#include "text/english.h"
#include "text/letters.h"
#include "text/snowball.h"
#include "text/word_map.h"

#define DROPPED UINT32_MAX

struct pn_analyzer {
    pn_analyzer_settings settings; /* without their texts */
    pn_snowball *stemmer;          /* NULL for English */
    bool has_own_stop_words;
    pn_word_map stop_words;
    pn_word_map words; /* as the texts have them, to their terms or DROPPED */
    pn_word_map terms;
    pn_buffer places; /* a u32 for each term, in that map */
    pn_buffer word, folded, joined, tokens;
};

bool pn_analyzer_lacks_stop_words(const pn_analyzer_settings *settings) {
    return settings->remove_stop_words && !settings->stop_words &&
           strcmp(settings->language, "English") != 0;
}

static pennon_status prepare(pn_analyzer *self, const pn_analyzer_settings *settings,
                             pennon_error *error) {
    self->settings = *settings;
    self->settings.language = NULL;
    self->settings.stop_words = NULL;
    self->has_own_stop_words = settings->stop_words != NULL;
    for (size_t i = 0; settings->stop_words && i < settings->stop_word_count; i++) {
        const pn_bytes word = pn_bytes_of(settings->stop_words[i]);
        if (!pn_word_map_find(&self->stop_words, word, word.size))
            PN_TRY(pn_word_map_add(&self->stop_words, word, 0, NULL, error));
    }
    if (strcmp(settings->language, "English") == 0) return PENNON_OK;
    if (pn_analyzer_lacks_stop_words(settings))
        return pn_unsupported(error, PENNON_REASON_ENCODING,
                              "Pennon lacks Lance's stop words of %s; build the index with "
                              "custom_stop_words, or with remove_stop_words=false",
                              settings->language);
    if (!settings->stem) return PENNON_OK;
    return pn_snowball_open(settings->language, settings->generation, &self->stemmer, error);
}

pennon_status pn_analyzer_create(const pn_analyzer_settings *settings, pn_analyzer **out,
                                 pennon_error *error) {
    *out = pn_calloc(1, sizeof **out);
    if (!*out) return pn_out_of_memory(error);
    const pennon_status status = prepare(*out, settings, error);
    if (status == PENNON_OK) return PENNON_OK;
    pn_analyzer_close(*out);
    *out = NULL;
    return status;
}

void pn_analyzer_close(pn_analyzer *self) {
    if (!self) return;
    pn_analyzer_forget(self);
    pn_snowball_close(self->stemmer);
    pn_word_map_release(&self->stop_words);
    pn_buffer_release(&self->word);
    pn_buffer_release(&self->folded);
    pn_buffer_release(&self->joined);
    pn_buffer_release(&self->tokens);
    pn_free(self);
}

void pn_analyzer_forget(pn_analyzer *self) {
    pn_word_map_release(&self->words);
    pn_word_map_release(&self->terms);
    pn_buffer_release(&self->places);
}

size_t pn_analyzer_bytes(const pn_analyzer *self) {
    return pn_word_map_bytes(&self->words) + pn_word_map_bytes(&self->terms) + self->places.size;
}

size_t pn_analyzer_term_count(const pn_analyzer *self) { return self->terms.count; }

pn_bytes pn_analyzer_term(const pn_analyzer *self, uint32_t term) {
    return pn_word_map_text(&self->terms, ((const uint32_t *)self->places.data)[term]);
}

static pennon_status number_term(pn_analyzer *self, pn_bytes text, uint32_t *term,
                                 pennon_error *error) {
    const pn_word_slot *known = pn_word_map_find(&self->terms, text, text.size);
    *term = known ? known->number : (uint32_t)self->terms.count;
    if (known) return PENNON_OK;
    uint32_t place;
    PN_TRY(pn_buffer_reserve(&self->places, sizeof place, error));
    PN_TRY(pn_word_map_add(&self->terms, text, *term, &place, error));
    return pn_buffer_append(&self->places, &place, sizeof place, error);
}

static bool is_stop_word(const pn_analyzer *self, pn_bytes word) {
    if (!self->settings.remove_stop_words) return false;
    if (self->has_own_stop_words) return pn_word_map_find(&self->stop_words, word, word.size);
    return pn_is_english_stop_word(self->settings.generation, word);
}

static pennon_status filter_word(pn_analyzer *self, pn_bytes word, uint32_t *term,
                                 pennon_error *error) {
    const pn_analyzer_settings *settings = &self->settings;
    pn_buffer *copy = &self->word;
    copy->size = 0;
    PN_TRY(settings->lower_case ? pn_lower_case(word, copy, error)
                                : pn_buffer_append(copy, word.data, word.size, error));
    if (settings->stem && !self->stemmer)
        copy->size = pn_english_stem(settings->generation, copy->data, copy->size);
    word = pn_buffer_bytes(copy);
    if (self->stemmer) PN_TRY(pn_snowball_stem(self->stemmer, word, &word, error));
    *term = DROPPED;
    if (is_stop_word(self, word)) return PENNON_OK;
    if (settings->ascii_folding && !pn_is_ascii(word)) {
        PN_TRY(pn_fold_to_ascii(word, &self->folded, error));
        word = pn_buffer_bytes(&self->folded);
    }
    return number_term(self, word, term, error);
}

PN_INLINE pennon_status add_word(pn_analyzer *self, pn_bytes text, size_t start, size_t end,
                                 uint32_t position, pennon_error *error) {
    const pn_bytes word = {text.data + start, end - start};
    if (word.size >= self->settings.max_token_length) return PENNON_OK;
    const pn_word_slot *known = pn_word_map_find(&self->words, word, text.size - start);
    uint32_t term = known ? known->number : DROPPED;
    if (!known) {
        PN_TRY(filter_word(self, word, &term, error));
        PN_TRY(pn_word_map_add(&self->words, word, term, NULL, error));
    }
    PN_TRY(pn_buffer_reserve(&self->tokens, sizeof(pn_token), error));
    *(pn_token *)pn_buffer_end(&self->tokens) = (pn_token){term, position};
    self->tokens.size += term == DROPPED ? 0 : sizeof(pn_token);
    return PENNON_OK;
}

static bool is_ascii_word_byte(uint8_t byte) {
    return ((uint8_t)((byte | 0x20) - 'a') < 26) | ((uint8_t)(byte - '0') < 10);
}

/* The top bit of each of eight bytes says whether it is an ASCII letter or digit. */
PN_INLINE uint64_t find_word_bytes(uint64_t bytes) {
    const uint64_t ones = 0x0101010101010101, low = bytes & 0x7f * ones, small = low | 0x20 * ones;
    const uint64_t letters = (small + (0x80 - 'a') * ones) & ~(small + (0x7f - 'z') * ones);
    const uint64_t digits = (low + (0x80 - '0') * ones) & ~(low + (0x7f - '9') * ones);
    return (letters | digits) & ~bytes & 0x80 * ones;
}

/* Where the characters from `at` on end that are all in a word, or all outside one. */
PN_INLINE size_t skip_run(pn_bytes text, size_t at, bool is_word) {
    const uint64_t tops = 0x8080808080808080;
    while (at < text.size) {
        if (text.size - at >= 8) {
            const uint64_t bytes = pn_load(text.data + at, 8), found = find_word_bytes(bytes);
            const uint64_t stops = (is_word ? ~found : found | bytes) & tops;
            at += stops ? (size_t)__builtin_ctzll(stops) / 8 : 8;
            if (!stops) continue;
            if (text.data[at] < 0x80) break;
        }
        size_t next = at;
        const bool is_in_word = text.data[at] < 0x80
                                    ? is_ascii_word_byte(text.data[next++])
                                    : pn_is_word_character(pn_next_character(text, &next));
        if (is_in_word != is_word) break;
        at = next;
    }
    return at;
}

static pennon_status split_simply(pn_analyzer *self, pn_bytes text, pennon_error *error) {
    uint32_t position = 0;
    for (size_t start, end = 0; (start = skip_run(text, end, false)) < text.size;) {
        end = skip_run(text, start, true);
        PN_TRY(add_word(self, text, start, end, position++, error));
    }
    return PENNON_OK;
}

static bool is_space(uint8_t byte) {
    return byte == ' ' || byte == '\t' || byte == '\n' || byte == '\f' || byte == '\r';
}

static pennon_status split_at_spaces(pn_analyzer *self, pn_bytes text, pennon_error *error) {
    uint32_t position = 0;
    for (size_t start = 0, end = 0; start < text.size; start = ++end) {
        while (end < text.size && !is_space(text.data[end])) end++;
        if (end > start) PN_TRY(add_word(self, text, start, end, position++, error));
    }
    return PENNON_OK;
}

static pennon_status split_into_ngrams(pn_analyzer *self, pn_bytes text, pennon_error *error) {
    const pn_analyzer_settings *settings = &self->settings;
    for (size_t start = 0; start < text.size; (void)pn_next_character(text, &start)) {
        size_t end = start;
        for (uint32_t length = 1; length <= settings->max_ngram_length && end < text.size;
             length++) {
            (void)pn_next_character(text, &end);
            if (length >= settings->min_ngram_length)
                PN_TRY(add_word(self, text, start, end, 0, error));
        }
        if (settings->prefix_only) break;
    }
    return PENNON_OK;
}

static pennon_status split(pn_analyzer *self, pn_bytes text, pennon_error *error) {
    switch (self->settings.tokenizer) {
    case PN_SIMPLE: return split_simply(self, text, error);
    case PN_WHITESPACE: return split_at_spaces(self, text, error);
    case PN_NGRAMS: return split_into_ngrams(self, text, error);
    default: return add_word(self, text, 0, text.size, 0, error);
    }
}

pennon_status pn_analyze(pn_analyzer *self, pn_bytes text, pn_tokens *out, pennon_error *error) {
    *out = (pn_tokens){0};
    if (text.size == 0) text = pn_bytes_of("");
    if (text.size > UINT32_MAX)
        return pn_unsupported(error, PENNON_REASON_ROW_SIZE, "a text is longer than 4 GiB");
    if (!pn_is_utf8(text)) return pn_invalid(error, "a text is not UTF-8");
    PN_TRY(pn_buffer_reset(&self->tokens, 0, error));
    PN_TRY(split(self, text, error));
    *out = (pn_tokens){(const pn_token *)self->tokens.data, self->tokens.size / sizeof(pn_token)};
    return PENNON_OK;
}

bool pn_can_analyze(const pn_type *type) {
    const bool is_list = type->id == PN_LIST || type->id == PN_LARGE_LIST;
    const pn_field *item = is_list ? type->children : NULL;
    return item ? pn_is_string(item->type.id) && !item->is_jsonb : pn_is_string(type->id);
}

static pn_bytes string_at(const pn_array *strings, size_t row) {
    return strings->values.size ? pn_array_value(strings, row) : (pn_bytes){0};
}

pennon_status pn_analyze_row(pn_analyzer *self, const pn_array *array, size_t row, pn_tokens *out,
                             pennon_error *error) {
    *out = (pn_tokens){0};
    if (!pn_array_is_valid(array, row)) return PENNON_OK;
    if (array->layout != PN_LAYOUT_LIST) return pn_analyze(self, string_at(array, row), out, error);
    pn_buffer *joined = &self->joined;
    joined->size = 0;
    for (size_t i = pn_array_offset(array, row); i < pn_array_offset(array, row + 1); i++) {
        if (!pn_array_is_valid(array->children, i)) continue;
        const pn_bytes item = string_at(array->children, i);
        if (joined->size) PN_TRY(pn_buffer_append(joined, " ", 1, error));
        PN_TRY(pn_buffer_append(joined, item.data, item.size, error));
    }
    return pn_analyze(self, pn_buffer_bytes(joined), out, error);
}
