"""From a declaration in `options.py` to keywords, checks, TOML and typed-out flags."""

import functools
import inspect
import shlex
from collections.abc import Callable, Mapping
from dataclasses import MISSING, Field, dataclass, field, fields
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar, Concatenate, Literal, ParamSpec, TypeVar, dataclass_transform

from qjobs.errors import InputError, file_errors
from qjobs.files import user_path
from qjobs.values import Value

_P = ParamSpec("_P")
_Result = TypeVar("_Result")
_Options = TypeVar("_Options", bound="Options")


@dataclass(frozen=True)
class Declaration:
    """One option.

    Attributes:
        identifies: Whether it is part of a run's fingerprint: `always`, as those of format version
            1 are, or `if used`, as any later one must be so that stored runs keep theirs.
        common: Whether `--help` lists it first.
        flags: Its spellings on the command line, if not just its name.
    """

    value: Value
    help: str
    identifies: Literal["always", "if used", "never"] = "never"
    common: bool = False
    flags: str = ""


def declared(value: Value, text: str, **details: Any) -> dict[str, Declaration]:
    """The metadata of a field that has no default."""
    return {"option": Declaration(value, text, **details)}


def option(value: Value, default: Any, text: str, **details: Any) -> Any:
    """A dataclass field that is an option. `details` are those of `Declaration`."""
    return field(default=default, metadata=declared(value, text, **details))


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
class Options:
    """Each subclass is a dataclass of options, whose values are checked when it is made.

    Attributes:
        given: The keywords as the user gave them, with those of the config file.
        heading: What `--help` lists the class's own options under.
        ignored: Other options that it accepts, so that one config file serves several commands.
    """

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]
    given: Mapping[str, Any] = MappingProxyType({})
    heading: ClassVar[str]
    ignored: ClassVar[tuple[type["Options"], ...]] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(kw_only=True, repr=False, eq=False)(cls)

    def __post_init__(self) -> None:
        for name, (declaration, default) in declarations(type(self)).items():
            if (value := getattr(self, name)) is None or value is default:
                continue
            try:
                setattr(self, name, declaration.value.read(value))
            except (ValueError, TypeError, OverflowError):
                *others, last = declaration.value.allowed()
                allowed = f"{', '.join(others)} or {last}" if others else last
                raise InputError(f"{flag_of(name)} must be {allowed}, not {value!r}.") from None


def declarations(kind: type[Options]) -> dict[str, tuple[Declaration, Any]]:
    """Each option's declaration and default, by its name."""
    return {f.name: (f.metadata["option"], f.default) for f in fields(kind) if f.metadata}


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def read_options(kind: type[_Options], keywords: Mapping[str, Any]) -> _Options:
    """Check `keywords`, over those of the file that `config` names. None means not given."""
    given = {name: value for name, value in keywords.items() if value is not None}
    known = declarations(kind)
    if "config" in given and "config" in known:
        given = _read_config(given.pop("config")) | given
    for name in list(given):
        if name in known:
            continue
        if not any(name in declarations(other) for other in kind.ignored):
            import difflib

            close = difflib.get_close_matches(name, known, 1)
            raise InputError(f"Unknown option {name!r}." + "".join(f" Try {c!r}." for c in close))
        del given[name]
    for name, (_, default) in known.items():
        if default is MISSING and name not in given:
            raise InputError(f"{name} is needed, and cannot be None.")
    options = kind(**given)
    options.given = given
    return options


def subset(options: Options, kind: type[_Options]) -> _Options:
    """The options that `kind` shares with `options`, with its own defaults for the rest."""
    names = declarations(kind)
    part = kind(**{name: getattr(options, name) for name in names if hasattr(options, name)})
    part.given = {name: value for name, value in options.given.items() if name in names}
    return part


def identifying(options: Options, kind: type[Options]) -> dict[str, Any]:
    """The values, among the options of `kind`, that a run's fingerprint covers."""
    return {
        name: getattr(options, name)
        for name, (declaration, default) in declarations(kind).items()
        if declaration.identifies == "always"
        or (declaration.identifies == "if used" and getattr(options, name) != default)
    }


def takes(
    kind: Callable[_P, _Options],
) -> Callable[[Callable[[_Options], _Result]], Callable[_P, _Result]]:
    """Turn a function of an options object into one whose parameters are those options."""
    return lambda function: _with_keywords(function, kind)


def self_takes(
    kind: Callable[_P, _Options],
) -> Callable[[Callable[[Any, _Options], _Result]], Callable[Concatenate[Any, _P], _Result]]:
    """As `takes`, for a method."""
    return lambda method: _with_keywords(method, kind)


def run_takes(
    kind: Callable[Concatenate[str, _P], _Options],
) -> Callable[[Callable[[Any, _Options], _Result]], Callable[Concatenate[Any, _P], _Result]]:
    """As `takes`, for a method of a run, whose own `name` and `store` are used."""
    return lambda method: _with_keywords(method, kind, supplied=("name", "store"))


def _with_keywords(function: Callable[..., Any], kind: Any, supplied: tuple[str, ...] = ()) -> Any:
    own = inspect.signature(function)
    *selves, _ = own.parameters.values()
    declared = inspect.signature(kind).parameters
    signature = own.replace(
        parameters=[*selves, *(declared[name] for name in declared if name not in supplied)]
    )
    places = [name for name, p in signature.parameters.items() if p.kind != p.KEYWORD_ONLY]

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if places[-1:] == ["data"] and len(arguments) > len(places):  # As in `submit(X, y)`.
            arguments = (*arguments[: len(places) - 1], arguments[len(places) - 1 :])
        # Other keywords are left for `read_options`, which has a better message for them.
        named = {name: keywords.pop(name) for name in signature.parameters if name in keywords}
        given = signature.bind(*arguments, **named).arguments | keywords
        owners = [given.pop(each.name) for each in selves]
        given = dict(**given, **{name: getattr(owners[0], name) for name in supplied})
        with file_errors():
            return function(*owners, read_options(kind, given))

    call.__signature__ = signature  # type: ignore[attr-defined]
    call.__doc__ = f"{inspect.getdoc(function)}\n\n{describe(kind, supplied)}"
    return call


def describe(kind: type[Options], left_out: tuple[str, ...] = ()) -> str:
    """The `Args` section of a docstring."""
    lines = [
        f"    {name}: {declaration.help}"
        for name, (declaration, _) in declarations(kind).items()
        if name not in left_out
    ]
    return "\n".join(["Args:", *lines])


def as_flags(given: Mapping[str, Any], kind: type[Options] | None = None) -> str:
    """Keywords as they would be typed. False is typed only for a flag of `kind` that has a --no."""
    known, words = declarations(kind) if kind else {}, []
    for name, value in given.items():
        flag = flag_of(name)
        if value is True:
            words.append(flag)
        elif value is False:
            if name in known and known[name][0].value.negatable:
                words.append(f"--no{flag[1:]}")
        elif isinstance(value, dict):
            words += [flag, ",".join(f"{key}={item}" for key, item in value.items())]
        elif isinstance(value, list | tuple):
            words += [flag, ",".join(map(str, value))]
        elif value is not None:
            typed = isinstance(value, str | int | float | Path)
            words += [flag, str(value) if typed else f"<{type(value).__name__}>"]
    return shlex.join(words)


def _read_config(given: Any) -> dict[str, Any]:
    import tomllib

    path = user_path(given)
    try:
        from_file = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the options in {path}: {error}") from error
    if "yes" in from_file:
        raise InputError(f"{path} says yes, but only the command line can approve spending.")
    return {name.replace("-", "_"): value for name, value in from_file.items()}
