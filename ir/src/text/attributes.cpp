#include "ir/src/text/attributes.h"

#include <algorithm>
#include <array>
#include <concepts>
#include <type_traits>
#include <variant>

#include "ir/src/array/table.h"
#include "ir/src/core/context.h"
#include "ir/src/core/form.h"
#include "ir/src/core/origin.h"
#include "ir/src/text/literals.h"

namespace weft::ir {
namespace {

// An enum is written by name, and read by trying each value up to its last.

constexpr std::array kRoleNames = {"plain",  "steps",     "pieces",      "chunks",
                                   "replay", "own_index", "index_below", "idle_write"};

std::string word_for(DType dtype) { return to_string(dtype); }
std::string word_for(ScalarOp op) { return info(op).name; }
std::string word_for(Role role) { return kRoleNames.at(static_cast<std::size_t>(role)); }
std::string word_for(auto kind) { return name(kind); }

constexpr int num_values(DType /*any*/) { return kDTypeCount; }
constexpr int num_values(ScalarOp /*any*/) { return kScalarOpCount; }
constexpr int num_values(Role /*any*/) { return kRoleNames.size(); }
constexpr int up_to(auto last) { return static_cast<int>(last) + 1; }
constexpr int num_values(CustomAttrs::Kind /*any*/) { return up_to(CustomAttrs::Kind::kLinear); }
constexpr int num_values(EffectAttrs::Kind /*any*/) { return up_to(EffectAttrs::Kind::kCallback); }
constexpr int num_values(CollectiveAttrs::Kind /*any*/) {
  return up_to(CollectiveAttrs::Kind::kPermute);
}

template <class T>
concept Enum = std::is_enum_v<T>;

/// An Origin, laid out for `visit`.
struct OriginFields {
  bool backward = false;
  Role role = Role::kPlain;
  std::int64_t size = 0;
  std::int64_t offset = 0;
  Shape shape;
  AxisList lane_axes;
  Shape lane_offsets;
  AxisList lane_awaits;  // without the zeros at its end

  void visit(auto&& field) const {
    field("backward", backward);
    field("role", role);
    field("size", size);
    field("offset", offset);
    field("shape", shape);
    field("lane_axes", lane_axes);
    field("lane_offsets", lane_offsets);
    field("lane_awaits", lane_awaits);
  }
};

std::string value_text(bool flag) { return flag ? "true" : "false"; }
std::string value_text(const std::string& text) { return in_quotes(text); }
std::string value_text(const Literal& literal) { return text_of(literal); }

std::string value_text(const ExtensionPtr& extension) {
  if (extension == nullptr) return "";
  const auto* table = dynamic_cast<const Table*>(extension.get());
  if (table == nullptr) return in_quotes(extension->name());
  return cat(table->elements().type(), text_of_elements(table->elements()));
}

template <class T>
std::string value_text(const T& value) {
  if constexpr (Enum<T>) {
    return word_for(value);
  } else {
    return cat(value);
  }
}

std::vector<Attribute> fields_of(const auto& attrs) {
  std::vector<Attribute> fields;
  attrs.visit([&]<class T>(const char* name, const T& value) {
    fields.push_back(
        {name, value_text(value), std::same_as<T, bool>, Enum<T> || std::same_as<T, Literal>});
  });
  return fields;
}

std::string text_of_changes(const std::vector<Attribute>& fields,
                            const std::vector<Attribute>& implied, bool show_choices) {
  std::string text;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const Attribute& field = fields[i];
    if (field.value == implied[i].value && !(show_choices && field.is_choice)) continue;
    const bool is_bare = field.is_flag && field.value == "true";
    text += cat(" ", field.name, is_bare ? "" : "=" + field.value);
  }
  return text;
}

/// Reads a value of each type that an attribute can have.
struct ValueReader {
  Scanner& in;
  const Extensions& extensions;

  void read(bool& flag) const { flag = parse_literal(in, boolean).bits != 0; }
  void read(std::string& text) const { text = in.quoted("a string"); }
  void read(Literal& literal) const { literal = parse_literal(in, literal.dtype); }
  void read(Type& type) const { type = parse_type(in); }

  template <std::integral T>
  void read(T& number) const {
    number = in.integer<T>("an integer in range");
  }

  template <Enum T>
  void read(T& choice) const {
    const std::string_view word = in.word("a name");
    for (int i = 0; i < num_values(choice); ++i) {
      choice = static_cast<T>(i);
      if (word == word_for(choice)) return;
    }
    in.reject_last(cat("a name such as ", word_for(T{})));
  }

  template <class T>
  void read(std::vector<T>& list) const {
    in.list('[', ']', [&] { read(list.emplace_back()); });
  }

