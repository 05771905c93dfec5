// The calls that move or hide elements, by name.
#include "differential/call.hpp"

#ifdef MT_HAS_NETCDF
#include "mt/netcdf.hpp"
#endif

namespace mt::differential {
namespace {

template <class T>
Results views(Call& call) {
  const std::string& name = call.name;
  const auto x = [&] { return call.take<T>(0); };
  if (name == "slice") return slice(x(), call.region());
  if (name == "reshape") return reshape(x(), call.shape("shape"));
  if (name == "flatten") return flatten(x());
  if (name == "permute") return permute(x(), call.axes());
  if (name == "transpose") return transpose(x(), call.axis(), static_cast<int>(call.integer("other_axis")));
  if (name == "unsqueeze") return unsqueeze(x(), call.axis());
  if (name == "squeeze") return squeeze(x(), call.axis());
  if (name == "broadcast_to") return broadcast_to(x(), call.shape("shape"));
  if (name == "flip") return flip(x(), call.axes());
  if (name == "contiguous") return contiguous(x());
  if (name == "unbind") return unbind(x(), call.axis());
  if (name == "chunk") return chunk(x(), call.integer("parts"), call.axis());
  if (name == "split") return split(x(), call.shape("sizes"), call.axis());
  if (name == "assign") {
    MaskedTensor<T> target = x();
    target.assign(call.region(), call.take<T>(1));
    return target;
  }
  return {};
}

template <class T>
Results stacking(Call& call) {
  const std::string& name = call.name;
  const auto parts = [&] { return detail::wrap_each<T>(std::move(call.inputs)); };
  if (name == "stack") return stack(parts(), call.axis());
  if (name == "cat") return cat(parts(), call.axis());
  if (name == "hstack") return hstack(parts());
  if (name == "vstack") return vstack(parts());
  if (name == "stack_padded") return stack_padded(parts());
  if (name == "pad") return pad(call.take<T>(0), call.shape("before"), call.shape("after"), call.number());
  if (name == "roll") return roll(call.take<T>(0), call.integer("shift"), call.axis());
  return {};
}

template <class T>
Results masks(Call& call) {
  const std::string& name = call.name;
  const auto x = [&] { return call.take<T>(0); };
  if (name == "mask") return x().mask();
  if (name == "keep_where") return keep_where(x(), call.take<bool>(1));
  if (name == "hide_where") return hide_where(x(), call.take<bool>(1));
  if (name == "hide_invalid") return hide_invalid(x());
  if (name == "hide_equal") return hide_equal(x(), call.real("number"));
  if (name == "filled") return filled(x(), call.real("number"));
  if (name == "coalesce") return coalesce(x(), call.take<T>(1));
  if (name == "where") return where(call.take<bool>(2), x(), call.take<T>(1));
  if (name == "masked_fill") return masked_fill(x(), call.take<bool>(1), call.real("number"));
  if (name == "tril") return tril(x(), call.integer("diagonal"));
  if (name == "triu") return triu(x(), call.integer("diagonal"));
  if constexpr (Integer<T>) {
    if (name == "sequence_mask") return sequence_mask(x(), call.integer("max_length"));
  }
  return {};
}

template <class T>
Results selection(Call& call) {
  const std::string& name = call.name;
  const auto x = [&] { return call.take<T>(0); };
  if (name == "masked_select") return masked_select(x(), call.take<bool>(1));
  if (name == "masked_scatter") {
    return masked_scatter(x(), call.take<bool>(1), call.take<T>(2), {.allow_extra = call.flag("allow_extra")});
  }
  if (name == "compressed") return compressed(x());
  if (name == "nonzero") return nonzero(x());
  if (name == "index_select") return index_select(x(), call.axis(), call.take<index_t>(1));
  if (name == "gather") return gather(x(), call.axis(), call.take<index_t>(1));
  if (name == "scatter") {
    return scatter(x(), call.axis(), call.take<index_t>(1), call.take<T>(2), call.choice<ScatterMode>("mode"),
                   {.include_self = call.flag("include_self")});
  }
  return {};
}

template <class T>
Results files(Call& call) {
  if (call.name == "load") return load<T>(call.text("path"));
  if (call.name == "load_member") return load_member<T>(call.text("path"), call.text("member"));
#ifdef MT_HAS_NETCDF
  if (call.name == "load_netcdf") return load_netcdf<T>(call.text("path"), call.text("variable"), call.region());
#endif
  if (call.name != "save") return {};
  const MaskedTensor<T> x = call.take<T>(0);
  save(call.text("path"), x);
  return x;
}

}  // namespace

Results call_moving(Call& call) {
  return with_type(call.type, [&]<class T>(T) {
    return first_known(call, {views<T>, stacking<T>, masks<T>, selection<T>, files<T>});
  });
}

}  // namespace mt::differential
