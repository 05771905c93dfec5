// A set of small integers that finds its k-th smallest member, quickly if that is near the one that it found last.
//
//     RankSet set(words, 1000);
//     for (const index_t rank : {7, 300, 64}) set.insert(rank);
//     set.select(1);  // 64
//     set.next(65);   // 300
//
// It has a bit for each integer. Above those are levels with a bit for each word of the level below that is not zero,
// so a search skips any empty range in a few steps.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "math/interval.hpp"

namespace mt::cpu {

class RankSet {
 public:
  using Word = std::uint64_t;

  /// No fewer than the words that a set of the integers below `limit` takes.
  static index_t words_for(index_t limit) { return limit / (word_bits / 2) + 2 * most_levels; }

  /// An empty set of integers below `limit`, in `words_for(limit)` words of the caller's.
  RankSet(Word* words, index_t limit)
      : absent_(math::round_up(limit, word_bits)), bottom_{words, word_of(absent_) + 1} {
    std::fill_n(words, words_for(limit), 0);
    // A member above all others ends every search, and keeps the word of `absent` from being zero.
    bottom_.insert(absent_ + 1);
  }

  /// An integer that may be inserted and erased at any time, to no effect. With it, gaps need no branch.
  [[nodiscard]] index_t absent() const { return absent_; }
  [[nodiscard]] index_t size() const { return size_; }

  void insert(index_t rank) {
    size_ += static_cast<index_t>(rank != absent_);
    below_ += static_cast<index_t>(rank < cursor_);
    bottom_.insert(rank);
  }

  void erase(index_t rank) {
    size_ -= static_cast<index_t>(rank != absent_);
    below_ -= static_cast<index_t>(rank < cursor_);
    bottom_.erase(rank);
  }

  /// The smallest member from `rank` on, which may be the limit; or a number above `absent()` if there is none.
  [[nodiscard]] index_t next(index_t rank) const { return bottom_.next(rank); }

  /// The member that has `k` smaller ones. `k` is below the size.
  [[gnu::always_inline]] index_t select(index_t k) {
    while (k < below_) {
      cursor_ = word_of(bottom_.previous(cursor_)) * word_bits;
      below_ -= total(running_counts(bottom_.words[word_of(cursor_)]));
    }
    for (;;) {
      const Word word = bottom_.words[word_of(cursor_)];
      const Word counts = running_counts(word);
      if (k < below_ + total(counts)) return cursor_ + select_bit(word, counts, static_cast<Word>(k - below_));
      below_ += total(counts);
      cursor_ = word_of(next(cursor_ + word_bits)) * word_bits;
    }
  }

 private:
  static constexpr index_t word_bits = 64;
  static constexpr index_t most_levels = 11;
  static constexpr Word each_byte = 0x0101010101010101;

  static index_t word_of(index_t rank) { return rank >> 6; }
  static Word bit_of(index_t rank) { return Word{1} << (rank & (word_bits - 1)); }

  /// The levels lie one after another, each with a word of zeros after it.
  struct Level {
    Word* words;
    index_t size;

    [[nodiscard]] Level above() const { return {words + size + 1, word_of(size - 1) + 1}; }

    void insert(index_t bit) const {
      for (Level level = *this;; level = level.above(), bit = word_of(bit)) {
        const Word before = level.words[word_of(bit)];
        level.words[word_of(bit)] = before | bit_of(bit);
        if (before != 0 || level.size == 1) return;
      }
    }

    void erase(index_t bit) const {
      for (Level level = *this; (level.words[word_of(bit)] &= ~bit_of(bit)) == 0; level = level.above()) {
        bit = word_of(bit);
      }
    }

    /// The first set bit from `bit` on, which must exist.
    [[nodiscard, gnu::always_inline]] index_t next(index_t bit) const {
      const Word rest = words[word_of(bit)] >> (bit & (word_bits - 1));
      if (rest != 0) return bit + std::countr_zero(rest);
      const index_t word = next_word(above(), word_of(bit) + 1);
      return word * word_bits + std::countr_zero(words[word]);
    }

    /// The last set bit before `bit`, which must exist.
    [[nodiscard, gnu::always_inline]] index_t previous(index_t bit) const {
      const Word rest = words[word_of(bit)] & (bit_of(bit) - 1);
      const index_t word = rest != 0 ? word_of(bit) : previous_word(above(), word_of(bit));
      return (word + 1) * word_bits - 1 - std::countl_zero(rest != 0 ? rest : words[word]);
    }
  };

  // By value and apart, so that the set itself stays in registers.
  [[gnu::noinline]] static index_t next_word(Level level, index_t bit) { return level.next(bit); }
  [[gnu::noinline]] static index_t previous_word(Level level, index_t bit) { return level.previous(bit); }

  /// In each byte, how many bits of `word` are set in that byte and the lower ones.
  static Word running_counts(Word word) {
    word -= (word >> 1U) & (0x55 * each_byte);
    word = (word & (0x33 * each_byte)) + ((word >> 2U) & (0x33 * each_byte));
    return ((word + (word >> 4U)) & (0x0f * each_byte)) * each_byte;
  }

  static index_t total(Word counts) { return static_cast<index_t>(counts >> 56U); }

  /// The place of the set bit that has `k` lower ones, with no branch: which bit that is cannot be predicted.
  static index_t select_bit(Word word, Word counts, Word k) {
    static constexpr auto in_byte = [] {
      std::array<std::array<std::uint8_t, 8>, 256> table{};
      for (unsigned byte = 0; byte < table.size(); ++byte) {
        for (unsigned rest = byte, found = 0; rest != 0; rest &= rest - 1) {
          table[byte][found++] = static_cast<std::uint8_t>(std::countr_zero(rest));
        }
      }
      return table;
    }();
    // The top bit of each byte whose running count is above `k`.
    const Word are_past = (counts + (0x7f - k) * each_byte) & (0x80 * each_byte);
    const int shift = std::countr_zero(are_past) - 7;
    return shift + in_byte[(word >> shift) & 0xffU][k - (((counts << 8U) >> shift) & 0xffU)];
  }

  index_t absent_;
  Level bottom_;
  index_t size_ = 0;
  index_t cursor_ = 0;  ///< the first integer of the word where the last `select` ended
  index_t below_ = 0;   ///< the members below the cursor
};

}  // namespace mt::cpu
