// A weft::CustomPrimitive as the passes see it.
#pragma once

#include <weft/primitive.h>

#include <cstdint>
#include <memory>

#include "ir/src/trace/trace.h"

namespace weft::transforms {

/// Each rule records the user's code in the current trace, and checks what it returned. It fails,
/// naming the primitive and the rule, if the user gave none.
class UserPrimitive final : public ir::Extension,
                            public std::enable_shared_from_this<UserPrimitive> {
 public:
  explicit UserPrimitive(CustomPrimitive::Definition definition);

  /// The primitive of a kExtension.
  static const UserPrimitive& of(const ir::Primitive& call);
  static ir::ExtensionPtr extension_of(const CustomPrimitive& handle) { return handle.primitive_; }

  const char* name() const override { return definition_.name.c_str(); }
  ir::Types infer(const ir::Types& inputs) const override;
  void run(const ir::Types& input_types, std::span<const void* const> inputs,
           const ir::Types& output_types, std::span<void* const> outputs) const override;

  /// The flagged inputs, and all the outputs, have `size` examples on axis 0.
  ir::Arrays batch(std::int64_t size, const ir::Arrays& inputs, const ir::Mask& batched) const;
  /// The outputs' tangents. No tangent may be absent.
  ir::Arrays jvp(const ir::Arrays& inputs, const ir::Arrays& outputs,
                 const ir::Arrays& tangents) const;
  /// The cotangents of the flagged inputs, which hold zeros. No cotangent may be absent.
  ir::Arrays transpose(const ir::Arrays& inputs, const ir::Mask& linear,
                       const ir::Arrays& cotangents) const;

 private:
  CustomPrimitive handle() const { return CustomPrimitive(shared_from_this()); }
  void require(bool present, const char* rule, const char* remedy) const;
  ir::Arrays apply(const char* rule, ir::ArrayFn call, const ir::Arrays& arguments,
                   const ir::Types& expected) const;

  CustomPrimitive::Definition definition_;
};

}  // namespace weft::transforms