  void read(ExtensionPtr& extension) const {
    if (in.at_word()) {
      const Type type = parse_type(in);
      extension = std::make_shared<const Table>(parse_elements(in, type));
      return;
    }
    const std::string name = in.quoted("a primitive's name");
    const auto found = std::ranges::find(extensions, name, &Extension::name);
    if (found == extensions.end()) {
      fail("there is no primitive ", excerpt(name), ".\n  Pass it in the list of primitives.");
    }
    extension = *found;
  }
};

/// Reads what follows an attribute's name. False if `attrs` has none of that name.
bool read_field(const ValueReader& reader, std::string_view wanted, auto& attrs) {
  bool found = false;
  attrs.visit([&]<class T>(const char* name, T& member) {
    if (name != wanted) return;
    found = true;
    auto& value = const_cast<std::remove_const_t<T>&>(member);  // `visit` is const; `attrs` is not
    if constexpr (std::same_as<T, const bool>) {
      value = true;
      if (reader.in.peek() != '=') return;
    }
    reader.in.expect('=');
    reader.read(value);
  });
  return found;
}

void read_fields(const ValueReader& reader, const char* owner, auto& attrs) {
  Scanner& in = reader.in;
  std::vector<std::string_view> seen;
  while (in.at_word() && in.peek_word() != "at" && in.peek_word() != "return") {
    const std::string_view name = in.word("an attribute");
    if (contains(seen, name)) fail("the attribute ", name, " is given twice.");
    if (!read_field(reader, name, attrs)) {
      fail(owner, " has no attribute ", excerpt(name), " in this release of weft.");
    }
    seen.push_back(name);
  }
}

}  // namespace

const char* text_name(const Primitive& primitive) {
  return primitive.op == Op::kMap ? info(primitive.as<MapAttrs>().op).name : name(primitive.op);
}

Primitive primitive_named(std::string_view word, const Types& outputs) {
  const DType dtype = outputs.empty() ? f32 : outputs[0].dtype;
  if (word == name(Op::kConstant)) return {Op::kConstant, ConstantAttrs{{dtype}}};
  for (int i = 0; i < kScalarOpCount; ++i) {
    const ScalarOpInfo& row = info(static_cast<ScalarOp>(i));
    if (word != row.name) continue;
    return {Op::kMap, MapAttrs{row.op, row.result == ResultRule::kGiven ? dtype : MapAttrs{}.to}};
  }
  for (int i = 0; i < kOpCount; ++i) {
    const auto op = static_cast<Op>(i);
    if (word == name(op) && op != Op::kMap) return {op, form_of(op).defaults};
  }
  fail("there is no op ", excerpt(word), " in this release of weft.");
}

std::vector<Attribute> attributes_of(const Primitive& primitive) {
  return std::visit([](const auto& attrs) { return fields_of(attrs); }, primitive.attrs);
}

std::string text_of_attributes(const Primitive& primitive, const Types& outputs) {
  return text_of_changes(attributes_of(primitive),
                         attributes_of(primitive_named(text_name(primitive), outputs)),
                         /*show_choices=*/primitive.op != Op::kMap);
}

void parse_attributes(Scanner& in, Primitive& primitive, const Extensions& extensions) {
  const char* owner = text_name(primitive);
  std::visit([&](auto& attrs) { read_fields({in, extensions}, owner, attrs); }, primitive.attrs);
}

std::string text_of(const Origin& origin) {
  AxisList awaits = each(origin.lanes, [](const Lane& lane) { return lane.awaited; });
  while (!awaits.empty() && awaits.back() == 0) awaits.pop_back();
  const OriginFields fields{origin.backward,
                            origin.role,
                            origin.size,
                            origin.offset,
                            origin.shape,
                            each(origin.lanes, [](const Lane& lane) { return lane.axis; }),
                            each(origin.lanes, [](const Lane& lane) { return lane.offset; }),
                            awaits};
  const std::string text =
      text_of_changes(fields_of(fields), fields_of(OriginFields{}), /*show_choices=*/false);
  return cat("{", text.empty() ? "" : text.substr(1), "}");
}

std::shared_ptr<const Origin> parse_origin(Scanner& in) {
  OriginFields fields;
  in.expect('{');
  read_fields({in, {}}, "an origin", fields);
  in.expect('}');
  check_size({boolean, fields.shape});
  if (fields.lane_axes.size() != fields.lane_offsets.size()) {
    fail("an origin needs one of lane_offsets for each of lane_axes.");
  }
  auto origin = std::make_shared<Origin>();
  origin->backward = fields.backward;
  origin->role = fields.role;
  origin->size = fields.size;
  origin->offset = fields.offset;
  origin->shape = fields.shape;
  fields.lane_awaits.resize(fields.lane_axes.size());
  for (int i = 0; i < count(fields.lane_axes); ++i) {
    check_count("a lane's axis", fields.lane_axes[i], {-1, count(fields.shape) - 1});
    origin->lanes.push_back({fields.lane_axes[i], fields.lane_offsets[i], fields.lane_awaits[i]});
  }
  return origin;
}

}  // namespace weft::ir
