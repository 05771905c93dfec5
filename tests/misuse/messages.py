"""Checks that each misuse fails to compile, with a message that names the way out.

A static_assert inside a template is invisible to a requires-expression, so these need real compiler runs.
Usage: messages.py INCLUDE_DIRECTORY COMPILER...
"""

import subprocess
import sys

PROGRAM = """
#include <functional>
#include <mt/map.hpp>
#include <mt/mt.hpp>
void use(mt::Mask& flags, mt::MaskedTensor<int>& integers, mt::MaskedTensor<std::uint64_t>& sizes,
         mt::MaskedTensor<float>& floats) {
  %s
}
"""

# The misuse, the right spelling, and what the message must say.
CASES = [
    ("flags + flags", "mt::cast<int>(flags) + flags", ["logical_or", "cast"]),
    ("flags *= flags", "flags &= flags", ["logical_and", "cast"]),
    ("-flags", "!flags", ["logical_not", "cast"]),
    ("mt::diff(flags, 0)", "mt::diff(mt::cast<int>(flags), 0)", ["logical_xor", "cast"]),
    ("sizes + integers", "mt::cast<std::int64_t>(sizes) + integers", ["uint64", "signed", "cast"]),
    ("integers += floats", "floats += integers", ["integers into floating", "cast"]),
    ("integers += 0.5", "integers += 1", ["integers into floating", "cast"]),
    ("integers /= 2", "mt::floor_divide(integers, 2)", ["floor_divide"]),
    ("floats & floats", "(floats > 0) & flags", ["bool or integer"]),
    ("mt::MaskedTensor<long double>()", "mt::MaskedTensor<double>()", ["a tensor holds"]),
    ("mt::map(std::plus(), floats)", "mt::map(std::plus(), floats, floats)", ["one element of each tensor"]),
    ("mt::map([](float) {}, floats)", "mt::map([](float) { return 1; }, floats)", ["must return"]),
    ("mt::map<int>(std::negate(), floats)", "mt::map<mt::float16>(std::negate(), floats)", ["return it from"]),
    ("mt::grad(std::negate(), integers)", "mt::grad(std::negate(), floats)", ["floating tensor", "capture"]),
    ("mt::grad([](auto x) { return x.item(); }, floats)", "mt::grad([](auto x) { return x; }, floats)", ["item()"]),
]


def compile_expressions(expressions):
    include_directory, *compiler = sys.argv[1:]
    body = "".join(f"static_cast<void>({expression});\n" for expression in expressions)
    command = [*compiler, "-std=c++20", "-fsyntax-only", "-I", include_directory, "-x", "c++", "-"]
    return subprocess.run(command, input=PROGRAM % body, capture_output=True, text=True, check=False)


def main():
    control = compile_expressions(right for _, right, _ in CASES)
    if control.returncode != 0:
        sys.exit(f"the right spellings do not compile:\n{control.stderr}")
    failures = []
    for misuse, _, words in CASES:
        result = compile_expressions([misuse])
        messages = [
            line for line in result.stderr.splitlines() if "error" in line and " mt: " in line.replace('"', " ")
        ]
        if result.returncode == 0:
            failures.append(f"{misuse} compiles")
        elif not any(all(word in message for word in words) for message in messages):
            failures.append(f"{misuse} fails without saying {words}:\n{result.stderr}")
    if failures:
        sys.exit("\n".join(failures))
    print(f"{len(CASES)} misuses are refused")


if __name__ == "__main__":
    main()
