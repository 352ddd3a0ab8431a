"""YAML files into settings, with every mistake reported at once by its line."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeAlias, TypeVar, get_args

import yaml
from pydantic import AfterValidator, BaseModel, ValidationError, ValidationInfo
from pydantic_core import ErrorDetails

from s2cfcm_common.errors import InputError

Loaded = TypeVar("Loaded", bound=BaseModel)
Place: TypeAlias = tuple[str | int, ...]

MOST_BYTES = 1 << 20
MOST_VALUES = 200_000
MOST_DEPTH = 20
_MOST_MISTAKES = 20


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return (folder / path.expanduser()).absolute()


FilePath: TypeAlias = Annotated[Path, AfterValidator(_beside_the_file)]


class _Document:
    """YAML as plain data, with scalars left as text: YAML 1.1 would make `no` false and `007` 7."""

    def __init__(self, source: str) -> None:
        self.source, self.values = source, 0
        self.origins: dict[Place, str] = {}

    def parse(self, text: str | bytes, place: Place = (), origin: str | None = None) -> Any:
        try:
            root = yaml.compose(text, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            where = origin or f"{self.source}, line {error.problem_mark.line + 1 if error.problem_mark else 1}"
            raise InputError(f"{where}: not valid YAML: {error.problem}. Check quotes and indents.") from None
        except (yaml.YAMLError, RecursionError):
            raise InputError(f"{origin or self.source}: not YAML text. Save it as plain UTF-8.") from None
        return None if root is None else self._plain(root, place, origin)

    def _plain(self, node: yaml.Node, place: Place, origin: str | None) -> Any:
        self.values += 1
        if self.values > MOST_VALUES or len(place) > MOST_DEPTH:
            raise InputError(
                f"{self.source}: more than {MOST_VALUES:,} values or {MOST_DEPTH} levels. Shorten the file."
            )
        self.origins.setdefault(place, origin or f"{self.source}, line {node.start_mark.line + 1}")
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, (*place, k), origin) for k, item in enumerate(node.value)]
        if not isinstance(node, yaml.MappingNode):
            return None if node.tag.endswith(":null") else node.value
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            name = key.value if isinstance(key, yaml.ScalarNode) else "?"
            where = self.origins[*place, name] = origin or f"{self.source}, line {key.start_mark.line + 1}"
            if name in mapping:
                raise InputError(f"{where}: the key {name!r} appears twice. Keep one.")
            mapping[name] = self._plain(value, (*place, name), origin)
        return {name: value for name, value in mapping.items() if value is not None}


def load(path: Path, kind: type[Loaded], overrides: Sequence[str] = ()) -> Loaded:
    """Read a settings file. Each override is `dotted.key=YAML value`."""
    try:
        with path.open("rb") as file:
            text = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}. Check the path.") from None
    if len(text) > MOST_BYTES:
        raise InputError(f"{path}: larger than {MOST_BYTES >> 20} MiB, so not a settings file. Check the path.")
    document = _Document(str(path))
    data = document.parse(text) or {}
    if not isinstance(data, dict):
        raise InputError(f"{path}: expected lines of `key: value`. Check that this is the settings file.")
    _override(data, document, overrides)
    return validate(data, kind, str(path), path.parent, document.origins)


def settle(data: dict[str, Any], kind: type[Loaded], source: str, overrides: Sequence[str]) -> Loaded:
    """Like `load`, for settings that have no file."""
    document = _Document(source)
    _override(data, document, overrides)
    return validate(data, kind, source, origins=document.origins)


def _override(data: dict[str, Any], document: _Document, overrides: Sequence[str]) -> None:
    for override in overrides:
        key, equals, value = override.partition("=")
        if not equals:
            raise InputError(f"--set {override}: expected KEY=VALUE, such as model.selectivity=2.")
        place = tuple(int(part) if part.isdecimal() else part for part in key.strip().split("."))
        for depth in range(1, len(place)):
            document.origins.setdefault(place[:depth], f"--set {override}")
        document.origins[place] = f"--set {override}"
        assign(data, key.strip(), document.parse(value, place, f"--set {override}"))


def assign(data: dict[str, Any], key: str, value: Any) -> None:
    """Set a dotted key such as `sites.0.data`. None restores a setting's default."""
    *parents, last = key.split(".")
    holder: Any = data
    try:
        for part in parents:
            holder = holder[int(part)] if isinstance(holder, list) else holder.setdefault(part, {})
        if value is None and isinstance(holder, dict):
            holder.pop(last, None)
        else:
            holder[int(last) if isinstance(holder, list) else last] = value
    except (AttributeError, IndexError, TypeError, ValueError):
        raise InputError(f"{key}: there is no such place in the settings. Number list items from 0.") from None


def validate(
    data: Mapping[str, Any],
    kind: type[Loaded],
    source: str,
    folder: Path = Path(),
    origins: Mapping[Place, str] | None = None,
) -> Loaded:
    """Check plain data against a kind of settings. Paths are taken relative to `folder`."""
    try:
        return kind.model_validate(data, context={"folder": folder})
    except ValidationError as failure:
        causes: dict[Place, list[str]] = {}
        for error in failure.errors():
            causes.setdefault(_place(data, error), []).append(_cause(kind, error))
    lines = []
    for place, found in list(causes.items())[:_MOST_MISTAKES]:
        known = (place[:depth] for depth in range(len(place), 0, -1) if place[:depth] in (origins or {}))
        where = (origins or {}).get(next(known, ("",)), source)
        parts = (where, ".".join(map(str, place)), "; or ".join(dict.fromkeys(found)))
        lines.append(": ".join(filter(None, parts)))
    raise InputError("\n".join(lines))


def dump(settings: Mapping[str, Any]) -> str:
    """YAML that loads back to the same settings."""
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)


def _place(data: Any, error: ErrorDetails) -> Place:
    """The error's place in the data, less the names that pydantic gives to the branches of a union."""
    place: list[str | int] = []
    for part in error["loc"]:
        try:
            data = data[part]
            place.append(part)
        except (KeyError, IndexError, TypeError):
            continue
    return (*place, error["loc"][-1]) if error["type"] == "missing" else tuple(place)


def _cause(kind: type[BaseModel], error: ErrorDetails) -> str:
    if error["type"] == "missing":
        return "this key is required. Add it."
    if error["type"] == "extra_forbidden":
        *parents, key = (part for part in error["loc"] if isinstance(part, str))
        prefix = "".join(f"{parent}." for parent in parents)
        keys = {name.rpartition(".")[2]: name for name in sorted(_keys(kind), key=lambda n: n.startswith(prefix))}
        nearest = difflib.get_close_matches(key, keys, 1, 0.0)[0]
        return f"unknown key. Did you mean {keys[nearest].removeprefix(prefix)!r}?"
    cause = error["msg"].removeprefix("Value error, ").replace("Input should", "should").partition(", unable")[0]
    return cause if isinstance(error["input"], dict | list) else f"{cause} (got {error['input']!r})"


def _keys(annotation: Any, prefix: str = "") -> Iterator[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield (key := prefix + (field.alias or name))
            yield from _keys(field.annotation, f"{key}.")
    for argument in get_args(annotation):
        yield from _keys(argument, prefix)
