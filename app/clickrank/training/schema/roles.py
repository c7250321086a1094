"""Which column plays which part, from the columns' names and what the user declared."""

import difflib
import re
import shlex
from dataclasses import dataclass, replace

from clickrank.columns import BOOKKEEPING_PREFIX, Kind, canonical
from clickrank.errors import LogError, OptionError
from clickrank.logs import Log, Outcome
from clickrank.logs.usual_names import usual_column
from clickrank.training.options import Declared, Options
from clickrank.values.spelling import Spelling

AD_ID_NAMES = ("ad_id", "item_id")
ID_WORDS = frozenset({"id", "uid", "uuid", "guid", "code", "zip", "zipcode", "postcode", "sku"})
ID_COMPOUNDS = re.compile(r"(user|ad|item|site|slot|campaign|creative|device|session|request)id")
COLUMNS_LISTED = 12


@dataclass(frozen=True)
class Roles:
    kinds: dict[str, Kind]
    """Every column that may become a field, in the log's order."""
    declared: frozenset[str]
    """Those that the user named: they stay, whatever they hold."""
    ignored: dict[str, str]
    ad_id: str | None
    time: str | None
    position: str | None


def assign_roles(log: Log, outcome: Outcome, declared: Declared, plain: bool) -> Roles:
    ignored = {column(log, name, "--ignore"): "--ignore" for name in declared.ignore}
    taken = {outcome.label, outcome.impressions, outcome.weight, *ignored}
    names = [name for name in log.columns if name not in taken and not is_bookkeeping(name)]
    ad_id = _role(log, names, declared.ad_id, "--ad-id", AD_ID_NAMES)
    position = _role(log, names, declared.position, "--position", ("position",))
    time = _role(log, names, declared.time, "--time", ())
    kinds = {name: _inferred_kind(log, name, plain or name == position) for name in names}
    stated = _stated_kinds(log, names, declared)
    for name, kind, option in ((ad_id, Kind.CATEGORY, "the ad id"), (time, Kind.TIME, "--time")):
        if name and stated.setdefault(name, kind) is not kind:
            raise OptionError(f"{name} is {option}, so it is a {kind}: declare no other type.")
    if position and (kinds | stated)[position] not in (Kind.NUMBER, Kind.CATEGORY):
        raise OptionError(f"{position} holds no slots: name another --position, or --ignore it.")
    for name in names:
        if name == ad_id or (is_named_like_an_id(name) and name not in stated):
            _check_digits(log, name)
    crossed = {name for cross in declared.crosses for name in crossed_columns(log, names, cross)}
    return Roles(kinds | stated, frozenset({*stated, *crossed}), ignored, ad_id, time, position)


def column(log: Log, name: str, option: str) -> str:
    """The log's spelling of a column that an option names."""
    if found := log.find(name):
        return found
    names = {canonical(known): known for known in log.columns}
    if close := difflib.get_close_matches(canonical(name), names, n=1):
        raise OptionError(f"{option}: the log has no column {name!r}. Is it {names[close[0]]!r}?")
    listed = ", ".join(log.columns[:COLUMNS_LISTED]) + ", ..." * (len(names) > COLUMNS_LISTED)
    raise OptionError(f"{option}: the log has no column {name!r}. It has {listed}.")


def crossed_columns(log: Log, usable: list[str], cross: str) -> list[str]:
    """The columns of a cross like `site:ad_id`, in which a time may be `time/weekday`."""
    parts = cross.split(":")
    if not 2 <= len(parts) <= 3:
        raise OptionError(f"--cross {cross}: join two or three columns, as in site:ad_id.")
    stems = (part if log.find(part) else part.rsplit("/", 1)[0] for part in parts)
    return [_usable(log, usable, stem, "--cross") for stem in stems]


def spelling_of(log: Log, name: str, kind: Kind) -> Spelling:
    """How the log writes this column, if it is read as a list or a vector."""
    contents = log.profile()[name].contents
    return Spelling(
        name=name,
        kind=kind,
        separator=contents.separator if kind is Kind.LIST else None,
        length=contents.length if kind is Kind.VECTOR else None,
    )


def guessed_numbers(log: Log, options: Options) -> frozenset[str]:
    """Columns of whole numbers that nobody called numbers. Text in one shows that it holds ids."""
    return frozenset(name for name in _undeclared(log, options) if log.profile()[name].whole)


def allowing_text(log: Log, options: Options, name: str) -> tuple[Options, str] | None:
    """Options under which a column that only looked numeric may hold text, and how it is read."""
    declared = options.declared
    if name not in _undeclared(log, options):
        return None
    if log.profile()[name].whole:
        declared, how = replace(declared, categorical=(*declared.categorical, name)), "it as ids"
    else:
        declared = replace(declared, lenient=declared.lenient | {name})
        how = f"that text as missing values (--categorical {shlex.quote(name)} keeps it)"
    return replace(options, declared=declared), how


def is_bookkeeping(name: str) -> bool:
    return canonical(name).startswith(BOOKKEEPING_PREFIX)


def is_named_like_an_id(name: str) -> bool:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)
    ends = {word.lower() for word in words[:1] + words[-1:]}
    return bool(ends & ID_WORDS or ID_COMPOUNDS.fullmatch(canonical(name)))


def _check_digits(log: Log, name: str) -> None:
    if example := log.profile()[name].rounded:
        raise LogError(
            f"{log.name}, column {name!r}: a spreadsheet has rounded ids to the like of {example}, "
            "so different ones look the same: export the file again and do not save it from a "
            f"spreadsheet, or pass --ignore {shlex.quote(name)}."
        )


def _undeclared(log: Log, options: Options) -> set[str]:
    if options.recipe or options.plain:
        return set()
    declared = options.declared
    named = (*(name for name, _, _ in declared.kinds), *declared.lenient, declared.label)
    stated = {log.find(name) for name in (*named, options.impressions, options.weight) if name}
    return set(log.profile()) - stated


def _inferred_kind(log: Log, name: str, plain: bool) -> Kind:
    profile = log.profile()[name]
    if plain:
        return profile.kind
    kind = profile.contents.kind or profile.kind
    may_be_id = kind is Kind.TEXT or (kind is Kind.NUMBER and profile.whole)
    return Kind.CATEGORY if may_be_id and is_named_like_an_id(name) else kind


def _stated_kinds(log: Log, usable: list[str], declared: Declared) -> dict[str, Kind]:
    stated, options = {}, dict[str, str]()
    for given, kind, option in declared.kinds:
        name = _usable(log, usable, given, option)
        if options.setdefault(name, option) != option:
            raise OptionError(f"{name} is both {options[name]} and {option}: choose one.")
        # Requests send such cells as arrays, which no category takes.
        stays_a_list = kind is Kind.CATEGORY and log.profile()[name].kind is Kind.LIST
        stated[name] = Kind.LIST if stays_a_list else kind
    return stated


def _role(
    log: Log, usable: list[str], given: str | None, option: str, usual: tuple[str, ...]
) -> str | None:
    if given:
        return _usable(log, usable, given, option)
    return usual_column(usable, usual)


def _usable(log: Log, usable: list[str], name: str, option: str) -> str:
    found = column(log, name, option)
    if found not in usable:
        raise OptionError(
            f"{option}: {found} is the label, a weight, bookkeeping or ignored, so it cannot be "
            "a feature too."
        )
    return found
