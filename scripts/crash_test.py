"""Kill paid runs at random boundaries under random faults, and audit each against the emulator.

python scripts/crash_test.py [SCHEDULES] [FIRST_SEED] [LATTICE_EVERY]

Every fifth schedule, by default, runs on a lattice whose calibration changes mid-run.
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))


def main(schedules: int = 1000, first_seed: int = 0, lattice_every: int = 5) -> int:
    # Imported here, because every process that is to be killed loads this file again.
    import conftest  # noqa: F401  Sets dummy AWS keys and a loopback endpoint.
    from tests.crash.harness import run_schedule

    kills = failures = 0
    for seed in range(first_seed, first_seed + schedules):
        with tempfile.TemporaryDirectory() as store:
            try:
                kills += run_schedule(Path(store), seed, lattice=seed % lattice_every == 0)
            except AssertionError as error:
                failures += 1
                print(f"Seed {seed} failed: {error!r}", flush=True)
    print(f"{schedules} schedules, {kills} kills, {failures} failures")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
