import importlib.util
import os
import sys

import hypothesis

# Another build of the native module, whose GPUs are simulated.
if path := os.environ.get("MT_TEST_NATIVE_MODULE"):
    spec = importlib.util.spec_from_file_location("masked_tensor._core", path)
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])

# Seeded and quick. `--hypothesis-profile=long` tries a hundred times as many cases.
quick = {"max_examples": 25, "derandomize": True, "database": None, "deadline": None}
hypothesis.settings.register_profile("quick", **quick, suppress_health_check=list(hypothesis.HealthCheck))
hypothesis.settings.register_profile("long", hypothesis.settings.get_profile("quick"), max_examples=2500)
hypothesis.settings.register_profile("brief", hypothesis.settings.get_profile("quick"), max_examples=4)
hypothesis.settings.load_profile("quick")
hypothesis.configuration.set_hypothesis_home_dir("build/hypothesis")
