"""`verify`: check everything that a run holds, and rebuild what is damaged."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from qjobs.analysis.saved_models import fit_command, model_standing
from qjobs.backends.connect import lost_replies
from qjobs.errors import DamagedRunError
from qjobs.jobs.rebuild import rebuild_run
from qjobs.jobs.status import command
from qjobs.keywords import takes
from qjobs.options import VerifyOptions
from qjobs.show.sections import Section, Shown
from qjobs.store.parts import ZarrParts
from qjobs.store.replies import reply_file
from qjobs.store.run import StoredRun
from qjobs.store.staleness import EXPLANATIONS, standings
from qjobs.store.states import load_state
from qjobs.text import counted


@dataclass(frozen=True)
class Verification(Shown):
    """What `verify` found.

    Attributes:
        problems: What is wrong with each damaged file or invalid model, by its path in the run.
        outdated: Models that still answer rightly, but were fitted before the run last changed.
    """

    name: str
    ok: bool
    parts: int
    problems: dict[str, str]
    rebuilt: list[str]
    outdated: list[str]

    def sections(self) -> list[Section]:
        verdict = "everything is intact" if self.ok else f"{len(self.problems)} damaged"
        return [
            Section([(f"{self.name}: {counted(self.parts, 'part')} checked; {verdict}.",)]),
            Section([(path,) for path in self.rebuilt], "Rebuilt"),
            Section(list(self.problems.items()), "Damaged"),
            Section(
                [(name, EXPLANATIONS["outdated"]) for name in self.outdated], "Outdated models"
            ),
        ]


@takes(VerifyOptions)
def verify(options: VerifyOptions) -> Verification:
    """Check a run's ledger, arrays, replies and models. Spends nothing.

    With `rebuild`, lost replies are fetched from S3, paid counts are restored from the replies, and
    simulated ones are computed again. Only that fetching uses the network.
    """
    run = StoredRun.open(options.name, options.store)
    parts = ZarrParts(run.path / "data.zarr")
    problems = found = dict(_problems(run, parts))
    if options.rebuild and found:
        with run.writing():
            failures = rebuild_run(run, parts)
        problems = {
            path: f"could not be restored: {failures[path]}" if path in failures else problem
            for path, problem in _problems(run, parts)
        }
    rebuilt = [path for path in found if path not in problems]
    outdated = [
        model
        for model, standing in standings(run).items()
        if standing == "outdated" and f"models/{model}.npz" not in problems
    ]
    checked = len(run.ledger.parts())
    return Verification(run.name, not problems, checked, problems, rebuilt, outdated)


def _problems(run: StoredRun, parts: ZarrParts) -> Iterator[tuple[str, str]]:
    if damage := run.ledger.problems():
        yield "ledger.sqlite", "; ".join(damage[:3])
    if not parts.groups_open():
        yield "data.zarr", "a group's zarr.json is missing or damaged"
    for name in parts.damaged(run.ledger.parts()):
        yield f"data.zarr/{name}", "a file is missing or fails its checksum; try --rebuild"
    fetch = f"Fetch it again, for nothing, with: {command(run, 'verify', '--rebuild')}"
    for attempt in lost_replies(run):
        problem = f"missing or damaged; its task is {attempt.task}. {fetch}"
        yield reply_file(attempt.name), problem
    for path in sorted(run.path.glob("results/[!.]*.npz")):
        try:
            load_state(path)
        except DamagedRunError:
            yield f"results/{path.name}", "damaged; it is a spare copy, so try --rebuild"
    yield from _model_problems(run)


def _model_problems(run: StoredRun) -> Iterator[tuple[str, str]]:
    for path in sorted(run.path.glob("models/[!.]*.npz")):
        where, advice = f"models/{path.name}", f"fit it again with: {fit_command(run, path.stem)}"
        try:
            saved = load_state(path)
        except DamagedRunError:
            yield where, f"damaged; {advice}"
            continue
        with suppress(DamagedRunError):  # Damaged rows are reported in their own right.
            if model_standing(run, saved) == "invalid":
                yield where, f"{EXPLANATIONS['invalid']}; {advice}"
