/* Lance merges partitions by putting the documents of one after those of another, in any order. So
 * those of an earlier release are a run somewhere.
 *
 * A row in which that release stemmed a word otherwise is among the postings of the other stem, and
 * all of those are read. A word that it dropped has left no trace. But the run lies in a gap
 * between the postings of such words. */
#include "exec/search/text_doubts.h"

#include <stdlib.h>

#include "text/english.h"
#include "text/letters.h"

enum { GAP_DOCUMENTS = 2048 };

static const pn_postings_request UNWEIGHED = {0};

typedef struct inquiry {
    pn_text_sample sample;
    const pn_segment_reader *segment;
    const pn_analyzer_settings *settings;
    pn_arena arena;
    /* They keep stop words. The rival has the stems of the other releases, if we have those. */
    pn_analyzer *own, *rival;
    pn_analyzer *for_rows; /* the segment's; it is made when first needed */
    bool is_lacking;

    pn_bytes token; /* that is being looked for */
    pn_postings *postings;
} inquiry;

/* Which words */

static bool has_stop_words_of_14(const pn_analyzer_settings *settings) {
    return settings->generation == PN_LANCE_14 && settings->remove_stop_words &&
           !settings->stop_words && !pn_analyzer_lacks_stop_words(settings);
}

/* Up to release 4, folding also covered the rarer letters and signs of the Latin blocks. */
static bool was_folded_further(pn_bytes token) {
    for (size_t at = 0; at < token.size;) {
        const int32_t c = pn_next_character(token, &at);
        if ((c >= 0x80 && c < 0x2b0) || (c >= 0x1d00 && c < 0x1f00) ||
            (c >= 0x2000 && c < 0x2c80) || (c >= 0xa720 && c < 0xa800))
            return true;
    }
    return false;
}

/* Releases before 9 write format 1, which later ones keep. */
static bool may_be_from_before_9(const inquiry *self) {
    return self->settings->generation == PN_LANCE_0 ||
           self->segment->partitions->source->segment->version < 2;
}

/* Whether an earlier release may have dropped the token, or spelled it in an unknown way. */
static bool may_be_anywhere(const inquiry *self, pn_bytes token) {
    return (has_stop_words_of_14(self->settings) && pn_is_english_stop_word(PN_LANCE_11, token) &&
            !pn_is_english_stop_word(PN_LANCE_14, token)) ||
           (self->settings->ascii_folding && may_be_from_before_9(self) &&
            was_folded_further(token));
}

/* Which documents */

static pennon_status read_sample(inquiry *self, pn_judge_fn judge, pn_rows documents, int *finding,
                                 pennon_error *error) {
    if (*finding) return PENNON_OK;
    pn_analyzer_settings settings = *self->settings;
    settings.remove_stop_words &= !pn_analyzer_lacks_stop_words(&settings);
    if (!self->for_rows) PN_TRY(pn_analyzer_create(&settings, &self->for_rows, error));
    self->sample.judge = judge;
    return pn_text_sample_read(&self->sample, documents, finding, error);
}

static pennon_status judge_missed(void *user, uint32_t document, const pn_array *texts, size_t row,
                                  int *finding, pennon_error *error) {
    const inquiry *self = user;
    uint32_t count;
    PN_TRY(pn_count_in_row(self->for_rows, texts, row, self->token, &count, error));
    *finding = count > pn_count_in_postings(self->postings, document);
    return PENNON_OK;
}

/* Another length shows that other words were dropped, also in a row without this one. */
static pennon_status judge_dropped(void *user, uint32_t document, const pn_array *texts, size_t row,
                                   int *finding, pennon_error *error) {
    const inquiry *self = user;
    PN_TRY(judge_missed(user, document, texts, row, finding, error));
    if (!has_stop_words_of_14(self->settings)) return PENNON_OK;
    pn_tokens tokens;
    uint32_t length;
    PN_TRY(pn_analyze_row(self->for_rows, texts, row, &tokens, error));
    PN_TRY(pn_partition_find_length(self->sample.partition, document, &length, error));
    *finding |= length != tokens.count && length != pn_length_rounded((uint32_t)tokens.count);
    return PENNON_OK;
}

/* Sets the bits of the documents with a word that the earlier releases all drop. */
static pennon_status mark_witnesses(const inquiry *self, uint8_t *bits, pennon_error *error) {
    static const char *const WORDS[] = {"no", "not", "s", "t"};
    enum { DROPPED_BEFORE_9 = 2 };
    if (!has_stop_words_of_14(self->settings)) return PENNON_OK;
    for (size_t w = 0; w < (may_be_from_before_9(self) ? DROPPED_BEFORE_9 : PN_COUNT(WORDS)); w++) {
        pn_postings *found;
        PN_TRY(pn_partition_find_postings(self->sample.partition, pn_bytes_of(WORDS[w]), UNWEIGHED,
                                          &found, error));
        for (size_t i = 0; found && i < found->count; i++)
            pn_bit_put(bits, ((const uint32_t *)found->documents.data)[i], true);
        pn_cached_release((pn_cached *)found);
    }
    return PENNON_OK;
}

