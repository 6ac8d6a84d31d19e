/* The thread that read a batch puts its tokens in its place: each is a u64 count, and its bytes. */
#include "exec/search/text_census.h"

#include <stdlib.h>

#include "exec/scan/scan.h"
#include "exec/search/text_evidence.h"
#include "text/word_map.h"

typedef struct tally {
    pn_analyzer_settings settings;
    pn_bytes only; /* the token to count; its data is NULL for all */
    bool starts_its_words;
    pn_buffer holders; /* the addresses of the rows that the index lists it for, ascending */

    /* The reading thread's. */
    pn_word_map numbers;
    pn_buffer entries; /* by those */
} tally;

typedef struct entry {
    uint64_t count;
    uint32_t place; /* of its token, in the map */
} entry;

static size_t count_entries(const tally *self) { return self->entries.size / sizeof(entry); }

static int compare_addresses(const void *a, const void *b) {
    const uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

/* The rows */

static bool may_have_word(pn_bytes text, pn_bytes start) {
    for (size_t i = 0; i < text.size; i++) {
        if ((text.data[i] | 0x20) != start.data[0] || text.size - i < start.size) continue;
        size_t same = 1;
        while (same < start.size && (text.data[i + same] | 0x20) == (start.data[same] | 0x20))
            same++;
        const bool follows_letter = i && (uint8_t)((text.data[i - 1] | 0x20) - 'a') < 26;
        if (same == start.size && !follows_letter) return true;
    }
    return false;
}

static bool may_be_in_row(const pn_array *texts, size_t row, pn_bytes start) {
    if (texts->layout != PN_LAYOUT_LIST)
        return texts->values.size && may_have_word(pn_array_value(texts, row), start);
    for (size_t i = pn_array_offset(texts, row); i < pn_array_offset(texts, row + 1); i++) {
        if (may_be_in_row(texts->children, i, start)) return true;
    }
    return false;
}

/* These may have the token through folding, and must be counted as the index counts them. */
static bool is_holder(const tally *of, const pn_array *addresses, size_t row) {
    const uint64_t address = pn_uint_at(addresses->values.data, sizeof address, row);
    return of->holders.size &&
           bsearch(&address, of->holders.data, of->holders.size / sizeof address, sizeof address,
                   compare_addresses);
}

/* `counts` gets a uint64_t for each of the analyzer's terms. */
static pennon_status count_terms(const tally *of, pn_analyzer *analyzer, const pn_array *batch,
                                 pn_buffer *counts, pennon_error *error) {
    const pn_array *texts = &batch->children[0], *addresses = &batch->children[1];
    for (size_t row = 0; row < texts->length; row++) {
        if (of->starts_its_words && !may_be_in_row(texts, row, of->only) &&
            !is_holder(of, addresses, row))
            continue;
        pn_tokens tokens;
        PN_TRY(pn_analyze_row(analyzer, texts, row, &tokens, error));
        const size_t size = pn_analyzer_term_count(analyzer) * sizeof(uint64_t);
        PN_TRY(pn_buffer_append_zeros(counts, size - counts->size, error));
        for (size_t i = 0; i < tokens.count; i++)
            ((uint64_t *)counts->data)[tokens.items[i].term]++;
    }
    return PENNON_OK;
}

static pennon_status list_terms(const tally *of, const pn_analyzer *analyzer,
                                const pn_buffer *counts, pn_buffer *value, pn_array *out,
                                pennon_error *error) {
    static const pn_type COUNTED = {.id = PN_LARGE_BINARY};
    PN_TRY(pn_array_init(out, &COUNTED, NULL, error));
    for (uint32_t term = 0; term < counts->size / sizeof(uint64_t); term++) {
        const pn_bytes token = pn_analyzer_term(analyzer, term);
        if (of->only.data && !pn_bytes_equal(token, of->only)) continue;
        value->size = 0;
        PN_TRY(pn_buffer_append(value, (const uint64_t *)counts->data + term, sizeof(uint64_t),
                                error));
        PN_TRY(pn_buffer_append(value, token.data, token.size, error));
        PN_TRY(pn_array_append_value(out, value->data, value->size, error));
    }
    return PENNON_OK;
}

static pennon_status count_batch(const void *user, pn_array *batch, pennon_error *error) {
    const tally *of = user;
    pn_analyzer *analyzer;
    pn_buffer counts = {0}, value = {0};
    PN_TRY(pn_analyzer_create(&of->settings, &analyzer, error));
    pennon_status status = count_terms(of, analyzer, batch, &counts, error);
    pn_array_release(batch);
    if (status == PENNON_OK) status = list_terms(of, analyzer, &counts, &value, batch, error);
    pn_analyzer_close(analyzer);
    pn_buffer_release(&counts);
    pn_buffer_release(&value);
    return status;
}

static pennon_status add_counts(void *user, const pn_array *counted, pennon_error *error) {
    tally *self = user;
    for (size_t i = 0; i < counted->length; i++) {
        const pn_bytes value = pn_array_value(counted, i);
        const pn_bytes token = {value.data + sizeof(uint64_t), value.size - sizeof(uint64_t)};
        entry more = {.count = pn_load(value.data, sizeof(uint64_t))};
        const pn_word_slot *known = pn_word_map_find(&self->numbers, token, token.size);
        if (known) {
            ((entry *)self->entries.data)[known->number].count += more.count;
            continue;
        }
        PN_TRY(pn_word_map_add(&self->numbers, token, (uint32_t)count_entries(self), &more.place,
                               error));
        PN_TRY(pn_buffer_append(&self->entries, &more, sizeof more, error));
    }
    return PENNON_OK;
}

static pennon_status count_rows(const pn_census *census, tally *out, pennon_error *error) {
    const pn_text_segment *source = census->segment->partitions->source;
    const pn_snapshot *snapshot = source->snapshot;
    out->settings = source->outline->settings;
    out->settings.remove_stop_words &= !pn_analyzer_lacks_stop_words(&out->settings);
    pn_range *ranges = pn_calloc(snapshot->fragment_count, sizeof *ranges);
    if (!ranges) return pn_out_of_memory(error);
    pn_scan scan = {.snapshot = snapshot,
                    .projection = &census->column->projection,
                    .ranges = ranges,
                    .limit = UINT64_MAX,
                    .refiner = {count_batch, out},
                    .is_summarised = true};
    for (size_t i = 0; i < snapshot->fragment_count; i++) {
        const pn_fragment *fragment = &snapshot->fragments[i];
        if (fragment->rows && pn_segment_covers(source->segment, snapshot, fragment))
            ranges[scan.range_count++] = (pn_range){fragment, 0, fragment->rows};
    }
    pn_producer *counts;
    pennon_status status = pn_scan_start(census->run, &scan, &counts, error);
    if (status == PENNON_OK)
        status = pn_producer_drain(census->run, counts, add_counts, out, error);
    pn_free(ranges);
    return status;
}

static void release_tally(tally *self) {
    pn_word_map_release(&self->numbers);
    pn_buffer_release(&self->entries);
    pn_buffer_release(&self->holders);
}

/* The postings */

static pennon_status add_holders(pn_partition_reader *partition, const pn_postings *postings,
                                 pn_buffer *holders, uint64_t *listed, pennon_error *error) {
    for (size_t i = 0; postings && i < postings->count; i++) {
        const uint32_t document = ((const uint32_t *)postings->documents.data)[i];
        pn_document_row row;
        PN_TRY(pn_partition_find_row(partition, document, &row, error));
        if (row.place == PN_NO_PLACE) continue;
        const uint64_t address = pn_place_address(partition->source->snapshot, row.place);
        PN_TRY(pn_buffer_append(holders, &address, sizeof address, error));
        *listed += ((const uint32_t *)postings->frequencies.data)[i];
    }
    return PENNON_OK;
}

/* *listed is how often the segment has the token in live rows. */
static pennon_status find_holders(const pn_segment_reader *segment, tally *rows, uint64_t *listed,
                                  pennon_error *error) {
    for (size_t i = 0; i < segment->count; i++) {
        pn_partition_reader *partition = &segment->partitions[i];
        pn_postings *postings;
        PN_TRY(pn_partition_find_postings(partition, rows->only, (pn_postings_request){0},
                                          &postings, error));
        const pennon_status status =
            add_holders(partition, postings, &rows->holders, listed, error);
        pn_cached_release((pn_cached *)postings);
        pn_partition_pause(partition);
        PN_TRY(status);
    }
    const size_t count = rows->holders.size / sizeof(uint64_t);
    if (count) qsort(rows->holders.data, count, sizeof(uint64_t), compare_addresses);
    return PENNON_OK;
}

pennon_status pn_census_finds_missed(const pn_census *census, pn_bytes token, bool starts_its_words,
                                     bool *out, pennon_error *error) {
    tally rows = {.only = token, .starts_its_words = starts_its_words};
    uint64_t listed = 0;
    pennon_status status = find_holders(census->segment, &rows, &listed, error);
    if (status == PENNON_OK) status = count_rows(census, &rows, error);
    *out = count_entries(&rows) && ((const entry *)rows.entries.data)->count > listed;
    release_tally(&rows);
    return status;
}

/* All tokens */

typedef struct comparison {
    pn_run *run;
    tally rows; /* what the partitions so far list has been taken off its counts */
    pn_discrepancies *out;
    const pn_documents *documents;
    uint64_t *listed; /* for each token of a partition: how often it has it in live rows */
} comparison;

static pennon_status count_live(void *user, uint64_t token, const pn_postings *postings,
                                pennon_error *error) {
    enum { TOKENS_PER_CHECK = 4096 };
    const comparison *self = user;
    const uint32_t *documents = (const uint32_t *)postings->documents.data;
    for (size_t i = 0; i < postings->count; i++) {
        if (self->documents->places[documents[i]] != PN_NO_PLACE)
            self->listed[token] += ((const uint32_t *)postings->frequencies.data)[i];
    }
    return token % TOKENS_PER_CHECK ? PENNON_OK : pn_run_check(self->run, error);
}

static pennon_status cancel_out(void *user, pn_bytes token, uint64_t number, pennon_error *error) {
    comparison *self = user;
    const pn_word_slot *known = pn_word_map_find(&self->rows.numbers, token, token.size);
    entry none = {0}, *found = known ? (entry *)self->rows.entries.data + known->number : &none;
    const uint64_t both = pn_min(self->listed[number], found->count);
    found->count -= both;
    if (both == self->listed[number]) return PENNON_OK;
    self->out->has_foreign = true;
    return pn_array_append_value(&self->out->tokens, token.data, token.size, error);
}

static pennon_status compare_partition(comparison *self, pn_partition_reader *partition,
                                       pennon_error *error) {
    pn_free(self->listed);
    self->listed = pn_calloc(partition->partition->token_count, sizeof *self->listed);
    if (!self->listed) return pn_out_of_memory(error);
    PN_TRY(pn_partition_load_rows(partition, &self->documents, error));
    PN_TRY(pn_partition_each_postings(partition, false, count_live, self, error));
    PN_TRY(pn_partition_each_token(partition, cancel_out, self, error));
    pn_partition_pause(partition);
    return PENNON_OK;
}

static pennon_status compare(const pn_census *census, comparison *self, pennon_error *error) {
    pn_array *tokens = &self->out->tokens;
    PN_TRY(pn_array_init(tokens, &(pn_type){.id = PN_LARGE_BINARY}, NULL, error));
    PN_TRY(count_rows(census, &self->rows, error));
    for (size_t i = 0; i < census->segment->count; i++)
        PN_TRY(compare_partition(self, &census->segment->partitions[i], error));
    for (size_t i = 0; i < count_entries(&self->rows); i++) {
        const entry *left = (const entry *)self->rows.entries.data + i;
        const pn_bytes token = pn_word_map_text(&self->rows.numbers, left->place);
        if (left->count) PN_TRY(pn_array_append_value(tokens, token.data, token.size, error));
    }
    return PENNON_OK;
}

static void destroy_discrepancies(pn_cached *item) {
    pn_array_release(&((pn_discrepancies *)item)->tokens);
    pn_free(item);
}

pennon_status pn_census_compare(const pn_census *census, pn_discrepancies **out,
                                pennon_error *error) {
    const pn_partition_reader *first = census->segment->partitions;
    pn_cache *cache = first->source->snapshot->index_cache;
    const pn_cache_key key = pn_finding_key(first, PN_DISCREPANCIES, pn_bytes_of(""));
    *out = (pn_discrepancies *)pn_cache_find(cache, key);
    if (*out) return PENNON_OK;
    comparison self = {census->run, .out = pn_calloc(1, sizeof *self.out)};
    if (!self.out) return pn_out_of_memory(error);
    const pennon_status status = compare(census, &self, error);
    release_tally(&self.rows);
    pn_free(self.listed);
    pn_cached_init(&self.out->cached, sizeof *self.out + pn_array_bytes(&self.out->tokens),
                   destroy_discrepancies);
    *out = pn_cache_or_release(cache, key, &self.out->cached, status);
    return status;
}
