"""YAML files into settings, with every mistake reported at once by its line."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self, TypeAlias, TypeVar, get_args

import yaml
from pydantic import AfterValidator, BaseModel, ValidationError, ValidationInfo
from pydantic_core import ErrorDetails

from s2cfcm_common.errors import InputError

Loaded = TypeVar("Loaded", bound=BaseModel)
Place: TypeAlias = tuple[str | int, ...]

MAX_BYTES = 1 << 20
MAX_VALUES = 200_000
MAX_DEPTH = 20
MAX_MISTAKES = 100
_MAX_QUOTED = 80
_IPV6_ADDRESS = re.compile(r"\[[0-9A-Fa-f:.]+\]:[0-9]+")  # which YAML would take for a broken list
_EMPTIED_LIMIT = "is empty, and its default may allow more than you meant. Give a value, or remove the key."


def beside_the_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    try:
        return (folder / path.expanduser()).absolute()
    except RuntimeError:
        raise ValueError("there is no such home folder; give the whole path") from None


FilePath: TypeAlias = Annotated[Path, AfterValidator(beside_the_file)]


class Document:
    """Settings as plain data, and where each came from.

    Scalars are left as text: YAML 1.1 would make `no` false and `007` 7.
    """

    def __init__(self, source: str, data: Mapping[str, Any] | None = None) -> None:
        self.source = source
        self.data = dict(data or {})
        self.values = 0
        self.origins: dict[Place, str] = {}
        self.mistakes: list[str] = []
        self.emptied: set[Place] = set()  # keys written with no value, which are left out of `data`

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                text = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {error.strerror}. Check the path.") from None
        if len(text) > MAX_BYTES:
            raise InputError(f"{path}: larger than {MAX_BYTES >> 20} MiB, so not a settings file. Check the path.")
        document = cls(str(path))
        data = document._parse(text) or {}
        if not isinstance(data, dict):
            raise InputError(f"{path}: expected lines of `key: value`. Check that this is the settings file.")
        document.data = data
        return document

    def override(self, overrides: Sequence[str]) -> Self:
        """Apply changes of the form `dotted.key=YAML value`."""
        for override in overrides:
            key, equals, value = override.partition("=")
            if not equals:
                raise InputError(f"--set {override}: expected KEY=VALUE, such as model.selectivity=2.")
            place = place_of(key.strip())
            for depth in range(1, len(place)):
                self.origins.setdefault(place[:depth], f"--set {override}")
            self.origins[place] = f"--set {override}"
            self.emptied = {key for key in self.emptied if key[: len(place)] != place}
            is_address = _IPV6_ADDRESS.fullmatch(value)
            assign(self.data, key.strip(), value if is_address else self._parse(value, place, f"--set {override}"))
        return self

    def validate(self, kind: type[Loaded], folder: Path = Path()) -> Loaded:
        settings, found = attempt(self.data, kind, folder)
        limits = map(place_of, getattr(kind, "LIMITS", ()))
        found |= {place: _EMPTIED_LIMIT for place in limits if place in self.emptied}
        if settings is None or found or self.mistakes:
            raise refusal([*self.mistakes, *(self.describe(place, cause) for place, cause in found.items())])
        return settings

    def describe(self, place: Place, cause: str, written_at: Place | None = None) -> str:
        """One line of an error message. `written_at` is where the value stands, if not at its own place."""
        at = written_at or place
        known = (self.origins[at[:depth]] for depth in range(len(at), 0, -1) if at[:depth] in self.origins)
        return ": ".join(filter(None, (next(known, self.source), ".".join(map(str, place)), cause)))

    def _parse(self, text: str | bytes, place: Place = (), origin: str | None = None) -> Any:
        try:
            # Composing recurses and builds every node, so size and depth are checked on the stream first.
            depth = 0
            for events, event in enumerate(yaml.parse(text, yaml.CSafeLoader)):
                depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
                self._require_modest(events // 3, depth)
            root = yaml.compose(text, yaml.CSafeLoader)
        except yaml.MarkedYAMLError as error:
            where = origin or f"{self.source}, line {error.problem_mark.line + 1 if error.problem_mark else 1}"
            raise InputError(f"{where}: not valid YAML: {error.problem}. Check quotes and indents.") from None
        except (yaml.YAMLError, UnicodeError):
            raise InputError(f"{origin or self.source}: not YAML text. Save it as plain UTF-8.") from None
        return None if root is None else self._plain(root, place, origin)

    def _require_modest(self, values: int, depth: int) -> None:
        if values > MAX_VALUES or depth > MAX_DEPTH:
            raise InputError(f"{self.source}: more than {MAX_VALUES:,} values or {MAX_DEPTH} levels. Shorten the file.")

    def _plain(self, node: yaml.Node, place: Place, origin: str | None) -> Any:
        self.values += 1
        self._require_modest(self.values, len(place))  # again, because aliases multiply
        self.origins.setdefault(place, origin or f"{self.source}, line {node.start_mark.line + 1}")
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, (*place, k), origin) for k, item in enumerate(node.value)]
        if not isinstance(node, yaml.MappingNode):
            return None if node.tag.endswith(":null") else node.value
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            name = key.value if isinstance(key, yaml.ScalarNode) else "?"
            where = origin or f"{self.source}, line {key.start_mark.line + 1}"
            if name in mapping:
                self.mistakes.append(f"{where}: the key {name!r} appears twice. Keep one.")
                continue
            self.origins[*place, name] = where
            mapping[name] = self._plain(value, (*place, name), origin)
            if mapping[name] is None:
                self.emptied.add((*place, name))
        return {name: value for name, value in mapping.items() if value is not None}


def load(path: Path, kind: type[Loaded], overrides: Sequence[str] = ()) -> Loaded:
    """Read a settings file. Each override is `dotted.key=YAML value`."""
    return Document.read(path).override(overrides).validate(kind, path.parent)


def stamp(path: Path) -> tuple[int, ...]:
    """Changes when the file does."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_ctime_ns, status.st_mtime_ns, status.st_size


