/* A list is applied before folding. So that the index has a word's token does not show that it kept
 * the word: French drops "à", and keeps "a". The first row with the word decides. It is looked for
 * among the token's first documents, and then among all.
 *
 * The lists have changed, so a segment that two releases built may keep a word in only some rows.
 */
#include "exec/search/text_stop_words.h"

#include "exec/search/text_doubts.h"

enum { UNSEEN, KEPT, DROPPED };
enum { FIRST_DOCUMENTS = 64 };

typedef struct inquiry {
    pn_text_sample sample;
    pn_run run;
    pn_workspace work;
    pn_arena *arena;
    pn_analyzer *unfolded, *folded; /* neither removes stop words */
    size_t segment_count;
    pn_segment_reader *segments;
    pn_word_doubt *doubts;

    pn_token_pair word; /* as the two make it */
    pn_postings *postings;
    pn_text_question question; /* PN_IS_EVER_DROPPED looks on past the rows that keep it */
    bool has_token;
    pn_bytes twin; /* another word with its token, if one of the two is known to be dropped */
} inquiry;

static pennon_status note_twin(inquiry *self, const pn_array *texts, size_t row,
                               pennon_error *error) {
    pn_tokens words, tokens;
    PN_TRY(pn_analyze_row(self->unfolded, texts, row, &words, error));
    PN_TRY(pn_analyze_row(self->folded, texts, row, &tokens, error));
    for (size_t i = 0; i < words.count && !self->twin.data; i++) {
        const pn_bytes word = pn_analyzer_term(self->unfolded, words.items[i].term);
        if (pn_bytes_equal(word, self->word.first) ||
            !pn_bytes_equal(pn_analyzer_term(self->folded, tokens.items[i].term),
                            self->word.second))
            continue;
        self->twin = (pn_bytes){(const uint8_t *)pn_arena_copy(self->arena, word.data, word.size),
                                word.size};
        if (!self->twin.data) return pn_out_of_memory(error);
    }
    return PENNON_OK;
}

static pennon_status judge(void *user, uint32_t document, const pn_array *texts, size_t row,
                           int *finding, pennon_error *error) {
    inquiry *self = user;
    uint32_t words, tokens;
    PN_TRY(pn_count_in_row(self->unfolded, texts, row, self->word.first, &words, error));
    if (words == 0) return PENNON_OK;
    PN_TRY(pn_count_in_row(self->folded, texts, row, self->word.second, &tokens, error));
    const uint32_t listed = pn_count_in_postings(self->postings, document);
    if (listed < words) *finding = DROPPED;
    if (self->question == PN_IS_EVER_DROPPED) return PENNON_OK;
    if (listed + words > tokens) *finding = KEPT;
    return *finding == UNSEEN ? note_twin(self, texts, row, error) : PENNON_OK;
}

static pennon_status ask_partition(inquiry *self, pn_partition_reader *reader, bool reads_all,
                                   int *finding, pennon_error *error) {
    if (pn_text_recall(reader, self->question, self->word.first, finding)) return PENNON_OK;
    PN_TRY(pn_partition_find_postings(reader, self->word.second, (pn_postings_request){0},
                                      &self->postings, error));
    pn_rows documents = pn_rows_range(0, reads_all ? reader->partition->document_count : 0);
    if (self->postings && !reads_all)
        documents = (pn_rows){0, pn_min(self->postings->count, FIRST_DOCUMENTS),
                              (const uint32_t *)self->postings->documents.data};
    self->has_token |= self->postings != NULL;
    self->sample.partition = reader;
    const pennon_status status = pn_text_sample_read(&self->sample, documents, finding, error);
    pn_cached_release((pn_cached *)self->postings);
    pn_partition_pause(reader);
    if (status != PENNON_OK || (*finding == UNSEEN && (!reads_all || self->twin.data)))
        return status;
    return pn_text_remember(reader, self->question, self->word.first, *finding, error);
}

static pennon_status ask_all(inquiry *self, bool reads_all, int *finding, pennon_error *error) {
    for (size_t s = 0; s < self->segment_count; s++) {
        const pn_segment_reader *segment = &self->segments[s];
        for (size_t p = 0; p < segment->count && *finding == UNSEEN; p++)
            PN_TRY(ask_partition(self, &segment->partitions[p], reads_all, finding, error));
    }
    return PENNON_OK;
}

/* If any word will do, a token without postings adds nothing, whatever the reason. */
static pennon_status ask_word(inquiry *self, pn_token_pair word, bool takes_any, int *finding,
                              pennon_error *error) {
    *finding = UNSEEN;
    self->word = word;
    self->question = PN_IS_DROPPED;
    self->has_token = false;
    self->twin = (pn_bytes){0};
    PN_TRY(ask_all(self, false, finding, error));
    return self->has_token || !takes_any ? ask_all(self, true, finding, error) : PENNON_OK;
}

static pennon_status decide(inquiry *self, pn_token_pair word, bool takes_any, int *finding,
                            pennon_error *error) {
    PN_TRY(ask_word(self, word, takes_any, finding, error));
    if (*finding != UNSEEN || !self->twin.data) return PENNON_OK;
    PN_TRY(ask_word(self, (pn_token_pair){self->twin, word.second}, takes_any, finding, error));
    if (*finding != UNSEEN) *finding = *finding == KEPT ? DROPPED : KEPT;
    return PENNON_OK;
}

