// Tensors from nested braced lists.
#include <cstring>
#include <utility>

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "ops/planes.hpp"

namespace mt::detail {
namespace {

constexpr const char* call = "MaskedTensor";

/// Appends the leaves below `node`, which stands at depth `axis` of a literal whose first items have `shape`.
void collect(const Literal& node, const Shape& shape, std::size_t axis, std::vector<const Literal*>& leaves) {
  const bool is_list = node.kind == Literal::Kind::list;
  if (is_list != (axis < shape.size()) || (is_list && std::ssize(node.items) != shape[axis])) {
    fail<ShapeError>(call, "the literal starts as shape ", shape, " but has ",
                     is_list ? text("a list of ", node.items.size()) : "a single element", " along axis ", axis,
                     "; fill short rows with na");
  }
  if (!is_list) leaves.push_back(&node);
  for (const Literal& item : node.items) collect(item, shape, axis + 1, leaves);
}

}  // namespace

Tensor from_literal(DType dtype, const Literal& literal) {
  Shape shape;
  for (const Literal* node = &literal; node->kind == Literal::Kind::list; node = &node->items.front()) {
    shape.push_back(std::ssize(node->items));
    if (node->items.empty()) break;
  }
  std::vector<const Literal*> leaves;
  collect(literal, shape, 0, leaves);

  const Frame frame{call, Device::cpu(), shape};
  Plane data = frame.allocate(dtype);
  Plane mask = frame.allocate(DType::boolean);
  bool has_gaps = false;
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    const bool specified = leaves[i]->kind == Literal::Kind::number;
    const Bits element = specified ? to_element(call, leaves[i]->number, dtype) : 0;
    std::memcpy(data.pointer() + i * size_of(dtype), &element, size_of(dtype));
    mask.pointer()[i] = static_cast<std::byte>(specified);
    has_gaps = has_gaps || !specified;
  }
  return frame.tensor(dtype, std::move(data), has_gaps ? std::move(mask) : frame.all_true());
}

}  // namespace mt::detail
