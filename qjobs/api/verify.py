"""`verify`: check everything that a run holds, and rebuild what is damaged."""

from collections.abc import Iterator
from dataclasses import dataclass

from qjobs.api.job import Demand, Job
from qjobs.api.terms import Terms
from qjobs.arrays import State
from qjobs.backends.braket.results import read_reply
from qjobs.errors import DamagedRunError
from qjobs.plan.batches import batches_of
from qjobs.ranges import from_ranges
from qjobs.show.sections import Section, Shown
from qjobs.store import contents
from qjobs.store.parts import ZarrParts
from qjobs.store.replies import load_reply
from qjobs.store.run import Location, StoredRun
from qjobs.store.states import load_state


@dataclass(frozen=True)
class Verification(Shown):
    """`problems` maps each damaged path, relative to the run, to what is wrong with it."""

    name: str
    ok: bool
    parts: int
    problems: dict[str, str]
    rebuilt: list[str]

    def sections(self) -> list[Section]:
        verdict = "everything is intact" if self.ok else f"{len(self.problems)} damaged"
        return [
            Section([(f"{self.name}: {self.parts:,} parts checked; {verdict}.",)]),
            Section([(path,) for path in self.rebuilt], "Rebuilt"),
            Section(list(self.problems.items()), "Damaged"),
        ]


def verify(name: str, *, store: Location = None, rebuild: bool = False) -> Verification:
    """Check a run's ledger, arrays, replies and models. Uses no network and spends nothing.

    With `rebuild`, paid counts are restored from the saved replies and simulated ones are
    computed again.
    """
    run = StoredRun.open(name, store)
    parts = ZarrParts(run.path / "data.zarr")
    problems = found = dict(_problems(run, parts))
    if rebuild and found:
        with run.writing():
            _rebuild(run, parts)
        problems = dict(_problems(run, parts))
    rebuilt = [path for path in found if path not in problems]
    return Verification(name, not problems, len(run.ledger.parts()), problems, rebuilt)


def _problems(run: StoredRun, parts: ZarrParts) -> Iterator[tuple[str, str]]:
    if damage := run.ledger.problems():
        yield "ledger.sqlite", "; ".join(damage[:3])
    if not parts.groups_open():
        yield "data.zarr", "a group's zarr.json is missing or damaged"
    for name in _damaged(run, parts):
        yield f"data.zarr/{name}", "a file is missing or fails its checksum; try --rebuild"
    for attempt in run.ledger.attempts() if run.manifest.paid else ():
        try:
            if attempt.measured:
                load_reply(run, attempt.name)
        except DamagedRunError:
            yield (
                f"results/{attempt.name}.json.gz",
                f"missing or damaged; its task is {attempt.task}",
            )
    for path in sorted(run.path.glob("*/[!.]*.npz")):
        try:
            load_state(path)
        except DamagedRunError:
            advice = "fit it again" if path.parent.name == "models" else "it is a spare copy"
            yield path.relative_to(run.path).as_posix(), f"damaged; {advice}"


def _damaged(run: StoredRun, parts: ZarrParts) -> list[str]:
    return [name for name, digest in run.ledger.parts().items() if not parts.intact(name, digest)]


def _rebuild(run: StoredRun, parts: ZarrParts) -> None:
    parts.make_groups()
    damaged = set(_damaged(run, parts))
    if run.manifest.source == "simulated":
        if damaged and all(name.startswith("counts/") for name in damaged):
            for name in damaged:
                run.ledger.forget_free(name.removeprefix("counts/"))
            terms = Terms(quiet=True)
            Job(run, Demand(), terms).wait()
        return
    for name, state in _originals(run, damaged):
        run.ledger.seal(name, parts.write(name, state))


def _originals(run: StoredRun, damaged: set[str]) -> Iterator[tuple[str, State]]:
    """The damaged parts that a spare copy or a saved reply can give again."""
    for name in damaged:
        try:
            yield name, load_state(contents.spare_path(run, name))
        except DamagedRunError:
            continue
    orders, plan = contents.orders(run), contents.plan(run)
    for index, order in enumerate(orders):
        for batch in batches_of(order, orders[:index], contents.sharding(run)):
            for attempt in run.ledger.attempts(batch.key):
                if f"counts/{attempt.name}" not in damaged:
                    continue
                try:
                    saved = load_reply(run, attempt.name)
                except DamagedRunError:
                    continue
                sent = batch.only(from_ranges(attempt.circuits))
                counts = read_reply(saved, sent, plan, run.manifest.qubits).counts
                if counts:
                    yield f"counts/{attempt.name}", counts
