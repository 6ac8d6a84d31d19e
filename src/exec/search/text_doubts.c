/* The table's history may show that only recent releases built the segment. Otherwise its rows are
 * asked. Those in which another release stemmed a word otherwise are among the postings of the
 * other stem. A word that it dropped, or stemmed in an unknown way, may be in any row, so that is
 * counted in all of them. A fuzzy word can reach any of these, so for it all tokens are counted. */
#include "exec/search/text_doubts.h"

#include "exec/search/text_census.h"
#include "index/text/origin.h"
#include "text/english.h"
#include "text/letters.h"

/* The releases that are known to have the stems of PN_LANCE_14, and also its stop words. */
enum { SAME_STEMS_FROM = 11, SAME_STOP_WORDS_FROM = 15 };

static const pn_postings_request UNWEIGHED = {0};

typedef struct inquiry {
    pn_text_sample sample;
    const pn_segment_reader *segment;
    const pn_analyzer_settings *settings;
    pn_arena arena;
    /* They keep stop words. The rival has the stems of the other releases, if we have those. */
    pn_analyzer *own, *rival;
    pn_analyzer *for_rows;           /* the segment's; it is made when first needed */
    pn_discrepancies *discrepancies; /* NULL unless they were needed */
    bool has_unknown_stems;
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

static bool was_dropped(const pn_analyzer_settings *settings, pn_bytes token) {
    return has_stop_words_of_14(settings) && pn_is_english_stop_word(PN_LANCE_11, token) &&
           !pn_is_english_stop_word(PN_LANCE_14, token);
}

/* The whole segment. Its findings are kept under its first partition. */

static pn_census census_of(const inquiry *self) {
    return (pn_census){self->sample.run, self->sample.column, self->segment};
}

/* Whether no release before this one had a part in it. */
static pennon_status is_from(const inquiry *self, int release, bool *out, pennon_error *error) {
    const pn_partition_reader *first = self->segment->partitions;
    int earliest = 0;
    if (self->settings->generation == PN_LANCE_14 &&
        !pn_text_recall(first, PN_EARLIEST_RELEASE, pn_bytes_of(""), &earliest)) {
        PN_TRY(pn_text_earliest_release(first->source, self->sample.column->index->field_ids[0],
                                        &first->work->traffic, &earliest, error));
        PN_TRY(pn_text_remember(first, PN_EARLIEST_RELEASE, pn_bytes_of(""), earliest, error));
    }
    *out = earliest >= release;
    return PENNON_OK;
}

/* Leaves self->discrepancies as it is if the segment is from this release on. */
static pennon_status check_all_tokens(inquiry *self, int release, pennon_error *error) {
    const pn_census census = census_of(self);
    bool is_recent;
    PN_TRY(is_from(self, release, &is_recent, error));
    if (is_recent || self->discrepancies) return PENNON_OK;
    return pn_census_compare(&census, &self->discrepancies, error);
}

static pennon_status check_all_rows(inquiry *self, pn_bytes token, pennon_error *error) {
    const pn_partition_reader *first = self->segment->partitions;
    const pn_census census = census_of(self);
    bool is_recent;
    int finding = 0;
    PN_TRY(is_from(self, SAME_STOP_WORDS_FROM, &is_recent, error));
    if (is_recent || pn_text_recall(first, PN_IS_MISSED, token, &finding)) {
        self->is_lacking = finding;
        return PENNON_OK;
    }
    /* The stemmer makes these only by cutting off an ending. */
    const bool starts_its_words =
        was_dropped(self->settings, token) && self->settings->tokenizer != PN_NGRAMS;
    PN_TRY(pn_census_finds_missed(&census, token, starts_its_words, &self->is_lacking, error));
    return pn_text_remember(first, PN_IS_MISSED, token, self->is_lacking, error);
}

/* The postings of the other stem */

static pennon_status judge_missed(void *user, uint32_t document, const pn_array *texts, size_t row,
                                  int *finding, pennon_error *error) {
    const inquiry *self = user;
    uint32_t count;
    PN_TRY(pn_count_in_row(self->for_rows, texts, row, self->token, &count, error));
    *finding = count > pn_count_in_postings(self->postings, document);
    return PENNON_OK;
}

static pennon_status read_postings(inquiry *self, const pn_postings *other, int *finding,
                                   pennon_error *error) {
    pn_analyzer_settings settings = *self->settings;
    settings.remove_stop_words &= !pn_analyzer_lacks_stop_words(&settings);
    if (!self->for_rows) PN_TRY(pn_analyzer_create(&settings, &self->for_rows, error));
    PN_TRY(pn_partition_find_postings(self->sample.partition, self->token, UNWEIGHED,
                                      &self->postings, error));
    const pn_rows documents = {0, other->count, (const uint32_t *)other->documents.data};
    const pennon_status status = pn_text_sample_read(&self->sample, documents, finding, error);
    pn_cached_release((pn_cached *)self->postings);
    return status;
}

static pennon_status find_missed(inquiry *self, pn_token_pair word, int *finding,
                                 pennon_error *error) {
    *finding = 0;
    self->token = word.first;
    pn_postings *other;
    PN_TRY(
        pn_partition_find_postings(self->sample.partition, word.second, UNWEIGHED, &other, error));
    if (!other) return PENNON_OK;
    bool is_recent;
    pennon_status status = is_from(self, SAME_STEMS_FROM, &is_recent, error);
    if (status == PENNON_OK && !is_recent) status = read_postings(self, other, finding, error);
    pn_cached_release(&other->cached);
    return status;
}

static pennon_status check_other_stem(inquiry *self, pn_token_pair word, pennon_error *error) {
    const char *both = pn_arena_format(&self->arena, "%s %s", (const char *)word.first.data,
                                       (const char *)word.second.data);
    if (!both) return pn_out_of_memory(error);
    for (size_t i = 0; i < self->segment->count && !self->is_lacking; i++) {
        pn_partition_reader *reader = self->sample.partition = &self->segment->partitions[i];
        int finding;
        if (!pn_text_recall(reader, PN_IS_UNDER_OTHER_STEM, pn_bytes_of(both), &finding)) {
            PN_TRY(find_missed(self, word, &finding, error));
            PN_TRY(pn_text_remember(reader, PN_IS_UNDER_OTHER_STEM, pn_bytes_of(both), finding,
                                    error));
            pn_partition_pause(reader);
        }
        self->is_lacking = finding;
    }
    return PENNON_OK;
}

/* The query */

static pennon_status create_analyzers(inquiry *self, pennon_error *error) {
    pn_analyzer_settings own = *self->settings;
    own.remove_stop_words = false;
    PN_TRY(pn_analyzer_create(&own, &self->own, error));
    pn_analyzer_settings other = own;
    other.generation = own.generation <= PN_LANCE_11 ? PN_LANCE_9 : PN_LANCE_14;
    const pennon_status status = pn_analyzer_create(&other, &self->rival, error);
    if (status != PENNON_UNSUPPORTED) return status;
    if (own.generation <= PN_LANCE_11) PN_TRY(check_all_tokens(self, SAME_STEMS_FROM, error));
    self->has_unknown_stems = self->discrepancies && self->discrepancies->has_foreign;
    return pn_analyzer_create(&own, &self->rival, error);
}

static bool may_be_anywhere(const inquiry *self, pn_bytes token) {
    return self->has_unknown_stems || was_dropped(self->settings, token) ||
           (self->settings->ascii_folding && may_be_from_before_9(self) &&
            was_folded_further(token));
}

static pennon_status check_text(inquiry *self, const char *text, pennon_error *error) {
    pn_token_pair *words;
    size_t count;
    PN_TRY(pn_analyze_twice(&self->arena, self->own, self->rival, text, &words, &count, error));
    for (size_t i = 0; i < count && !self->is_lacking; i++) {
        if (may_be_anywhere(self, words[i].first)) {
            PN_TRY(check_all_rows(self, words[i].first, error));
        } else if (!pn_bytes_equal(words[i].first, words[i].second)) {
            PN_TRY(check_other_stem(self, words[i], error));
        }
    }
    return PENNON_OK;
}

static bool is_discrepant(const pn_discrepancies *found, const pn_fuzzy *wanted) {
    for (size_t i = 0; found && i < found->tokens.length; i++) {
        if (pn_fuzzy_matches(wanted, pn_array_value(&found->tokens, i))) return true;
    }
    return false;
}

static bool may_differ_by_release(const inquiry *self) {
    const pn_analyzer_settings *settings = self->settings;
    return settings->stem || (settings->ascii_folding && may_be_from_before_9(self)) ||
           (settings->remove_stop_words && !settings->stop_words &&
            !pn_analyzer_lacks_stop_words(settings));
}

static pennon_status check_expansions(inquiry *self, const pn_fuzzy *wanted, pennon_error *error) {
    if (self->is_lacking || !may_differ_by_release(self)) return PENNON_OK;
    const int release =
        has_stop_words_of_14(self->settings) ? SAME_STOP_WORDS_FROM : SAME_STEMS_FROM;
    PN_TRY(check_all_tokens(self, release, error));
    const pn_discrepancies *found = self->discrepancies;
    /* Stop words that we cannot remove are counted in the rows, and rightly missing. */
    if (!found || (!found->has_foreign && pn_analyzer_lacks_stop_words(self->settings)))
        return PENNON_OK;
    self->is_lacking = is_discrepant(found, wanted);
    return PENNON_OK;
}

pennon_status pn_text_lacks_words(pn_run *run, const pn_text_column *column,
                                  const pn_segment_reader *segment, bool *out,
                                  pennon_error *error) {
    *out = false;
    if (segment->count == 0 || segment->partitions->source->outline->is_ours) return PENNON_OK;
    inquiry self = {{run, column, .judge = judge_missed, .user = &self},
                    segment,
                    .settings = &segment->partitions->source->outline->settings};
    const char *const *texts = (const char *const *)column->texts.data;
    pennon_status status = create_analyzers(&self, error);
    for (size_t i = 0; status == PENNON_OK && i < column->texts.size / sizeof *texts; i++)
        status = check_text(&self, texts[i], error);
    const pn_fuzzy *wanted = (const pn_fuzzy *)column->fuzzy.data;
    for (size_t i = 0; status == PENNON_OK && i < column->fuzzy.size / sizeof *wanted; i++)
        status = check_expansions(&self, &wanted[i], error);
    pn_cached_release((pn_cached *)self.discrepancies);
    pn_analyzer_close(self.for_rows);
    pn_analyzer_close(self.own);
    pn_analyzer_close(self.rival);
    pn_arena_release(&self.arena);
    *out = self.is_lacking;
    return status;
}

pennon_status pn_text_may_miss_token(pn_run *run, const pn_text_column *column,
                                     const pn_segment_reader *segment, pn_bytes token, bool *out,
                                     pennon_error *error) {
    *out = false;
    if (segment->count == 0 || segment->contents->repeats_rows) return PENNON_OK;
    inquiry self = {{run, .column = column},
                    segment,
                    .settings = &segment->partitions->source->outline->settings};
    if (self.settings->generation != PN_LANCE_14) return PENNON_OK;
    const pennon_status status = check_all_tokens(&self, SAME_STOP_WORDS_FROM, error);
    *out = is_discrepant(self.discrepancies, &(pn_fuzzy){.token = token});
    pn_cached_release((pn_cached *)self.discrepancies);
    return status;
}
