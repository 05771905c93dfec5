"""Checks that the compiler vectorises both of the loops of `map`, with gaps and without, at -O2 and at -O3.

vectorised.py INCLUDE_DIRECTORY COMPILER...
"""

import re
import subprocess
import sys

# Each function, its arguments, and the SSE2 instruction that it alone needs.
CASES = [
    ("[scale](float a, float b) { return scale * a * a + b * b; }", "floats, floats", "mulps"),
    ("[](double a, std::uint8_t b, bool c) { return a / (b + c); }", "doubles, bytes, flags", "divpd"),
    ("[](float a, float b) { return a - b > 1; }", "halves, floats", "subps"),
]
PROGRAM = """
#include <mt/map.hpp>
void use(float scale, mt::MaskedTensor<float>& floats, mt::MaskedTensor<double>& doubles,
         mt::MaskedTensor<mt::float16>& halves, mt::MaskedTensor<std::uint8_t>& bytes, mt::Mask& flags) {
  %s
}
"""


def main():
    include_directory, *compiler = sys.argv[1:]
    body = "".join(f"static_cast<void>(mt::map({function}, {arguments}));\n" for function, arguments, _ in CASES)
    for level in ["-O2", "-O3"]:
        command = [*compiler, "-std=c++20", level, "-S", "-o", "-", "-I", include_directory, "-x", "c++", "-"]
        code = subprocess.check_output(command, input=PROGRAM % body, text=True)
        for function, _, packed in CASES:
            # A loop that is left scalar would need the instruction for one element.
            scalar = f"{packed[:3]}s{packed[-1]}"
            if not re.search(rf"\bv?{packed}\b", code) or re.search(rf"\bv?{scalar}\b", code):
                sys.exit(f"at {level}, {function} is not wholly vectorised")
    print(f"{len(CASES)} functions are vectorised")


if __name__ == "__main__":
    main()
