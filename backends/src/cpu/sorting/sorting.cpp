// Each element becomes an unsigned key in the same order. Many short rows go through a sorting
// network side by side, a few ranks are picked out by a threshold, and the rest is radix sorting.
#include "backends/src/cpu/sorting/sorting.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <type_traits>
#include <vector>

#include "backends/src/cpu/sorting/network.h"
#include "backends/src/cpu/sorting/radix.h"
#include "backends/src/cpu/widest_vectors.h"
#include "ir/src/core/memory_limit.h"

namespace weft::backends::cpu {
namespace {

/// Elements are read as their bits, so that the dtypes of one width share their code.
template <class Key>
class Order {
 public:
  explicit Order(DType dtype)
      : sign_(ir::is(dtype, ir::kUnsignedKind) ? 0 : kSign),
        magnitude_(ir::is_float(dtype) ? kSign - 1 : 0) {}

  /// Tells -0 from +0 and one NaN from another, and so can be undone.
  Key exact(Key bits) const { return mirrored(bits) ^ sign_; }
  Key element(Key key) const { return mirrored(key ^ sign_); }

  bool is_nan(Key bits) const { return (bits & magnitude_) > kInfinity; }
  bool is_negative_zero(Key bits) const { return (bits == kSign) & (magnitude_ != 0); }
  /// The same for elements that tie.
  Key key(Key bits) const {
    return is_nan(bits) ? ~Key{0} : exact(is_negative_zero(bits) ? 0 : bits);
  }

 private:
  using Float = std::conditional_t<sizeof(Key) == 4, float, double>;
  static constexpr Key kSign = ~(~Key{0} >> 1);
  static constexpr Key kInfinity = std::bit_cast<Key>(std::numeric_limits<Float>::infinity());

  Key mirrored(Key bits) const { return bits ^ (magnitude_ & -(bits >> (8 * sizeof(Key) - 1))); }

  Key sign_, magnitude_;
};

template <class Key>
struct Bare {
  Key key;
};

template <class Key>
struct Placed {
  Key key;
  std::uint32_t position;

  auto operator<=>(const Placed&) const = default;
};

/// Whether `test` holds for any number from `begin` up to `end`. It has no branch, and vectorises.
bool holds_for_any(std::int64_t begin, std::int64_t end, auto test) {
  unsigned found = 0;
#pragma GCC unroll 1
  for (std::int64_t i = begin; i < end; ++i) found |= test(i) ? 1U : 0U;
  return found != 0;
}

/// The `count` least of the entries, in order. Few get past the greatest of the least so far.
template <class Key>
std::vector<Placed<Key>> least(std::int64_t count, std::int64_t length, auto key_at) {
  std::vector<Placed<Key>> kept;
  const auto add = [&](std::int64_t i) {
    kept.push_back({key_at(i), static_cast<std::uint32_t>(i)});
  };
  const auto trim = [&] {
    std::ranges::nth_element(kept, kept.begin() + count - 1);
    kept.resize(count);
    return kept.back().key;
  };
  std::int64_t i = 0;
  for (; i < count + (length - count) % kCpu.line_elements(); ++i) add(i);
  for (Key bound = trim(); i < length; i += kCpu.line_elements()) {
    i = with_widest_vectors([=] {
      const auto passes = [=](std::int64_t at) { return key_at(at) < bound; };
      std::int64_t line = i;
      while (line + kCpu.line_elements() < length &&
             !holds_for_any(line, line + kCpu.line_elements(), passes))
        line += kCpu.line_elements();
      return line;
    });
    for (std::int64_t at = i; at < i + kCpu.line_elements(); ++at) {
      if (key_at(at) < bound) add(at);
    }
    if (std::ssize(kept) >= 2 * count) bound = trim();
  }
  trim();
  std::ranges::sort(kept);
  return kept;
}

/// Some rows, and the tasks that may share each. `read` and `write` take a row's start first.
struct Rows {
  std::int64_t begin, end, length;
  int tasks, threads;

  template <class Key>
  bool suit_a_network() const {
    return length * kCpu.line_bytes <= kCpu.far_bytes / 4 && end - begin >= kKeyLanes<Key> / 2;
  }

  template <class Key>
  void by_network(auto read, auto write) const {
    const std::int64_t size = length * kKeyLanes<Key>;
    const ir::Storage memory(2 * size * static_cast<std::int64_t>(sizeof(Key)));
    Key* const keys = reinterpret_cast<Key*>(memory.data());
    std::fill_n(keys, size, 0);
    with_widest_vectors([=, begin = begin, end = end, length = length] {
      for (std::int64_t first = begin; first < end; first += kKeyLanes<Key>) {
        const auto for_each_key = [&](auto visit) {
          for (std::int64_t row = first; row < std::min(end, first + kKeyLanes<Key>); ++row) {
            for (std::int64_t i = 0; i < length; ++i)
              visit(row * length, i, keys[(row - first) * length + i]);
          }
        };
        for_each_key([=](std::int64_t row, std::int64_t i, Key& key) { key = read(row, i); });
        sort_side_by_side(keys, keys + size, length);
        for_each_key(write);
      }
    });
  }

