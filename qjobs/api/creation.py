"""Making a run from a plan."""

from collections.abc import Sequence

from qjobs.api.job import Demand, Job
from qjobs.api.planning import Planned
from qjobs.api.terms import Terms
from qjobs.arrays import State
from qjobs.errors import InputError, QjobsError
from qjobs.plan.orders import Order
from qjobs.show.sections import Section
from qjobs.store import contents
from qjobs.store.contents import Split
from qjobs.store.run import Location, StoredRun, run_names
from qjobs.store.samples import identify


def create_run(
    planned: Planned,
    orders: Sequence[Order],
    name: str,
    store: Location,
    terms: Terms,
    *,
    command: str | None = None,
    preview: Sequence[Section] = (),
) -> Job:
    """Ask about the money and write the run. If anything is refused, no run is left."""
    design, dataset = planned.design, planned.design.dataset
    if design.options.device and not terms.repeat:
        _refuse_repeat(planned, store)
    segments: dict[str, State] = {}
    if dataset:
        splits = (Split.of(dataset.train, design.train), Split.of(dataset.test, design.test))
        segments = {"rows": rows_state(*splits), "preprocessing": dataset.preprocessor.state()}
    with StoredRun.draft(name, store, planned.manifest(command)) as run:
        return Job(run, Demand(orders, design.angles, segments, preview=preview), terms)


def rows_state(train: Split, test: Split) -> State:
    return {"train": vars(train), "test": vars(test)}


def require_name_and_budget(backend: str, name: str | None, terms: Terms) -> None:
    if name is None or terms.budget is None:
        raise InputError(
            f"A run on {backend} needs --name, to be found again, and --budget, the most dollars "
            "that it may ever spend. `qjobs estimate` gives the price."
        )


def _refuse_repeat(planned: Planned, store: Location) -> None:
    """Refuse when another run has paid for most of these samples, in the same circuit."""
    angles, identity = planned.design.angles, planned.design.identity()
    for name in run_names(store):
        try:
            other = StoredRun.open(name, store)
            alike = all(
                other.manifest.identity.get(k) == identity[k] for k in ("circuit", "backend")
            )
            if not alike or not other.ledger.purse().committed:
                continue
            shared = len(angles) - len(identify(contents.angles(other), angles)[1])
        except QjobsError:
            continue  # A run that does not open holds nothing that could be used instead.
        if 2 * shared > len(angles):
            raise InputError(
                f"The run {name!r} has already paid for this experiment ({shared:,} of these "
                f"{len(angles):,} samples). Nothing was sent. Fit, resume or extend that run, "
                "or add --repeat to pay again."
            )
