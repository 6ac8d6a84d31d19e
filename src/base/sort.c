/* A radix sort from the top. Each level spreads the range of its own keys over the buckets, so bits
 * that all of them share cost nothing. */
#include "base/sort.h"

enum { MOST_INSERTED = 32, MOST_DIGIT_BITS = 10 };

static void sort_by_insertion(pn_keyed *items, size_t count) {
    for (size_t i = 1; i < count; i++) {
        const pn_keyed next = items[i];
        size_t at = i;
        for (; at && items[at - 1].key > next.key; at--) items[at] = items[at - 1];
        items[at] = next;
    }
}

static unsigned bit_length(uint64_t value) { return 64 - (unsigned)__builtin_clzll(value); }

void pn_sort_keyed(pn_keyed *items, pn_keyed *spare, size_t count) {
    if (count <= MOST_INSERTED) {
        sort_by_insertion(items, count);
        return;
    }
    uint64_t least = items[0].key, most = least;
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++) {
        is_sorted &= items[i].key >= most;
        least = pn_min(least, items[i].key);
        most = pn_max(most, items[i].key);
    }
    if (is_sorted) return;

    unsigned range_bits = bit_length(most - least);
    unsigned shift = range_bits - pn_min(range_bits, pn_min(bit_length(count), MOST_DIGIT_BITS));
    size_t bucket_count = ((most - least) >> shift) + 1;
    uint32_t edges[(1 << MOST_DIGIT_BITS) + 1]; /* each bucket's start, and then its end */
    memset(edges, 0, (bucket_count + 1) * sizeof *edges);
    for (size_t i = 0; i < count; i++) edges[((items[i].key - least) >> shift) + 1]++;
    for (size_t b = 1; b < bucket_count; b++) edges[b] += edges[b - 1];
    for (size_t i = 0; i < count; i++) spare[edges[(items[i].key - least) >> shift]++] = items[i];
    memcpy(items, spare, count * sizeof *items);
    for (size_t b = 0, start = 0; shift && b < bucket_count; start = edges[b++])
        pn_sort_keyed(items + start, spare, edges[b] - start);
}

int pn_compare_u32(const void *a, const void *b) {
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}
