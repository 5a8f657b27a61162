// Trees: nested C++ values whose leaves are Arrays.
//
// A tree is an Array, a Static, or one of these holding trees: a plain aggregate, std::tuple,
// std::pair, std::array, std::vector, std::optional, std::map, or a class with WEFT_TREE.
// Trees must be copyable: a tree is rebuilt by copying one like it and replacing the leaves.
#pragma once

#include <weft/array.h>
#include <weft/detail/aggregate.h>
#include <weft/detail/same_value.h>
#include <weft/detail/unlisted.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

/// In the public part of a class that is not a plain aggregate: lists the members that hold its
/// trees. Error messages then call them by name. Other members are copied along, and jit traces
/// again whenever their bytes differ. For one that owns memory, such as a vector, that is at every
/// call, so wrap it in Static and list it.
#define WEFT_TREE(...)                                         \
  static constexpr const char* kWeftFieldNames = #__VA_ARGS__; \
  auto weft_fields() { return std::tie(__VA_ARGS__); }         \
  auto weft_fields() const { return std::tie(__VA_ARGS__); }

namespace weft {

/// A part of a tree that is not an array. Transforms pass it through untouched, and jit traces
/// again for each distinct value. T must be copyable and have `==`. Here -0.0 differs from 0.0, and
/// NaN is the same as NaN.
template <class T>
struct Static {
  T value;

  operator const T&() const { return value; }
  const T& operator*() const { return value; }
  const T* operator->() const { return &value; }
};

template <class T>
Static(T) -> Static<T>;

/// The empty tree: a scan with no inputs or outputs, or an argument that vmap does not map.
struct None {};
inline constexpr None none;  // NOLINT(readability-identifier-naming)

namespace detail {

using Leaves = std::vector<Array>;

/// The fewest digits that give the number back, as a float if `single`.
WEFT_API std::string number_text(double number, bool single);

/// A static value for a message, or nothing if there is no telling how to write it.
template <class T>
std::string static_text(const void* erased) {
  [[maybe_unused]] const T& value = *static_cast<const T*>(erased);
  if constexpr (std::is_same_v<T, bool>) {
    return value ? "true" : "false";
  } else if constexpr (std::is_integral_v<T>) {
    return std::to_string(value);
  } else if constexpr (std::is_enum_v<T>) {
    return std::to_string(static_cast<std::int64_t>(value));
  } else if constexpr (std::is_floating_point_v<T>) {
    return number_text(static_cast<double>(value), sizeof(T) == sizeof(float));
  } else if constexpr (std::is_same_v<T, std::string>) {
    return '"' + value + '"';
  } else {
    return {};
  }
}

/// What tells two trees of one C++ type apart, their leaves aside.
class WEFT_API Structure {
 public:
  void add_size(std::size_t size) { sizes_.push_back(size); }

  template <class T>
  void add_static(const T& value) {
    statics_.push_back({std::make_shared<const T>(value),
                        [](const void* a, const void* b) -> bool {
                          return same_value(*static_cast<const T*>(a), *static_cast<const T*>(b));
                        },
                        &static_text<T>});
  }

  /// A node that may have members outside its WEFT_TREE. Only jit asks for them, during the call.
  struct Unlisted {
    const void* node;
    UnlistedMembers (*members)(const void* node);
  };
  void add_unlisted(Unlisted node) { unlisted_.push_back(node); }

  /// These two keep the lists' memory.
  void clear() {
    sizes_.clear();
    statics_.clear();
    unlisted_.clear();
  }
  void swap(Structure& other) noexcept {
    sizes_.swap(other.sizes_);
    statics_.swap(other.statics_);
    unlisted_.swap(other.unlisted_);
  }

  /// Compares the sizes and the static values.
  bool operator==(const Structure& other) const;

  struct Erased {
    std::shared_ptr<const void> value;
    bool (*equal)(const void*, const void*);
    std::string (*text)(const void*);
  };

  /// All are in the order of `walk`.
  const std::vector<std::size_t>& sizes() const { return sizes_; }
  const std::vector<Erased>& statics() const { return statics_; }
  const std::vector<Unlisted>& unlisted() const { return unlisted_; }

