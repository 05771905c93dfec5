// The calls that run a Python function: `fuse` and the gradients.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>

#include <memory>

#include "mt/detail/derivative.hpp"
#include "mt/detail/fusion.hpp"
#include "ops/gradients/trace.hpp"
#include "python/binder.hpp"

namespace mt::detail::python {
namespace {

using List = std::vector<Tensor>;

nb::object call_fused(nb::handle f) {
  /// Ending a scope computes what is left, also if `f` has raised.
  struct Scope {
    std::optional<FusionScope> fusion{std::in_place};
    ~Scope() {
      const Release release;
      fusion.reset();
    }
  } scope;
  nb::object result = f();
  released(unbounded, [&] { scope.fusion->finish(); });  // NOLINT(bugprone-unchecked-optional-access)
  return result;
}

/// `f(arguments)`, and the tape that it made.
std::pair<Shown<Tensor>, std::shared_ptr<Derivative>> record(const char* name, nb::handle f, nb::handle arguments) {
  // The tape keeps the name, so it must be a literal.
  const std::string_view given = name;
  const char* const call = given == "grad" ? "grad" : (given == "vjp" ? "vjp" : "value_and_grad");
  List watched = convert({call, arguments}, As<List>());
  const auto derivative = std::make_shared<Derivative>(call);
  for (Tensor& x : watched) x = released(work_of(x), [&] { return derivative->watch(x); });
  const nb::object result = f(to_python(std::move(watched)));
  Tensor y = convert({call, result}, As<Tensor>());
  released(work_of(y), [&] { derivative->finish(y); });
  return {to_python(std::move(y)), derivative};
}

/// A rule that is written in Python. The library calls and destroys it without the GIL.
class PythonPull final : public UserPull {
 public:
  explicit PythonPull(nb::object pull) : pull_(std::move(pull)) {}
  PythonPull(const PythonPull&) = delete;
  PythonPull& operator=(const PythonPull&) = delete;
  ~PythonPull() {
    const nb::gil_scoped_acquire acquire;
    pull_.reset();
  }

  std::vector<List> operator()(Tensor dy) override {
    const nb::gil_scoped_acquire acquire;
    const nb::object gradients = pull_(to_python(std::move(dy)));
    return convert({"with_gradient", gradients}, As<std::vector<List>>());
  }

 private:
  nb::object pull_;
};

Shown<Tensor> attach_rule(nb::handle result, nb::object pull, nb::handle arguments) {
  const char* const call = "with_gradient";
  Tensor y = convert({call, result}, As<Tensor>());
  const auto inputs = convert({call, arguments}, As<std::vector<List>>());
  const auto rule = std::make_shared<PythonPull>(std::move(pull));
  return to_python(released(unbounded, [&] { return with_gradient(std::move(y), rule, inputs); }));
}

}  // namespace

void bind_scopes(const Binder& bind) {
  nb::class_<Derivative>(bind.module, "_Tape")
      .def("take_gradients",
           [](Derivative& self) -> Shown<List> {
             return to_python(released(unbounded, [&] { return self.take_gradients(); }));
           })
      .def("pull", [](const Derivative& self, Shown<Tensor> given) -> Shown<List> {
        const Tensor dy = convert({"vjp", given}, As<Tensor>());
        return to_python(released(unbounded, [&] { return self.pull(dy); }));
      });
  bind.module.def("_fuse", call_fused).def("_record", record).def("_with_gradient", attach_rule);
  bind(
      "stop_gradient", "x, with its gaps, as a constant: no gradient goes back through it.",
      [](Viewed x) -> Tensor { return untraced(std::move(x)); }, "x"_a);
}

}  // namespace mt::detail::python
