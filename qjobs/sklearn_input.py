"""scikit-learn's checks of an estimator's input, with errors that are both its and ours."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from scipy.sparse import issparse
from sklearn import exceptions

from qjobs.errors import InputError, QjobsError

# What follows this recommends scikit-learn's other estimators.
_ABOUT_OTHERS = re.compile(r"\n\w+ does not accept missing values.*", re.DOTALL)


class NotFittedError(InputError, exceptions.NotFittedError):
    """An estimator was used before `fit`."""


class InputTypeError(InputError, TypeError):
    """An argument is of the wrong type."""


@contextmanager
def checking(what: str) -> Iterator[None]:
    """Turn scikit-learn's and NumPy's refusals of `what` into an `InputError`."""
    try:
        yield
    except QjobsError:
        raise
    except exceptions.NotFittedError as error:
        raise NotFittedError(str(error)) from None
    except (TypeError, ValueError, OverflowError) as error:
        reason = _ABOUT_OTHERS.sub(" Remove or impute those values.", str(error))
        kind = InputTypeError if isinstance(error, TypeError) else InputError
        raise kind(f"Cannot use {what}: {reason}") from error


def dense(values: Any) -> Any:
    """A sparse matrix as an array, since a zero is an angle like any other."""
    return values.toarray() if issparse(values) else values