 private:
  std::vector<std::size_t> sizes_;
  std::vector<Erased> statics_;
  std::vector<Unlisted> unlisted_;
};

/// One step from a node to its child.
struct PathStep {
  std::size_t index = 0;
  const char* field_names = nullptr;  // "a, b, c", of which this is number `index`
  std::string_view key;               // of a map with string keys
};

WEFT_API std::string to_string(const PathStep& step);

template <class T, template <class...> class Template>
inline constexpr bool kIsInstance = false;
template <template <class...> class Template, class... Args>
inline constexpr bool kIsInstance<Template<Args...>, Template> = true;

/// The defaults of a visitor for `walk`, which adds `leaf(Array&)`.
struct Visitor {
  void size(std::size_t /*size*/) {}
  void fixed(const auto& /*value*/) {}
  void unlisted(const auto& /*node*/) {}
  void enter(const PathStep& /*step*/) {}
  void leave() {}
  /// A plain aggregate's "a, b, c". Finding them costs compile time, so most visitors do without.
  template <class Aggregate>
  static const char* field_names() {
    return nullptr;
  }
};

/// Looks through pairs and tuples, so that this error comes before those that it causes.
template <class T>
inline constexpr bool kHoldsBareNumber = false;
template <template <class...> class Template, class... Parts>
  requires(kIsInstance<Template<Parts...>, std::pair> ||
           kIsInstance<Template<Parts...>, std::tuple>)
inline constexpr bool kHoldsBareNumber<Template<Parts...>> =
    std::disjunction_v<std::bool_constant<Number<Parts> || kHoldsBareNumber<Parts>>...>;

template <class T>
struct RefuseBareNumbers {
  static_assert(!kHoldsBareNumber<T>,
                "a C++ number inside a pair, a tuple, a struct or a container is not a tree: write "
                "weft::Array(0.0), or wrap it in weft::Static");
  static constexpr bool kOk = true;
};

/// Only a type that holds itself can come near it.
inline constexpr int kMaxTreeDepth = 256;
[[noreturn]] WEFT_API void fail_tree_too_deep();

template <class T, class V>
void walk(T& tree, V& visitor, int depth = 0) {
  if (depth > kMaxTreeDepth) fail_tree_too_deep();
  using Node = std::remove_const_t<T>;
  [[maybe_unused]] std::size_t index = 0;
  [[maybe_unused]] const char* names = nullptr;
  [[maybe_unused]] const auto child = [&](auto& subtree, std::string_view key = {}) {
    visitor.enter(PathStep{index++, names, key});
    walk(subtree, visitor, depth + 1);
    visitor.leave();
  };
  [[maybe_unused]] const auto children = [&](auto&... subtrees) { (child(subtrees), ...); };

  if constexpr (AnyArray<Node>) {
    visitor.leaf(tree);
  } else if constexpr (kIsInstance<Node, Static>) {
    visitor.fixed(tree.value);
  } else if constexpr (requires { tree.weft_fields(); }) {
    if constexpr (kMayHaveUnlisted<Node>) visitor.unlisted(tree);
    names = Node::kWeftFieldNames;
    std::apply(children, tree.weft_fields());
  } else if constexpr (kIsInstance<Node, std::vector>) {
    visitor.size(tree.size());
    for (auto& element : tree) child(element);
  } else if constexpr (kIsInstance<Node, std::optional>) {
    visitor.size(tree.has_value() ? 1 : 0);
    if (tree) walk(*tree, visitor, depth);
  } else if constexpr (kIsInstance<Node, std::map>) {
    visitor.size(tree.size());
    for (auto& entry : tree) {
      visitor.fixed(entry.first);
      if constexpr (std::is_same_v<typename Node::key_type, std::string>) {
        child(entry.second, entry.first);
      } else {
        child(entry.second);
      }
    }
  } else if constexpr (requires { std::tuple_size<Node>::value; }) {
    std::apply(children, tree);
  } else if constexpr (std::is_aggregate_v<Node>) {
    names = V::template field_names<Node>();
    with_fields(tree, children);
  } else if constexpr (Number<Node>) {
    static_assert(RefuseBareNumbers<std::tuple<Node>>::kOk);
  } else {
    static_assert(std::is_empty_v<Node> || std::is_same_v<Node, std::nullptr_t>,
                  "this type is not a tree: make it a weft::Array, wrap it in weft::Static, or "
                  "list its members with WEFT_TREE");
  }
}

/// Appends a tree's leaves, and describes the rest of it if asked.
template <class T>
void flatten(const T& tree, Leaves& leaves, Structure* structure = nullptr);

struct Releaser : Visitor {
  static void leaf(Array& x) { x = Array(); }
};

struct Flattener : Visitor {
  Leaves* leaves;
  Structure* structure;

  void leaf(const Array& x) const { leaves->push_back(x); }
  void size(std::size_t size) const {
    if (structure != nullptr) structure->add_size(size);
  }
  void fixed(const auto& value) const {
    if (structure != nullptr) structure->add_static(value);
  }
  template <class T>
  void unlisted(const T& node) const {
    if (structure != nullptr) structure->add_unlisted({std::addressof(node), &members_of<T>});
  }

