#include "expr/functions/text/md5.h"

enum { BLOCK = 64, LENGTH_SIZE = 8 };

/* Entry i is the whole part of |sin(i + 1)| * 2^32. */
static const uint32_t SINES[64] = {
    0xd76aa478, 0xe8c7b756, 0x242070db, 0xc1bdceee, 0xf57c0faf, 0x4787c62a, 0xa8304613, 0xfd469501,
    0x698098d8, 0x8b44f7af, 0xffff5bb1, 0x895cd7be, 0x6b901122, 0xfd987193, 0xa679438e, 0x49b40821,
    0xf61e2562, 0xc040b340, 0x265e5a51, 0xe9b6c7aa, 0xd62f105d, 0x02441453, 0xd8a1e681, 0xe7d3fbc8,
    0x21e1cde6, 0xc33707d6, 0xf4d50d87, 0x455a14ed, 0xa9e3e905, 0xfcefa3f8, 0x676f02d9, 0x8d2a4c8a,
    0xfffa3942, 0x8771f681, 0x6d9d6122, 0xfde5380c, 0xa4beea44, 0x4bdecfa9, 0xf6bb4b60, 0xbebfbc70,
    0x289b7ec6, 0xeaa127fa, 0xd4ef3085, 0x04881d05, 0xd9d4d039, 0xe6db99e5, 0x1fa27cf8, 0xc4ac5665,
    0xf4292244, 0x432aff97, 0xab9423a7, 0xfc93a039, 0x655b59c3, 0x8f0ccc92, 0xffeff47d, 0x85845dd1,
    0x6fa87e4f, 0xfe2ce6e0, 0xa3014314, 0x4e0811a1, 0xf7537e82, 0xbd3af235, 0x2ad7d2bb, 0xeb86d391};

static void add_block(uint32_t state[4], const uint8_t *block) {
    static const uint8_t turns[4][4] = {
        {7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};
    static const uint8_t first_word[4] = {0, 1, 5, 0}, word_step[4] = {1, 5, 3, 7};
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3];
#pragma GCC unroll 64
    for (size_t i = 0; i < 64; i++) {
        size_t round = i / 16, word = (first_word[round] + word_step[round] * i) % 16;
        uint32_t mixed = round == 0   ? (b & c) | (~b & d)
                         : round == 1 ? (b & d) | (c & ~d)
                         : round == 2 ? b ^ c ^ d
                                      : c ^ (b | ~d);
        uint32_t sum = a + mixed + SINES[i] + (uint32_t)pn_load(block + 4 * word, 4);
        unsigned turn = turns[round][i % 4];
        a = d;
        d = c;
        c = b;
        b += sum << turn | sum >> (32 - turn);
    }
    state[0] += a;
    state[1] += b;
    state[2] += c;
    state[3] += d;
}

void pn_md5(pn_bytes message, uint8_t digest[PN_MD5_SIZE]) {
    uint32_t state[4] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476};
    size_t rest = message.size % BLOCK, whole = message.size - rest;
    for (size_t at = 0; at < whole; at += BLOCK) add_block(state, message.data + at);

    /* The message is followed by a 1 bit, zeros, and its length in bits at the end of a block. */
    uint8_t tail[2 * BLOCK] = {0};
    size_t tail_size = pn_round_up(rest + 1 + LENGTH_SIZE, BLOCK);
    pn_copy(tail, message.data + whole, rest);
    tail[rest] = 0x80;
    pn_store_uint(tail + tail_size - LENGTH_SIZE, message.size * 8, LENGTH_SIZE);
    for (size_t at = 0; at < tail_size; at += BLOCK) add_block(state, tail + at);
    memcpy(digest, state, PN_MD5_SIZE);
}