static int compare_gaps(const void *a, const void *b) {
    const pn_rows *left = a, *right = b;
    if (left->count != right->count) return left->count > right->count ? -1 : 1;
    return (left->first > right->first) - (left->first < right->first);
}

/* Reads those at both ends, and lists the others as pn_rows, but for the many that are too short to
 * be among the longest. */
static pennon_status list_gaps(inquiry *self, pn_buffer *out, int *finding, pennon_error *error) {
    const size_t all = self->sample.partition->partition->document_count;
    uint8_t *bits = PN_NEW(&self->arena, uint8_t, pn_bitmap_size(all) + PN_SLACK);
    if (!bits) return pn_out_of_memory(error);
    PN_TRY(mark_witnesses(self, bits, error));
    size_t least = 1, long_ones = 0; /* the documents in gaps of twice `least` or more */
    for (size_t first = 0, end; first < all; first = end + 1) {
        end = pn_bitmap_find(bits, first, all, true);
        const pn_rows gap = pn_rows_range(first, end - first);
        if (first == 0 || end == all) {
            PN_TRY(read_sample(self, judge_dropped, gap, finding, error));
        } else if (gap.count >= least) {
            PN_TRY(pn_buffer_append(out, &gap, sizeof gap, error));
            long_ones += gap.count >= 2 * least ? gap.count : 0;
        }
        if (long_ones < GAP_DOCUMENTS) continue;
        least *= 2;
        long_ones = 0;
    }
    return PENNON_OK;
}

/* All of the first, and of the others as many documents as are allowed. */
static pennon_status read_longest(inquiry *self, pn_rows *gaps, size_t count, int *finding,
                                  pennon_error *error) {
    if (count == 0) return PENNON_OK;
    qsort(gaps, count, sizeof *gaps, compare_gaps);
    PN_TRY(read_sample(self, judge_dropped, gaps[0], finding, error));
    uint32_t picks[GAP_DOCUMENTS];
    size_t picked = 0;
    for (size_t i = 1; i < count; i++) {
        for (size_t at = 0; at < gaps[i].count && picked < GAP_DOCUMENTS; at++)
            picks[picked++] = (uint32_t)pn_rows_at(gaps[i], at);
    }
    return read_sample(self, judge_dropped, (pn_rows){0, picked, picks}, finding, error);
}

static pennon_status search_gaps(inquiry *self, int *finding, pennon_error *error) {
    pn_buffer gaps = {0};
    pennon_status status = list_gaps(self, &gaps, finding, error);
    if (status == PENNON_OK)
        status =
            read_longest(self, (pn_rows *)gaps.data, gaps.size / sizeof(pn_rows), finding, error);
    pn_buffer_release(&gaps);
    return status;
}

static pennon_status search_postings(inquiry *self, pn_bytes token, int *finding,
                                     pennon_error *error) {
    pn_postings *found;
    PN_TRY(pn_partition_find_postings(self->sample.partition, token, UNWEIGHED, &found, error));
    if (!found) return PENNON_OK;
    const pn_rows documents = {0, found->count, (const uint32_t *)found->documents.data};
    const pennon_status status = read_sample(self, judge_missed, documents, finding, error);
    pn_cached_release(&found->cached);
    return status;
}

/* Under the rival's token, or if that is the same, anywhere. */
static pennon_status find_missed(inquiry *self, pn_token_pair word, int *finding,
                                 pennon_error *error) {
    *finding = 0;
    self->token = word.first;
    PN_TRY(pn_partition_find_postings(self->sample.partition, word.first, UNWEIGHED,
                                      &self->postings, error));
    const pennon_status status = pn_bytes_equal(word.first, word.second)
                                     ? search_gaps(self, finding, error)
                                     : search_postings(self, word.second, finding, error);
    pn_cached_release((pn_cached *)self->postings);
    return status;
}

static pennon_status check_word(inquiry *self, pn_token_pair word, pennon_error *error) {
    const char *both = pn_arena_format(&self->arena, "%s %s", (const char *)word.first.data,
                                       (const char *)word.second.data);
    if (!both) return pn_out_of_memory(error);
    for (size_t i = 0; i < self->segment->count && !self->is_lacking; i++) {
        pn_partition_reader *reader = self->sample.partition = &self->segment->partitions[i];
        int finding;
        if (!pn_text_recall(reader, PN_IS_MISSED, pn_bytes_of(both), &finding)) {
            PN_TRY(find_missed(self, word, &finding, error));
            PN_TRY(pn_text_remember(reader, PN_IS_MISSED, pn_bytes_of(both), finding, error));
            pn_partition_pause(reader);
        }
        self->is_lacking = finding;
    }
    return PENNON_OK;
}

/* Without the rival's stemmer */