  template <class T>
  static UnlistedMembers members_of(const void* node) {
    return unlisted_members<T>(*static_cast<const T*>(node), [](T& copy) {
      Releaser releaser;
      walk(copy, releaser);
    });
  }
};

template <class T>
void flatten(const T& tree, Leaves& leaves, Structure* structure) {
  Flattener visitor{{}, &leaves, structure};
  walk(tree, visitor);
}

/// A copy of `like` whose leaves come from `next`, which is advanced past them.
template <class T>
T rebuild(T like, const Array*& next) {
  struct : Visitor {
    const Array* next;
    void leaf(Array& x) { x = *next++; }
  } visitor{{}, next};
  walk(like, visitor);
  next = visitor.next;
  return like;
}

/// The things that `flatten` lists.
enum class TreePart : std::uint8_t { kLeaf, kSize, kStatic, kUnlisted };

struct WEFT_API PathFinder : Visitor {
  TreePart wanted;
  std::vector<std::string> stack, paths;

  void enter(const PathStep& step);
  void leave() { stack.pop_back(); }
  void leaf(const Array& /*x*/) { meet(TreePart::kLeaf); }
  void size(std::size_t /*size*/) { meet(TreePart::kSize); }
  void fixed(const auto& /*value*/) { meet(TreePart::kStatic); }
  void unlisted(const auto& /*node*/) { meet(TreePart::kUnlisted); }
  void meet(TreePart part);
};

/// Names each leaf, or each of another part, for an error message, as "root.weights[2]".
template <class T>
std::vector<std::string> leaf_paths(const T& tree, const std::string& root,
                                    TreePart part = TreePart::kLeaf) {
  PathFinder visitor{{}, part, {root}, {}};
  walk(tree, visitor);
  return visitor.paths;
}

/// A tree as it is, and a C++ number as a scalar Array.
template <class T, class Plain = std::remove_cvref_t<T>>
using AsTree = std::conditional_t<Number<Plain> || AnyArray<Plain>, Array, Plain>;

template <class T>
decltype(auto) as_tree(const T& x) {
  if constexpr (Number<T>) {
    return Array(x, Location{});  // an error must not cite this header
  } else {
    return static_cast<const AsTree<T>&>(x);
  }
}

WEFT_API void check_leaf_count(std::size_t wanted, std::size_t given, Location where);
WEFT_API void check_same_structure(const Structure& a, const Structure& b, Location where);

/// An argument that notes its caller's line, which a function that takes a pack could not.
template <class T>
struct Located {
  Located(const T& tree, Location where = Location::here()) : tree(tree), where(where) {}

  const T& tree;
  Location where;
};

template <class F, class T, class... Rest>
T map_leaves(F& f, [[maybe_unused]] Location where, const T& first, const Rest&... rest) {
  Leaves results;
  Structure structure;
  flatten(first, results, &structure);
  [[maybe_unused]] const auto matching_leaves = [&](const T& other) {
    Leaves others;
    Structure other_structure;
    flatten(other, others, &other_structure);
    check_same_structure(structure, other_structure, where);
    return others;
  };
  [&](const auto&... others) {
    for (std::size_t i = 0; i < results.size(); ++i) {
      results[i] = f(std::as_const(results[i]), others[i]...);
    }
  }(matching_leaves(rest)...);
  const Array* next = results.data();
  return rebuild(first, next);
}

}  // namespace detail

namespace tree {

/// The arrays in a tree: fields in declaration order, elements and map entries in their order.
template <class T>
[[nodiscard(WEFT_KEEP_RESULT)]] std::vector<Array> leaves(const T& tree) {
  std::vector<Array> result;
  detail::flatten(tree, result);
  return result;
}

/// A tree shaped as `like`, holding `leaves`.
template <class T>
[[nodiscard(WEFT_KEEP_RESULT)]] T unflatten(const T& like, const std::vector<Array>& leaves,
                                            Location where = Location::here()) {
  detail::check_leaf_count(tree::leaves(like).size(), leaves.size(), where);
  const Array* next = leaves.data();
  return detail::rebuild(like, next);
}

/// Applies `f` to each leaf of a tree.
template <class F, class T>
[[nodiscard(WEFT_KEEP_RESULT)]] T map(F&& f, const T& only) {
  return detail::map_leaves(f, {}, only);
}

/// Applies `f` to the corresponding leaves of trees that have the same structure.
template <class F, class T, std::same_as<T>... Rest>
[[nodiscard(WEFT_KEEP_RESULT)]] T map(F&& f, const T& first,
                                      detail::Located<std::type_identity_t<T>> second,
                                      const Rest&... rest) {
  return detail::map_leaves(f, second.where, first, second.tree, rest...);
}

}  // namespace tree
}  // namespace weft
