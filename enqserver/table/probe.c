#include "enqserver/table/probe.h"

#include <unistr.h>

static const uint8_t wildcard_utf8[] = {0xEF, 0xBF, 0xBF};

static inline bool wildcard_at(Bytes text, size_t at) {
    return at + sizeof wildcard_utf8 <= text.len &&
           memcmp(text.data + at, wildcard_utf8, sizeof wildcard_utf8) == 0;
}

// Reads one character as a word.
static inline uint32_t next_word(Bytes text, size_t *at) {
    if (*at >= text.len)
        return ' ';
    if (wildcard_at(text, *at)) {
        *at += sizeof wildcard_utf8;
        return WILDCARD_WORD;
    }
    ucs4_t character;
    *at += u8_mbtouc(&character, text.data + *at, text.len - *at);
    return character;
}

void probe_decode(Probe *probe) {
    Bytes text = probe->argument.bytes;
    size_t count = 0;
    bool generic = false;
    for (size_t at = 0; at < text.len; count++) {
        uint32_t word = next_word(text, &at);
        uint8_t not_ascii = word == WILDCARD_WORD ? NARROW_WILDCARD : NARROW_OTHER;
        probe->words[count] = word;
        probe->narrow_bytes[count] = word < 0x80 ? word : not_ascii;
        generic |= word == WILDCARD_WORD;
    }
    probe->generic = generic;
    probe->narrow = bytes_of(probe->narrow_bytes, count);
}

Difference key_compare_characters(const Key *key, const Probe *probe, bool overlap) {
    if (key->name != probe->name)
        return difference_in(0, key->name, probe->name);
    Bytes text = key_argument(key);
    for (size_t at = 0, chars = 0; at < text.len || chars < probe->narrow.len;) {
        // Passes over equal ASCII, and stops at anything else.
        uint64_t eight = load_padded(text, at), narrow = load_padded(probe->narrow, chars);
        uint64_t stops = (eight ^ narrow) & (overlap ? fixed_bits(narrow) : UINT64_MAX);
        stops |= eight & EACH_BYTE(0x80);
        if (!stops) {
            at += 8;
            chars += 8;
            continue;
        }
        at += __builtin_ctzll(stops) / 8;
        chars += __builtin_ctzll(stops) / 8;
        unsigned word = ARGUMENT_WORD + chars++;
        uint32_t stored = next_word(text, &at), wanted = probe_word(probe, word);
        if (stored != wanted && !(overlap && (stored == WILDCARD_WORD || wanted == WILDCARD_WORD)))
            return difference_in(word, stored, wanted);
        for (; overlap && wildcard_at(text, at); chars++)
            at += sizeof wildcard_utf8;
    }
    return (Difference){.position = END_POSITION};
}

Difference key_compare(const Key *key, const Probe *probe) {
    Difference difference = key_compare_argument(key, probe, false);
    if (difference.position != END_POSITION)
        return difference;
    if (key->mode != probe->mode)
        return difference_in(MODE_WORD, key->mode, probe->mode);
    if (key->order >> 32 != probe->order >> 32)
        return difference_in(ORDER_WORD, key->order >> 32, probe->order >> 32);
    return key->order == probe->order ? difference
                                      : difference_in(ORDER_WORD + 1, key->order, probe->order);
}

bool texts_overlap(Text a, Text b) {
    if (a.ascii && b.ascii)
        return bytes_equal(a.bytes, b.bytes);
    for (size_t in_a = 0, in_b = 0; in_a < a.bytes.len || in_b < b.bytes.len;) {
        uint32_t one = next_word(a.bytes, &in_a), other = next_word(b.bytes, &in_b);
        if (one != other && one != WILDCARD_WORD && other != WILDCARD_WORD)
            return false;
    }
    return true;
}