static pennon_status note_match(void *is_found, pn_bytes token, uint64_t number,
                                pennon_error *error) {
    (void)token, (void)number, (void)error;
    *(bool *)is_found = true;
    return PENNON_OK;
}

static pennon_status judge_foreign(void *user, uint32_t document, const pn_array *texts, size_t row,
                                   int *finding, pennon_error *error) {
    (void)document;
    const inquiry *self = user;
    pn_tokens tokens;
    PN_TRY(pn_analyze_row(self->for_rows, texts, row, &tokens, error));
    for (size_t i = 0; i < tokens.count && !*finding; i++) {
        const pn_fuzzy token = {.token = pn_analyzer_term(self->for_rows, tokens.items[i].term)};
        bool is_found = false;
        PN_TRY(pn_partition_match_tokens(self->sample.partition, &token, note_match, &is_found,
                                         error));
        *finding = !is_found;
    }
    return PENNON_OK;
}

/* Some documents from both ends, and some from all over. */
static pennon_status find_foreign(inquiry *self, int *finding, pennon_error *error) {
    enum { SOME = 512 };
    const size_t all = self->sample.partition->partition->document_count, some = pn_min(all, SOME);
    uint32_t spread[SOME];
    for (size_t i = 0; i < some; i++) spread[i] = (uint32_t)(i * all / some);
    const pn_rows samples[] = {
        {0, some, spread}, pn_rows_range(0, some), pn_rows_range(all - some, some)};
    *finding = 0;
    for (size_t i = 0; i < (some < all ? PN_COUNT(samples) : 1); i++)
        PN_TRY(read_sample(self, judge_foreign, samples[i], finding, error));
    return PENNON_OK;
}

/* No word can be singled out then, so rows are asked for any token that the partition lacks. */
static pennon_status check_any_word(inquiry *self, pennon_error *error) {
    const pn_bytes any = pn_bytes_of("");
    for (size_t i = 0; i < self->segment->count && !self->is_lacking; i++) {
        pn_partition_reader *reader = self->sample.partition = &self->segment->partitions[i];
        int finding;
        if (!pn_text_recall(reader, PN_IS_FOREIGN, any, &finding)) {
            PN_TRY(find_foreign(self, &finding, error));
            PN_TRY(pn_text_remember(reader, PN_IS_FOREIGN, any, finding, error));
            pn_partition_pause(reader);
        }
        self->is_lacking = finding;
    }
    return PENNON_OK;
}

static pennon_status create_analyzers(inquiry *self, pennon_error *error) {
    pn_analyzer_settings own = *self->settings;
    own.remove_stop_words = false;
    pn_analyzer_settings other = own;
    other.generation = own.generation <= PN_LANCE_11 ? PN_LANCE_9 : PN_LANCE_14;
    pennon_status status = pn_analyzer_create(&other, &self->rival, error);
    if (status == PENNON_UNSUPPORTED) {
        const bool can_tell =
            own.generation <= PN_LANCE_11 && !pn_analyzer_lacks_stop_words(self->settings);
        if (can_tell) PN_TRY(check_any_word(self, error));
        status = pn_analyzer_create(&own, &self->rival, error);
    }
    PN_TRY(status);
    return pn_analyzer_create(&own, &self->own, error);
}

static pennon_status check_text(inquiry *self, const char *text, pennon_error *error) {
    pn_token_pair *words;
    size_t count;
    PN_TRY(pn_analyze_twice(&self->arena, self->own, self->rival, text, &words, &count, error));
    for (size_t i = 0; i < count; i++) {
        const pn_bytes token = words[i].first;
        if (!pn_bytes_equal(token, words[i].second)) PN_TRY(check_word(self, words[i], error));
        if (!may_be_anywhere(self, token)) continue;
        /* Releases 9 to 13 only drop more, which lengths show, so one word stands for all. */
        const pn_bytes asked = may_be_from_before_9(self) ? token : pn_bytes_of("not");
        PN_TRY(check_word(self, (pn_token_pair){asked, asked}, error));
    }
    return PENNON_OK;
}

pennon_status pn_text_lacks_words(pn_run *run, const pn_text_column *column,
                                  const pn_segment_reader *segment, bool *out,
                                  pennon_error *error) {
    *out = false;
    if (segment->count == 0 || segment->partitions->source->outline->is_ours) return PENNON_OK;
    inquiry self = {{run, column, .user = &self},
                    segment,
                    .settings = &segment->partitions->source->outline->settings};
    const char *const *texts = (const char *const *)column->texts.data;
    pennon_status status = create_analyzers(&self, error);
    for (size_t i = 0; status == PENNON_OK && i < column->texts.size / sizeof *texts; i++)
        status = check_text(&self, texts[i], error);
    pn_analyzer_close(self.for_rows);
    pn_analyzer_close(self.own);
    pn_analyzer_close(self.rival);
    pn_arena_release(&self.arena);
    *out = self.is_lacking;
    return status;
}
