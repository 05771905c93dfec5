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
  RankSet(Word* words, index_t limit) : absent_(math::round_up(limit, word_bits)) {
    index_t size = absent_ + word_bits;
    for (int level = 0; size > 1; ++level) {
      size = math::divide_up(size, word_bits);
      levels_[level] = words;
      words = std::fill_n(words, size + 1, 0);
      top_ = level;
    }
    // A member above all others ends every search, and keeps the word of `absent` from being zero.
    insert(absent_ + 1);
    size_ = 0;
  }

  /// An integer that may be inserted and erased at any time, to no effect. With it, gaps need no branch.
  [[nodiscard]] index_t absent() const { return absent_; }
  [[nodiscard]] index_t size() const { return size_; }

  void insert(index_t rank) {
    size_ += static_cast<index_t>(rank != absent_);
    below_ += static_cast<index_t>(rank < cursor_);
    for (int level = 0; level <= top_; ++level, rank = word_of(rank)) {
      Word& word = levels_[level][word_of(rank)];
      const Word before = word;
      word = before | bit_of(rank);
      if (before != 0) [[likely]] {
        break;
      }
    }
  }

  void erase(index_t rank) {
    size_ -= static_cast<index_t>(rank != absent_);
    below_ -= static_cast<index_t>(rank < cursor_);
    for (int level = 0; (levels_[level][word_of(rank)] &= ~bit_of(rank)) == 0; ++level) rank = word_of(rank);
  }

  /// The smallest member from `rank` on, which may be the limit; or a number above `absent()` if there is none.
  [[nodiscard]] index_t next(index_t rank) const {
    int level = 0;
    Word rest = 0;
    while ((rest = levels_[level][word_of(rank)] & (0 - bit_of(rank))) == 0) {
      rank = word_of(rank) + 1;
      ++level;
    }
    rank = word_of(rank) * word_bits + std::countr_zero(rest);
    while (level-- > 0) rank = rank * word_bits + std::countr_zero(levels_[level][rank]);
    return rank;
  }

  /// The member that has `k` smaller ones. `k` is below the size.
  index_t select(index_t k) {
    while (k < below_) {
      cursor_ = word_of(previous(cursor_)) * word_bits;
      below_ -= total(running_counts(levels_[0][word_of(cursor_)]));
    }
    for (;;) {
      const Word word = levels_[0][word_of(cursor_)];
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

  /// The largest member below `rank`, which must exist.
  [[nodiscard]] index_t previous(index_t rank) const {
    int level = 0;
    Word rest = 0;
    while ((rest = levels_[level][word_of(rank)] & (bit_of(rank) - 1)) == 0) {
      rank = word_of(rank);
      ++level;
    }
    const auto highest_bit = [](Word word) { return word_bits - 1 - std::countl_zero(word); };
    rank = word_of(rank) * word_bits + highest_bit(rest);
    while (level-- > 0) rank = rank * word_bits + highest_bit(levels_[level][rank]);
    return rank;
  }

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

  Word* levels_[most_levels] = {};
  int top_ = 0;
  index_t absent_;
  index_t size_ = 0;
  index_t cursor_ = 0;  ///< the first integer of the word where the last `select` ended
  index_t below_ = 0;   ///< the members below the cursor
};

}  // namespace mt::cpu
