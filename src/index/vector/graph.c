/* The file has a row for each node of each level, level 0 first: its number, and its links. */
#include "index/vector/graph.h"

/* A single greedy path through the upper levels often ends in the wrong cluster. */
enum { UPPER_WIDTH = 16 };

static const uint32_t *numbers_of(const pn_array *array) {
    return (const uint32_t *)array->values.data;
}

/* A level is a subset of the one below, so it starts wherever the numbers stop ascending. */
static void find_levels(pn_graph *graph, size_t node_count) {
    const uint32_t *nodes = numbers_of(&graph->nodes);
    size_t count = 1;
    for (size_t i = 1; i < graph->nodes.length; i++) {
        if (nodes[i] > nodes[i - 1]) continue;
        if (count == PN_MOST_LEVELS) return;
        graph->level_starts[count++] = i;
    }
    graph->level_starts[count] = graph->nodes.length;
    if (graph->level_starts[1] == node_count) graph->level_count = count;
}

static bool all_below(const pn_array *array, size_t end) {
    uint32_t largest = 0;
    const uint32_t *numbers = numbers_of(array);
    for (size_t i = 0; i < array->length; i++)
        largest = numbers[i] > largest ? numbers[i] : largest;
    return largest < end;
}

pennon_status pn_graph_read(pn_index_file *file, pn_rows entries, size_t node_count, pn_graph *out,
                            pennon_error *error) {
    const pn_field *nodes = pn_index_file_column(file, PN_GRAPH_NODES);
    const pn_field *links = pn_index_file_column(file, PN_GRAPH_LINKS);
    if (!nodes || nodes->type.id != PN_UINT32 || !links || links->type.id != PN_LIST ||
        links->type.children->type.id != PN_UINT32 || entries.count / PN_MOST_LEVELS > node_count)
        return pn_corrupt(error, "its graph is malformed");
    PN_TRY(pn_index_file_read(file, nodes, entries, &out->nodes, error));
    PN_TRY(pn_array_init(&out->links, &links->type, NULL, error));
    pn_array_set_limit(&out->links, pn_index_file_most_bytes(file));
    PN_TRY(pn_index_file_read(file, links, entries, &out->links, error));
    if (!all_below(&out->nodes, node_count) || !all_below(out->links.children, node_count))
        return pn_corrupt(error, "its graph names a row that it does not have");
    find_levels(out, node_count);
    return PENNON_OK;
}

void pn_graph_release(pn_graph *graph) {
    pn_array_release(&graph->nodes);
    pn_array_release(&graph->links);
}

pn_rows pn_graph_links(const void *stored, size_t level, uint32_t node) {
    const pn_graph *graph = stored;
    size_t entry = node;
    if (level) {
        const uint32_t *nodes = numbers_of(&graph->nodes);
        entry = graph->level_starts[level];
        for (size_t left = graph->level_starts[level + 1] - entry; left > 1; left -= left / 2)
            entry += nodes[entry + left / 2] <= node ? left / 2 : 0;
        if (nodes[entry] != node) return (pn_rows){0};
    }
    size_t start = pn_array_offset(&graph->links, entry);
    size_t count = pn_array_offset(&graph->links, entry + 1) - start;
    return count ? (pn_rows){0, count, numbers_of(graph->links.children) + start} : (pn_rows){0};
}

static void prefetch_links(const void *graph, uint32_t node) {
    __builtin_prefetch(pn_graph_links(graph, 0, node).picks);
}

pennon_status pn_graph_walk(const pn_graph *graph, size_t width, pn_walk *walk,
                            pennon_error *error) {
    PN_TRY(pn_buffer_reset(&walk->seen, pn_bitmap_size(graph->level_starts[1]), error));
    PN_TRY(pn_buffer_reset(&walk->beam, width * sizeof(pn_visit), error));
    pn_beam near = {.visits = (pn_visit *)walk->beam.data, .width = pn_min(width, UPPER_WIDTH)};
    size_t top = graph->level_count - 1;
    const uint32_t *entry = numbers_of(&graph->nodes) + graph->level_starts[top];
    float distance;
    walk->measure(walk->user, (pn_rows){0, 1, entry}, &distance);
    pn_beam_insert(&near, distance, *entry);
    for (size_t level = top; level > 0; level--)
        pn_beam_walk(pn_graph_links, prefetch_links, graph, level, walk, &near);
    near.width = width;
    pn_beam_walk(pn_graph_links, prefetch_links, graph, 0, walk, &near);
    walk->beam.size = near.count * sizeof(pn_visit);
    return PENNON_OK;
}