def settle(data: dict[str, Any], kind: type[Loaded], source: str, overrides: Sequence[str]) -> Loaded:
    """Like `load`, for settings that have no file."""
    return Document(source, data).override(overrides).validate(kind)


def validate(data: Mapping[str, Any], kind: type[Loaded], source: str, folder: Path = Path()) -> Loaded:
    """Check plain data against a kind of settings. Paths are taken relative to `folder`."""
    return Document(source, data).validate(kind, folder)


def attempt(data: Mapping[str, Any], kind: type[Loaded], folder: Path) -> tuple[Loaded | None, dict[Place, str]]:
    """The settings, or else what is wrong at each place."""
    try:
        return kind.model_validate(data, context={"folder": folder}), {}
    except ValidationError as failure:
        causes: dict[Place, list[str]] = {}
        for error in failure.errors():
            place = _place(data, error)
            if place in causes or len(causes) <= MAX_MISTAKES:
                causes.setdefault(place, []).append(_cause(kind, error))
    # A value that fits one branch of a union but for a part is told only of that part.
    outer = {place[:depth] for place in causes for depth in range(len(place))}
    return None, {place: _either(found) for place, found in causes.items() if place not in outer}


def refusal(mistakes: Sequence[str]) -> InputError:
    lines = list(dict.fromkeys(mistakes))
    if len(lines) > MAX_MISTAKES:
        lines[MAX_MISTAKES:] = ["There are more mistakes; correct these first."]
    return InputError("\n".join(lines))


def place_of(key: str) -> Place:
    return tuple(int(part) if part.isdecimal() else part for part in key.split("."))


def assign(data: dict[str, Any], key: str, value: Any) -> None:
    """Set a dotted key such as `sites.0.data`. None restores a setting's default.

    What lies on the way is copied, so a shallow copy of `data` is left as it was.
    """
    *parents, last = key.split(".")
    holder: Any = data
    try:
        for depth, part in enumerate(parents):
            step = int(part) if isinstance(holder, list) else part
            if isinstance(holder, dict) and step not in holder:  # `faults.0.noise` begins a list
                holder[step] = [{}] if parents[depth + 1 : depth + 2] == ["0"] else {}
            holder[step] = holder[step].copy()
            holder = holder[step]
        if value is None and isinstance(holder, dict):
            holder.pop(last, None)
        else:
            holder[int(last) if isinstance(holder, list) else last] = value
    except (AttributeError, IndexError, TypeError, ValueError):
        raise InputError(f"{key}: there is no such place in the settings. Number list items from 0.") from None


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
        if not parents and (home := getattr(kind, "home_of", lambda _: None)(key)):
            return f"this key belongs in {home}. Move it there."
        prefix = "".join(f"{parent}." for parent in parents)
        keys = {name.rpartition(".")[2]: name for name in sorted(_keys(kind), key=lambda n: n.startswith(prefix))}
        nearest = difflib.get_close_matches(key.rpartition(".")[2][:_MAX_QUOTED], keys, 1, 0.0)[0]
        if "." in key:
            return f"unknown key. Did you mean {keys[nearest]!r}? Write each part on a line of its own, indented."
        return f"unknown key. Did you mean {keys[nearest].removeprefix(prefix)!r}?"
    if error["type"] == "model_type":
        return "should be lines of `key: value`."
    cause = error["msg"].removeprefix("Value error, ").replace("Input should", "should").partition(", unable")[0]
    if isinstance(error["input"], dict | list):
        return cause
    return f"{cause} (got {repr(error['input'])[:_MAX_QUOTED]})"


def _either(causes: Sequence[str]) -> str:
    """What each branch of a union wanted, with the value quoted once."""
    *others, last = dict.fromkeys(causes)
    return "; or ".join([*(cause.partition(" (got ")[0] for cause in others), last])


def _keys(annotation: Any, prefix: str = "") -> Iterator[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield (key := prefix + (field.alias or name))
            yield from _keys(field.annotation, f"{key}.")
    for argument in get_args(annotation):
        yield from _keys(argument, prefix)
