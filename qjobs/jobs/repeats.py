"""One experiment is paid for once: refusing a run whose samples another has paid for."""

from datetime import UTC, datetime

from qjobs.arrays import Floats
from qjobs.backends.protocol import Account, Survey, Twin
from qjobs.errors import InputError, QjobsError
from qjobs.jobs.status import command
from qjobs.store.run import StoredRun, run_names
from qjobs.store.samples import identify


def refuse_repeat(run: StoredRun, angles: Floats, account: Account) -> Survey:
    """Look through the run's store and then its account, and raise if either has paid."""
    _refuse_repeat_in_store(run, angles)
    survey = account.survey()
    if survey.twin:
        raise paid_elsewhere(survey.twin)
    return survey


def paid_elsewhere(twin: Twin) -> InputError:
    since = datetime.fromtimestamp(twin.since, UTC)
    return InputError(
        f"The run {twin.name!r} in this AWS account has been paying for this experiment since "
        f"{since:%Y-%m-%d %H:%M} UTC. Nothing was sent. Use that run, from its own folder or with "
        f"its --store. If it is lost, submit with `--collect {twin.run_id} --s3 {twin.s3}` to "
        "fetch its results for nothing. Or add --repeat to pay again."
    )


def _refuse_repeat_in_store(run: StoredRun, angles: Floats) -> None:
    store, identity = run.path.parent, run.manifest.identity
    for name in run_names(store):
        try:
            other = StoredRun.open(name, store)
            alike = all(
                other.manifest.identity.get(k) == identity[k] for k in ("circuit", "backend")
            )
            is_rival = alike and other.manifest.uuid != run.manifest.uuid
            if not is_rival or not other.ledger.purse().committed:
                continue
            shared = len(angles) - len(identify(other.angles(), angles, limited=False)[1])
        except QjobsError:
            continue  # A run that does not open holds nothing that could be used instead.
        if run.manifest.training and run.manifest.training == other.manifest.training:
            evidence = "angles trained on the same rows"
        elif 2 * shared > len(angles):  # Over half: most of the money would be spent twice.
            evidence = f"{shared:,} of these {len(angles):,} samples"
        else:
            continue
        raise InputError(
            f"The run {name!r} has already paid for this experiment ({evidence}). Nothing was "
            f"sent. Fit, resume or extend that run (`{command(other, 'status')}`), or add "
            "--repeat to pay again."
        )
