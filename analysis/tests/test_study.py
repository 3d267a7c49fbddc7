import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from strict_study import findings
from strict_study.sweeps import CREATION_TIME, MAX_SKEW, REPLICAS

ANALYSIS = Path(__file__).resolve().parent.parent


def runs(never_ran=0):
    return pl.DataFrame(
        {
            "rate": [0.5] * 4,
            "spread": ["strict", "lenient"] * 2,
            "pending_s.max": [100.0, 10.0, 200.0, 30.0],
            "pending_s.never_ran": [0, 0, never_ran, 0],
            "missing_pod_seconds": [800.0, 50.0, 1000.0, 150.0],
            "max_skew": [1, 4, 1, 7],
        }
    )


def test_a_summary_gives_means_intervals_and_the_ratio():
    table = findings.markdown({"Rate": findings.summarise(runs(), "rate")})
    assert table.splitlines()[2:] == ["| Rate | 0.5 | 20 ± 20 | 150 ± 98 | 7.5 | 9.0 | 5.5 | 1.0 |"]


def test_a_run_that_was_cut_short_is_not_taken_for_a_fast_one():
    with pytest.raises(ValueError, match="never ran"):
        findings.summarise(runs(never_ran=1), "rate")


@pytest.mark.parametrize(
    ("mode", "replicas", "max_skew", "seconds"),
    [("strict", 3, 1, 30), ("strict", 4, 1, 60), ("strict", 60, 2, 300), ("lenient", 60, 1, 30)],
)
def test_only_the_closed_form_fits(mode, replicas, max_skew, seconds):
    settings = {"spread": mode, REPLICAS: replicas, MAX_SKEW: max_skew, CREATION_TIME: 30.0}
    tried = pl.DataFrame(settings | {"pending_s.max": [seconds, seconds + 1, None]})
    assert findings.misfits(tried)["pending_s.max"].to_list() == [seconds + 1, None]


def test_the_whole_study_runs(tmp_path):
    command = [sys.executable, "-m", "strict_study", "--seeds=2", "--figure", tmp_path / "f.png"]
    printed = subprocess.run(command, cwd=ANALYSIS, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert "All 84 runs without chance meet the closed form" in printed
    assert "maxSkew 1, lenient: 40\n  maxSkew 1, strict: 2\n" in printed
    assert "Strict has fewer missing_pod_seconds than lenient in 0 of 24 pairs" in printed
    assert (tmp_path / "f.png").read_bytes().startswith(b"\x89PNG")
