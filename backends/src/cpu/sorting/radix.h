// Stable radix sorts, of entries that have an unsigned key.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "backends/src/cpu/widest_vectors.h"
#include "backends/src/cpu/workers.h"
#include "backends/src/machine/machine.h"
#include "ir/src/array/storage.h"

namespace weft::backends::cpu {

/// The counters of a digit this wide, and a line for each, stay in the first level of cache.
inline constexpr int kDigitBits = 11;

template <class Key>
struct KeyRange {
  Key lowest = ~Key{0}, highest = 0;

  static KeyRange of(std::int64_t begin, std::int64_t end, auto key_at) {
    return with_widest_vectors([=] {
      Key least = ~Key{0}, most = 0;
      for (std::int64_t i = begin; i < end; ++i) {
        const Key key = key_at(i);
        least = key < least ? key : least;
        most = key > most ? key : most;
      }
      return KeyRange{least, most};
    });
  }
  int bits() const { return std::bit_width<Key>(highest - lowest); }
};

template <class Entry>
void insertion_sort(std::span<Entry> entries) {
  for (std::size_t i = 1; i < entries.size(); ++i) {
    const Entry entry = entries[i];
    std::size_t place = i;
    for (; place > 0 && entry.key < entries[place - 1].key; --place)
      entries[place] = entries[place - 1];
    entries[place] = entry;
  }
}

/// For entries that fit in cache. `spare` has room for as many. It sorts by the leading digits of
/// the keys' range, the least first, and then again wherever those tie.
template <class Entry>
void radix_sort(std::span<Entry> entries, Entry* spare) {
  constexpr int kMostPasses = 4;
  if (std::ssize(entries) <= 2 * kCpu.line_elements()) return insertion_sort(entries);
  const auto range = KeyRange<decltype(Entry::key)>::of(
      0, std::ssize(entries), [=](std::int64_t i) { return entries[i].key; });
  const int widest = std::min(static_cast<int>(std::bit_width(entries.size())) - 1, kDigitBits);
  const auto passes =
      static_cast<int>(std::min<std::int64_t>(ceil_div(range.bits(), widest), kMostPasses));
  if (passes == 0) return;
  const auto width =
      static_cast<int>(std::min<std::int64_t>(ceil_div(range.bits(), passes), widest));
  const int ignored = std::max(range.bits() - passes * width, 0);
  const auto lowest = range.lowest;
  std::span<Entry> from = entries, to(spare, entries.size());
  for (int pass = 0; pass < passes; ++pass, std::swap(from, to)) {
    const auto digit = [=, shift = ignored + pass * width](const Entry& entry) {
      return (entry.key - lowest) >> shift & ((1U << width) - 1);
    };
    std::array<std::uint32_t, 1 << kDigitBits> places;
    std::fill_n(places.begin(), 1 << width, 0);
    for (const Entry& entry : from) ++places[digit(entry)];
    std::exclusive_scan(places.begin(), places.begin() + (1 << width), places.begin(), 0U);
    for (const Entry entry : from) to[places[digit(entry)]++] = entry;
  }
  if (passes % 2 == 1) std::ranges::copy(from, entries.begin());
  const auto prefix = [&](std::size_t i) { return (entries[i].key - lowest) >> ignored; };
  for (std::size_t first = 0, end = 1; ignored > 0 && first < entries.size(); first = end++) {
    while (end < entries.size() && prefix(end) == prefix(first)) ++end;
    if (end - first > 1) radix_sort(entries.subspan(first, end - first), spare);
  }
}

/// Calls `write(rank, entry)` for each of the `length` entries that `read(position)` gives. The
/// tasks deal them into buckets by their first digit, and then take the buckets in turn.
template <class Read, class Write>
void bucket_sort(std::int64_t length, int tasks, int threads, Read read, Write write) {
  using Entry = decltype(read(0));
  constexpr int kBuckets = 2 << kDigitBits;
  const auto in_shares = [&](auto work) {
    on_workers(tasks, threads, [&](std::int64_t task) {
      work(task, length * task / tasks, length * (task + 1) / tasks);
    });
  };
  std::vector<KeyRange<decltype(Entry::key)>> ranges(tasks);
  in_shares([&, read](std::int64_t task, std::int64_t begin, std::int64_t end) {
    ranges[task] = ranges[task].of(begin, end, [=](std::int64_t i) { return read(i).key; });
  });
  auto range = ranges[0];
  for (const auto& [lowest, highest] : ranges)
    range = {std::min(range.lowest, lowest), std::max(range.highest, highest)};
  const auto bucket = [lowest = range.lowest, shift = std::max(range.bits() - kDigitBits - 1, 0)](
                          const Entry& entry) { return (entry.key - lowest) >> shift; };

  std::vector<std::array<std::uint32_t, kBuckets>> places(tasks);
  in_shares([&, read, bucket](std::int64_t task, std::int64_t begin, std::int64_t end) {
    std::array<std::uint32_t, kBuckets> counts{};
    for (std::int64_t i = begin; i < end; ++i) ++counts[bucket(read(i))];
    places[task] = counts;
  });
  std::vector<std::uint32_t> starts = {0};
  for (std::uint32_t b = 0, place = 0; b < kBuckets; ++b) {
    for (auto& own : places) place += std::exchange(own[b], place);
    if (place > starts.back()) starts.push_back(place);
  }
  const ir::Storage memory(length * static_cast<std::int64_t>(sizeof(Entry)));
  auto* const dealt = reinterpret_cast<Entry*>(memory.data());
  in_shares([&, read, bucket](std::int64_t task, std::int64_t begin, std::int64_t end) {
    auto own = places[task];
    for (std::int64_t i = begin; i < end; ++i) {
      const Entry entry = read(i);
      dealt[own[bucket(entry)]++] = entry;
    }
  });

  std::atomic<std::size_t> next = 1;
  on_workers(tasks, threads, [&, write](std::int64_t /*task*/) {
    std::vector<Entry> spare;
    for (std::size_t b = next++; b < starts.size(); b = next++) {
      const std::int64_t begin = starts[b - 1], end = starts[b];
      spare.resize(std::max<std::size_t>(spare.size(), end - begin));
      radix_sort(std::span(dealt + begin, dealt + end), spare.data());
      with_widest_vectors([=] {
        for (std::int64_t rank = begin; rank < end; ++rank) write(rank, dealt[rank]);
      });
    }
  });
}

}  // namespace weft::backends::cpu
