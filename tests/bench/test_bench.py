"""The benchmark's guards and its publishing, on made-up figures. No peer need be installed."""

from __future__ import annotations

import contextlib
import io
import tempfile
import unittest
from collections import defaultdict
from pathlib import Path

import bench
import manual
from fitness import Condition, require_fit, vector_bits
from results import Result, Trial
from server import Row
from turns import Contender, race

OURS = Condition(threads=2, vector_bits=512)


def job(name: str, seconds: float, *trials: Trial) -> Result:
    row = Row(0, "jobs", name, name, repeat=1, baseline=1, target=defaultdict(float))
    memory = {"ours": [1e6, 0], "baseline": [80e6, 0]}
    return Result(row, 1, 1, [*trials], seconds={"ours": seconds, "baseline": 3 * seconds}, memory=memory)


def timed(peer: str, seconds: float) -> Trial:
    return Trial(peer, "formula", "agrees", "", seconds, peak=50e6)


class Guards(unittest.TestCase):
    def test_a_peer_that_matches_us_may_run(self) -> None:
        for peer in (Condition(), OURS, Condition(4, 512, {"oneDNN": True})):
            self.assertIsNone(require_fit("peer", peer, OURS))

    def test_a_crippled_peer_ends_the_run_with_the_reason(self) -> None:
        reasons = {
            "its code is scalar": Condition(vector_bits=0),
            "its vectors have 256 bits, while our vectors have 512": Condition(vector_bits=vector_bits("AVX2")),
            "it has 1 of our 2 threads": Condition(threads=1),
            "it lacks oneDNN; it lacks its JIT": Condition(needs={"oneDNN": False, "CUDA": True, "its JIT": False}),
        }
        for reason, peer in reasons.items():
            with self.assertRaisesRegex(SystemExit, f"PyTorch cannot run at its best: {reason}"):
                require_fit("PyTorch", peer, OURS)

    def test_a_peer_that_drops_out_is_a_problem(self) -> None:
        def problems(*trials: Trial) -> list[str]:
            return bench.problems([job("rmse", 1, *trials)])

        broken = Trial("JAX", "formula", "refuses", "no compiler")
        self.assertEqual(problems(timed("numbagg", 1), broken), ["JAX did not run rmse: no compiler"])
        self.assertEqual(problems(timed("JAX", 1), broken), [])
        self.assertEqual(problems(timed("JAX", 1), Trial("torch.masked", "formula", "refuses", "")), [])
        self.assertEqual(problems(Trial("JAX", "formula", "wrong", "")), ["no peer gave our answer for rmse"])

    def test_only_peers_that_are_far_behind_lose_turns(self) -> None:
        turns: list[float] = []

        def taking(seconds: float, is_peer: bool = True) -> Contender:
            return Contender(lambda _: turns.append(seconds) or seconds, is_peer)

        race([taking(100, is_peer=False), taking(1), taking(2), taking(5), taking(20)], 8, 60, [])
        self.assertEqual([turns.count(seconds) for seconds in (100, 1, 2, 5, 20)], [8, 8, 8, 2, 1])


class Publishing(unittest.TestCase):
    def test_only_the_marked_text_of_the_group_changes(self) -> None:
        def block(name: str) -> str:
            return f"<!-- bench: {name} -->\n\nold {name}\n\n<!-- end -->\n"

        results = [
            job("rmse", 0.002, timed("JAX", 0.016), timed("numbagg", 0.1)),
            job("wind", 0.004, timed("JAX", 0.002)),
        ]
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
            page, chart = Path(folder, "page.md"), Path(folder, "new.svg")
            page.write_text(f"{block('jobs summary')}Prose.\n{block('jobs')}{block('more-jobs')}")
            chart.write_text("<svg/>")
            manual.publish(page, "jobs", results, chart)
            text = page.read_text(encoding="utf-8")
            self.assertEqual(Path(folder, "performance-jobs.svg").read_text(), "<svg/>")
        self.assertIn("**2.0 times**", text)  # the geometric mean of 8 and 0.5
        self.assertRegex(text, r"0\.50×,\sfor\swind")
        self.assertIn("| rmse | 2.00 | 6.00 | 16.0 JAX | 8.0× | 1 | 80 | 50 |\n", text)
        self.assertIn("<!-- end -->\nProse.\n", text)
        self.assertNotIn("old jobs", text)
        self.assertTrue(text.endswith(block("more-jobs")))


if __name__ == "__main__":
    unittest.main()