  void by_radix(auto read, auto write) const {
    using Entry = decltype(read(0, 0));
    const bool is_long = length * static_cast<std::int64_t>(sizeof(Entry)) > kCpu.far_bytes / 2;
    std::vector<Entry> entries(is_long ? 0 : 2 * length);
    for (std::int64_t row = begin * length; row < end * length; row += length) {
      if (is_long) {
        bucket_sort(
            length, tasks, threads, [=](std::int64_t i) { return read(row, i); },
            [=](std::int64_t rank, const Entry& entry) { write(row, rank, entry); });
        continue;
      }
      for (std::int64_t i = 0; i < length; ++i) entries[i] = read(row, i);
      radix_sort(std::span(entries).first(length), entries.data() + length);
      for (std::int64_t rank = 0; rank < length; ++rank) write(row, rank, entries[rank]);
    }
  }
};

/// Calls `write(row, rank, position)`.
template <class Key>
void rank_all(const Rows& rows, Order<Key> order, const Key* in, auto write) {
  if (sizeof(Key) == 4 && rows.suit_a_network<std::uint64_t>()) {
    // With its position after it no key equals another, so any sort is stable.
    return rows.by_network<std::uint64_t>(
        [=](std::int64_t row, std::int64_t i) {
          return std::uint64_t{order.key(in[row + i])} << 32 | i;
        },
        [=](std::int64_t row, std::int64_t rank, std::uint64_t key) {
          write(row, rank, static_cast<std::uint32_t>(key));
        });
  }
  rows.by_radix(
      [=](std::int64_t row, std::int64_t i) {
        return Placed<Key>{order.key(in[row + i]), static_cast<std::uint32_t>(i)};
      },
      [=](std::int64_t row, std::int64_t rank, const Placed<Key>& entry) {
        write(row, rank, entry.position);
      });
}

template <class Key>
void sort_as(const Rows& rows, Order<Key> order, const Key* in, Key* out) {
  // Only zeros and NaNs can tie and yet differ. Without them the keys alone will do.
  const auto is_odd = [=](std::int64_t i) {
    return int{order.is_nan(in[i])} + int{order.is_negative_zero(in[i])} != 0;
  };
  const bool has_odd = with_widest_vectors(
      [=] { return holds_for_any(rows.begin * rows.length, rows.end * rows.length, is_odd); });
  const auto read = [=](std::int64_t row, std::int64_t at) { return order.exact(in[row + at]); };
  const auto write = [=](std::int64_t row, std::int64_t rank, Key key) {
    out[row + rank] = order.element(key);
  };
  if (has_odd) {
    rank_all(rows, order, in, [=](std::int64_t row, std::int64_t rank, std::uint32_t position) {
      out[row + rank] = in[row + position];
    });
  } else if (rows.suit_a_network<Key>()) {
    rows.by_network<Key>(read, write);
  } else {
    rows.by_radix(
        [=](std::int64_t row, std::int64_t at) { return Bare<Key>{read(row, at)}; },
        [=](std::int64_t row, std::int64_t rank, Bare<Key> entry) { write(row, rank, entry.key); });
  }
}

template <class Key>
void argsort_as(const Rows& rows, Order<Key> order, const Key* in, std::uint32_t* out,
                const Shape& ranks) {
  const std::int64_t length = rows.length, last = length - 1;
  const bool from_start = ir::is_thin(ranks[1], length);
  if (!from_start && !ir::is_thin(length - ranks[0], length)) {
    return rank_all(rows, order, in,
                    [=](std::int64_t row, std::int64_t rank, std::uint32_t position) {
                      out[row + rank] = position;
                    });
  }
  for (std::int64_t row = rows.begin * length; row < rows.end * length && ranks[0] < ranks[1];
       row += length) {
    const auto forwards = [=](std::int64_t i) { return order.key(in[row + i]); };
    const auto backwards = [=](std::int64_t i) -> Key { return ~order.key(in[row + last - i]); };
    const auto found = from_start ? least<Key>(ranks[1], length, forwards)
                                  : least<Key>(length - ranks[0], length, backwards);
    for (std::int64_t i = 0; i < std::ssize(found); ++i) {
      out[row + (from_start ? i : last - i)] =
          from_start ? found[i].position : last - found[i].position;
    }
  }
}

/// Calls `sort(rows, order, elements)` for each task's rows; or, with too few, for all of them.
void share_rows(const ArrayCall& call, const std::byte* elements, auto sort) {
  const Type& type = call.operands[0];
  if (type.size() == 0) return;
  const std::int64_t length = type.shape.back(), count = type.size() / length;
  const int shares = static_cast<int>(std::min<std::int64_t>(count, call.tasks));
  ir::reporting_exhaustion([&] {
    on_workers(shares, call.threads, [&](std::int64_t share) {
      const Rows rows{count * share / shares, count * (share + 1) / shares, length,
                      call.tasks / shares, call.threads};
      if (ir::byte_width(type.dtype) == 4) {
        sort(rows, Order<std::uint32_t>(type.dtype),
             reinterpret_cast<const std::uint32_t*>(elements));
      } else {
        sort(rows, Order<std::uint64_t>(type.dtype),
             reinterpret_cast<const std::uint64_t*>(elements));
      }
    });
  });
}

}  // namespace

void sort_rows(const ArrayCall& call, std::span<std::byte* const> buffers) {
  share_rows(call, buffers[0], [&]<class Key>(const Rows& rows, Order<Key> order, const Key* in) {
    sort_as(rows, order, in, reinterpret_cast<Key*>(buffers[1]));
  });
}

void argsort_rows(const ArrayCall& call, std::span<std::byte* const> buffers) {
  share_rows(call, buffers[0], [&](const Rows& rows, auto order, const auto* in) {
    argsort_as(rows, order, in, reinterpret_cast<std::uint32_t*>(buffers[1]), call.attributes);
  });
}

}  // namespace weft::backends::cpu