static pennon_status check_always_kept(inquiry *self, pn_token_pair word, pennon_error *error) {
    self->word = word;
    self->question = PN_IS_EVER_DROPPED;
    self->twin = (pn_bytes){0};
    int finding = UNSEEN;
    for (size_t s = 0; s < self->segment_count && finding == UNSEEN; s++) {
        const pn_segment_reader *segment = &self->segments[s];
        bool may_miss;
        PN_TRY(pn_text_may_miss_token(&self->run, self->sample.column, segment, word.second,
                                      &may_miss, error));
        for (size_t p = 0; may_miss && p < segment->count && finding == UNSEEN; p++)
            PN_TRY(ask_partition(self, &segment->partitions[p], true, &finding, error));
    }
    if (finding == UNSEEN) return PENNON_OK;
    return pn_unsupported(
        error, PENNON_REASON_ENCODING,
        "it has '%.64s' for only some of the rows with that word, since releases of "
        "Lance differ in their stop words and stems; build it again",
        (const char *)word.first.data);
}

static pennon_status find_live_holder(pn_partition_reader *reader, pn_bytes token, bool *out,
                                      pennon_error *error) {
    pn_postings *postings;
    pennon_status status =
        pn_partition_find_postings(reader, token, (pn_postings_request){0}, &postings, error);
    for (size_t i = 0; status == PENNON_OK && postings && i < postings->count && !*out; i++) {
        pn_document_row row = {.place = PN_NO_PLACE};
        status = pn_partition_find_row(reader, ((const uint32_t *)postings->documents.data)[i],
                                       &row, error);
        *out = row.place != PN_NO_PLACE;
    }
    pn_cached_release((pn_cached *)postings);
    pn_partition_pause(reader);
    return status;
}

static pennon_status weigh_doubt(inquiry *self, pn_bytes token, pn_word_doubt *out,
                                 pennon_error *error) {
    bool is_seen = false;
    for (size_t s = 0; s < self->segment_count; s++) {
        const pn_segment_reader *segment = &self->segments[s];
        for (size_t p = 0; p < segment->count && !is_seen; p++)
            PN_TRY(find_live_holder(&segment->partitions[p], token, &is_seen, error));
    }
    *out = is_seen ? PN_SEEN_TOKEN : PN_UNSEEN_TOKEN;
    return PENNON_OK;
}

/* No stop word has one. */
static bool has_digit(pn_bytes word) {
    for (size_t i = 0; i < word.size; i++) {
        if (word.data[i] >= '0' && word.data[i] <= '9') return true;
    }
    return false;
}

static pennon_status list_dropped(inquiry *self, const pn_text_query *leaf,
                                  pn_analyzer_settings *out, pennon_error *error) {
    const bool takes_any = leaf->kind == PN_TEXT_MATCH && !leaf->needs_all && !leaf->fuzziness;
    pn_token_pair *words;
    size_t count;
    PN_TRY(pn_analyze_twice(self->arena, self->unfolded, self->folded, leaf->text, &words, &count,
                            error));
    const char **dropped = PN_NEW(self->arena, const char *, count + 1);
    pn_word_doubt *doubt = self->doubts = PN_NEW(self->arena, pn_word_doubt, count);
    if (!dropped || !doubt) return pn_out_of_memory(error);
    out->stop_words = dropped;
    for (size_t i = 0; i < count; i++) {
        int finding = KEPT;
        if (!has_digit(words[i].first)) {
            PN_TRY(decide(self, words[i], takes_any, &finding, error));
            if (finding == KEPT) PN_TRY(check_always_kept(self, words[i], error));
        }
        if (finding == UNSEEN) PN_TRY(weigh_doubt(self, words[i].second, doubt, error));
        if (finding == DROPPED) dropped[out->stop_word_count++] = (const char *)words[i].first.data;
        doubt += finding != DROPPED;
    }
    return PENNON_OK;
}

static pennon_status prepare(inquiry *self, size_t analyzer, pennon_error *error) {
    const pn_text_column *column = self->sample.column;
    pn_analyzer_settings settings = column->analyzers[analyzer];
    settings.remove_stop_words = false;
    PN_TRY(pn_analyzer_create(&settings, &self->folded, error));
    settings.ascii_folding = false;
    PN_TRY(pn_analyzer_create(&settings, &self->unfolded, error));
    self->segments = PN_NEW(self->arena, pn_segment_reader, column->source_count);
    if (!self->segments) return pn_out_of_memory(error);
    for (size_t i = 0; i < column->source_count; i++) {
        const pn_text_segment *source = &column->sources[i].segment;
        if (column->sources[i].analyzer == analyzer && pn_text_segment_is_read(source->segment))
            PN_TRY(pn_segment_reader_open(source, &self->work,
                                          &self->segments[self->segment_count++], error));
    }
    return PENNON_OK;
}

pennon_status pn_text_find_stop_words(pn_arena *arena, const pn_text_column *column,
                                      size_t analyzer, const pn_text_query *leaf,
                                      pn_analyzer_settings *settings, const pn_word_doubt **doubts,
                                      pennon_error *error) {
    const pn_snapshot *snapshot = column->sources->segment.snapshot;
    inquiry self = {{&self.run, column, .judge = judge, .user = &self}, .arena = arena};
    pennon_error failure;
    pn_run_init(&self.run, snapshot->context, &(pennon_execute_options){0});
    pennon_status status = pn_run_begin(&self.run, snapshot, &failure);
    pn_run_workspace(&self.run, &self.work);
    if (status == PENNON_OK) status = prepare(&self, analyzer, &failure);
    if (status == PENNON_OK) status = list_dropped(&self, leaf, settings, &failure);
    *doubts = self.doubts;
    for (size_t i = 0; i < self.segment_count; i++) pn_segment_reader_close(&self.segments[i]);
    pn_analyzer_close(self.unfolded);
    pn_analyzer_close(self.folded);
    pn_workspace_release(&self.work);
    pn_run_end(&self.run);
    if (status != PENNON_OK)
        pn_error_set(error, status, failure.reason, "the index '%s': %s", column->index->name,
                     failure.message);
    return status;
}
