#include "index/text/prefetch.h"

#include "runtime/context.h"
#include "runtime/parallel.h"

typedef struct errand {
    pn_workspace *owner;
    pn_fetch_fn fetch;
    const void *user;
} errand;

static pennon_status run_errand(void *user, size_t item, pennon_error *error) {
    const errand *self = user;
    pn_traffic *traffic = &self->owner->traffic;
    pn_workspace work;
    pn_workspace_init(&work, self->owner->memory);
    work.traffic.range_cache = traffic->range_cache;
    const pennon_status status = self->fetch(self->user, item, &work, error);
    __atomic_fetch_add(&traffic->bytes, work.traffic.bytes, __ATOMIC_RELAXED);
    __atomic_fetch_add(&traffic->requests, work.traffic.requests, __ATOMIC_RELAXED);
    pn_workspace_release(&work);
    return status;
}

pennon_status pn_text_prefetch(const pn_snapshot *snapshot, const pn_segment *segment,
                               pn_workspace *work, size_t count, pn_fetch_fn fetch,
                               const void *user, pennon_error *error) {
    if (!pn_location_is_remote(segment->directory)) return PENNON_OK;
    return pn_parallel_for(snapshot->context->waiting_pool, count, run_errand,
                           &(errand){work, fetch, user}, error);
}

/* Some items for each partition. Each is done by a reader of its own. */
typedef struct prefetch {
    const pn_segment_reader *segment;
    size_t item_count;
    pennon_status (*fetch)(const struct prefetch *self, pn_partition_reader *owner,
                           pn_partition_reader *reader, size_t item, pennon_error *error);
    const pn_bytes *tokens;
    pn_postings_request request;
} prefetch;

static pennon_status run_item(const void *user, size_t number, pn_workspace *work,
                              pennon_error *error) {
    const prefetch *self = user;
    pn_partition_reader *owner = &self->segment->partitions[number / self->item_count];
    pn_partition_reader reader = {owner->source, owner->partition, .work = work};
    const pennon_status status =
        self->fetch(self, owner, &reader, number % self->item_count, error);
    pn_partition_reader_close(&reader);
    return status;
}

static bool is_remote(const pn_segment_reader *segment) {
    return segment->count && pn_location_is_remote(segment->partitions->source->segment->directory);
}

static pennon_status run_items(prefetch *self, pennon_error *error) {
    if (self->segment->count == 0) return PENNON_OK;
    const pn_partition_reader *first = self->segment->partitions;
    return pn_text_prefetch(first->source->snapshot, first->source->segment, first->work,
                            self->segment->count * self->item_count, run_item, self, error);
}

static pennon_status fetch_file(const prefetch *self, pn_partition_reader *owner,
                                pn_partition_reader *reader, size_t item, pennon_error *error) {
    (void)self, (void)owner;
    return pn_partition_open_file(reader, (pn_partition_file)item, error);
}

pennon_status pn_segment_prefetch_files(const pn_segment_reader *segment, pennon_error *error) {
    return run_items(&(prefetch){segment, PN_PARTITION_FILES, .fetch = fetch_file}, error);
}

static pennon_status fetch_column(const prefetch *self, pn_partition_reader *owner,
                                  pn_partition_reader *reader, size_t item, pennon_error *error) {
    (void)self;
    if (owner->loaded[item]) return PENNON_OK;
    PN_TRY(pn_partition_load_column(reader, (pn_partition_column)item, error));
    owner->loaded[item] = reader->loaded[item];
    reader->loaded[item] = NULL;
    return PENNON_OK;
}

pennon_status pn_segment_prefetch_columns(const pn_segment_reader *segment, pennon_error *error) {
    bool has_all = true;
    for (size_t i = 0; is_remote(segment) && i < segment->count * PN_PARTITION_COLUMNS; i++)
        has_all &= pn_partition_is_loaded(&segment->partitions[i / PN_PARTITION_COLUMNS],
                                          (pn_partition_column)(i % PN_PARTITION_COLUMNS));
    if (has_all) return PENNON_OK;
    return run_items(&(prefetch){segment, PN_PARTITION_COLUMNS, .fetch = fetch_column}, error);
}

static pennon_status fetch_postings(const prefetch *self, pn_partition_reader *owner,
                                    pn_partition_reader *reader, size_t item, pennon_error *error) {
    pn_postings *postings;
    memcpy((void *)reader->loaded, (const void *)owner->loaded, sizeof reader->loaded);
    const pennon_status status =
        pn_partition_find_postings(reader, self->tokens[item], self->request, &postings, error);
    memset((void *)reader->loaded, 0, sizeof reader->loaded); /* they were borrowed */
    pn_cached_release((pn_cached *)postings);
    return status;
}

pennon_status pn_segment_prefetch_postings(const pn_segment_reader *segment, const pn_bytes *tokens,
                                           size_t count, pn_postings_request request,
                                           pennon_error *error) {
    return run_items(&(prefetch){segment, count, fetch_postings, tokens, request}, error);
}
