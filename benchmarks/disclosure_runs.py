"""For disclosure.py: small federations, their transcripts as queries, and what one row adds to an answer."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import logsumexp

from s2cfcm.simulation.memory import Fitted, fit_tables
from s2cfcm_common.features import unit, width
from s2cfcm_common.kernels.estep import MAX_SURPRISE
from s2cfcm_common.kernels.scaling import CLIP
from s2cfcm_common.mixture import gaussian
from s2cfcm_common.mixture.em import Mixture
from s2cfcm_common.mixture.predictor import Basis
from s2cfcm_common.queries.classes import BasisMoments
from s2cfcm_common.queries.fitting import EStep
from s2cfcm_common.settings.method import Method
from s2cfcm_coordinator.transcripts import COORDINATOR, Transcripts
from s2cfcm_site.tables import table_from_data

SITE_ROWS = 40
_MAX_COLUMNS = 13
_QUERY = re.compile(r"(\d+/\d+-\w+)/(.+)")


@dataclass(frozen=True)
class Population:
    name: str
    rows: np.ndarray
    classes: np.ndarray


def made_up(numbers: int = 5, flags: int = 1, gap: float = 2.5) -> Population:
    """Three classes of correlated numbers, and yes/no columns."""
    rng = np.random.default_rng([numbers, flags])
    classes = rng.integers(3, size=2000)
    mixing = np.eye(numbers) + 0.25 * rng.normal(size=(numbers, numbers))
    centres = gap * np.linalg.qr(rng.normal(size=(numbers, 3)))[0].T
    cells = (centres[classes] + rng.normal(size=(len(classes), numbers))) @ mixing
    answers = rng.random((len(classes), flags)) < rng.uniform(0.25, 0.75, (3, flags))[classes]
    return Population(f"made up, {numbers + flags} columns", np.hstack([cells, answers]), classes)


def populations(folder: Path | None) -> list[Population]:
    """Made-up ones, and the folder's narrow tables: the fewer the columns, the easier a row is to read."""
    found = [made_up()]
    paths = sorted([*folder.glob("tables/*.csv"), *folder.glob("heart/*.csv")]) if folder else []
    for path in paths:
        frame = pl.read_csv(path, infer_schema_length=None).drop_nulls()
        if frame.width - 1 <= _MAX_COLUMNS and frame.height >= 4 * SITE_ROWS:
            classes = np.unique(frame["label"], return_inverse=True)[1]
            found.append(Population(path.stem, frame.drop("label").to_numpy().astype(float), np.minimum(classes, 2)))
    return found if len(found) > 1 else [*found, made_up(8, 3)]


@dataclass
class Federation:
    """The person whom a trial is after is the first row of the first site."""

    tables: list[np.ndarray]
    labels: list[np.ndarray]  # −1 where there is none
    as_text: bool = False  # whether the last column is written "yes" and "no"

    @classmethod
    def dealt(cls, population: Population, sites: int, labelled: float, rng: np.random.Generator) -> "Federation":
        parts = rng.permutation(len(population.rows))[: sites * SITE_ROWS].reshape(sites, -1)
        known = np.arange(SITE_ROWS) >= (1 - labelled) * SITE_ROWS
        labels = [np.where(known, population.classes[part], -1) for part in parts]
        return cls([population.rows[part] for part in parts], labels)

    def add_column(self, *holders: slice, value: float = 1.0) -> None:
        """Of zeros, but for these rows of the first sites."""
        self.tables = [np.pad(table, [(0, 0), (0, 1)]) for table in self.tables]
        for table, rows in zip(self.tables, holders, strict=False):
            table[rows, -1] = value

    def run(self, protected: bool, seed: int = 0, labelled: bool = True, **settings: object) -> "Run":
        model = dict(settings.pop("model", {})) | ({} if protected else {"noise": 0, "min_support": 0})
        method = Method.model_validate({"layout": "rows", "seed": seed, "model": model, **settings})
        tables = {
            f"site{site}": table_from_data(self._frame(rows), labels if labelled else None)
            for site, (rows, labels) in enumerate(zip(self.tables, self.labels, strict=True))
        }
        transcripts = Transcripts(list(tables))
        fitted = fit_tables(method, tables, record=transcripts.record)
        return Run(transcripts.arrays, fitted, self.tables[0].shape[1])

    def runs(self, protected: bool, count: int, labelled: bool = True) -> list["Run"]:
        """With other seeds and settings, so that no two need ask the same."""
        models = {}, {"self_trust": 0.5}, {"shrinkage": 0.05}, {"metric": "mahalanobis"}
        clusters = ["auto"] if labelled else [3, 2, 4]
        return [
            self.run(protected, seed, labelled, model=models[seed % 4], clusters=clusters[seed % len(clusters)])
            for seed in range(count)
        ]

    def _frame(self, rows: np.ndarray) -> pl.DataFrame:
        frame = pl.DataFrame(rows, [f"x{column}" for column in range(rows.shape[1])], orient="row")
        if self.as_text:
            return frame.with_columns(pl.Series(frame.columns[-1], np.where(rows[:, -1], "yes", "no")))
        return frame


@dataclass
class Query:
    kind: str
    sent: list[dict[str, np.ndarray]]  # to each site
    answer: dict[str, np.ndarray] = field(default_factory=dict)
    on_labels: bool = False  # whether an E-step ran on the labelled objects alone

    @cached_property
    def included(self) -> np.ndarray:
        return np.array([bool(own["included"]) for own in self.sent])

    @cached_property
    def mixtures(self) -> list[Mixture]:
        names = [part.name for part in fields(Mixture)]
        mixtures = [Mixture(**{name: own[f"mixture/{name}"] for name in names}) for own in self.sent]
        if not self.sent[0]["products"]:
            return mixtures
        return [replace(own, whitening=own.whitening * np.eye(own.numbers)) for own in mixtures]

    @cached_property
    def bases(self) -> list[Basis]:
        return [Basis(**{part.name: own[f"basis/{part.name}"] for part in fields(Basis)}) for own in self.sent]

    @cached_property
    def has_offsets(self) -> bool:
        name = "mixture/centres" if self.kind == "EStep" else "basis/offsets"
        return any(not np.array_equal(own[name], self.sent[0][name]) for own in self.sent)

    @cached_property
    def noise(self) -> dict[str, float]:
        """In a cell of each statistic, as one site adds it or as the others' shares add up."""
        sent = self.sent[0]
        if self.kind == "BasisMoments":
            rules = BasisMoments(self.bases[0]).statistics()
        else:
            scalars = {part.name: sent[part.name].item() for part in fields(EStep) if part.name in sent}
            rules = EStep(self.mixtures[0], "all", tuple(self.answer), **scalars).statistics()
        return {name: float(sent["noise"]) * rule.unit for name, rule in rules.items()}

    def parts(self, site: int, points: np.ndarray, labels: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """What each point adds to each of the sums over sites."""
        if self.kind == "BasisMoments":
            terms = self.bases[site].terms(points)
            factors = np.minimum(BasisMoments(self.bases[site]).squared_radius / np.vecdot(terms, terms), 1)
            return {"second": factors[:, None, None] * terms[:, :, None] * terms[:, None]}
        mixture, sent = self.mixtures[site], self.sent[site]
        whitening, limit = mixture.whitening, gaussian.squared_radius(mixture.numbers)
        diagonal = gaussian.is_diagonal(whitening)
        indicators = points[:, mixture.numbers :]
        residuals = points[None, :, : mixture.numbers] - mixture.centres[:, None]
        z = (residuals * whitening.mT if diagonal else residuals @ whitening.mT).swapaxes(0, 1)
        distances = 1 + np.vecdot(z, z)
        costs = (np.minimum(distances, limit) + limit * np.log(np.maximum(distances / limit, 1))) / 2
        costs += gaussian.constant_costs(whitening, mixture.floor) - indicators @ mixture.log_rates.T
        scores = mixture.log_weights - costs / mixture.fuzziness
        if labels is not None:
            scores -= sent["pull"] * ((labels[:, None] >= 0) & (labels[:, None] != np.arange(mixture.clusters)))
        total = logsumexp(scores, 1)
        mass = np.exp(scores - total[:, None])
        weight = mass * np.minimum(limit / distances, 1)
        first = weight[..., None] * z
        surprise = mass * np.clip(np.log2(distances / (1 + mixture.numbers)), -MAX_SURPRISE, MAX_SURPRISE)
        found = {
            "cost": np.clip(-mixture.fuzziness * total - sent["typical_cost"], -sent["cost_bound"], sent["cost_bound"]),
            "mass": mass,
            "weight": weight,
            "first": first,
            "surprise": surprise,
            "counts": mass[..., None] * indicators[:, None],
        }
        if "second" in self.answer and len(whitening) > 1:
            found["second"] = first[..., None] * (z[..., None] if diagonal else z[:, :, None])
        elif "second" in self.answer:
            found["second"] = ((first * z).sum(1)[..., None] if diagonal else first.mT @ z)[:, None]
        return {name: part for name, part in found.items() if name in self.answer}


@dataclass
class Run:
    """Readers use the transcripts, the summary and the models. Only a site's own reader uses the rest of `fitted`."""

    transcripts: dict[str, dict[str, np.ndarray]]
    fitted: Fitted
    columns: int

    @property
    def variables(self) -> tuple:
        return self.fitted.model.scorer.features

    @property
    def classes(self) -> list[int]:
        return [int(name) for name in self.fitted.summary["classes"]]

    def places(self, labels: np.ndarray) -> np.ndarray:
        """Labels as clusters."""
        return np.array([self.classes.index(label) if label in self.classes else -1 for label in labels])

    def described(self, site: int, name: str) -> np.ndarray:
        ending = f"/site{site}/Description/{name}"
        return next(array for key, array in self.transcripts[COORDINATOR].items() if key.endswith(ending))

    def queries(self, kind: str, *statistics: str) -> list[Query]:
        return [own for own in self._queries if own.kind == kind and own.answer.keys() >= set(statistics)]

    def without(self, site: int, rows: np.ndarray, labels: np.ndarray) -> "Run":
        """The sums less this site's own part, which it knows, secret weights included."""
        weights = self.fitted.sites[site].tiles.weights[: len(rows)]
        points, places = self.encode(rows), self.places(labels)
        less = replace(self)
        less._queries = []
        for query in self.queries("EStep") + self.queries("BasisMoments"):
            counted = weights * query.included[site] * (places >= 0 if query.on_labels else 1)
            parts = query.parts(site, points, places)
            answer = {name: query.answer[name] - np.tensordot(counted, part, 1) for name, part in parts.items()}
            less._queries.append(replace(query, answer=answer))
        return less

    def coordinate(self, column: int) -> int | None:
        """A number's, or that of "yes". None if the run left the column out."""
        ends = np.cumsum([width(variable) for variable in self.variables])
        return next((end - 1 for own, end in zip(self.variables, ends, strict=True) if own.name == f"x{column}"), None)

    def encode(self, rows: np.ndarray) -> np.ndarray:
        points = []
        for variable in self.variables:
            cells = rows[:, int(variable.name[1:])]
            usual = ~np.isin(cells, variable.special)
            cells = np.log(np.maximum(cells + variable.shift, 1e-9)) if variable.logarithmic else cells
            cells = (cells - variable.mean) / unit(variable) * usual
            cells = usual * 1.0 if variable.binary and variable.special else cells
            points += [cells.clip(-CLIP, CLIP)] if variable.is_number else [1 - cells, cells]
        return np.column_stack(points)

    def decode(self, points: np.ndarray) -> np.ndarray:
        """Yes/no columns stay shares, and columns that the run left out are 0."""
        rows = np.zeros((len(points), self.columns))
        for variable, end in zip(self.variables, np.cumsum(list(map(width, self.variables))), strict=True):
            column = int(variable.name[1:])
            cells = variable.mean + unit(variable) * points[:, end - 1]
            if variable.binary and variable.special:  # whether the number, which came before, is not zero
                cells = cells * rows[:, column]
            rows[:, column] = np.exp(cells.clip(-50, 50)) - variable.shift if variable.logarithmic else cells
        return rows

    def draw(self, count: int, rng: np.random.Generator, spread: float = 1.0) -> np.ndarray:
        """Rows from the published model."""
        mixture = self.fitted.model.scorer.predictor.mixture
        shares = np.exp(mixture.log_weights)
        clusters = rng.choice(mixture.clusters, count, p=shares / shares.sum())
        roots = gaussian.inverse(mixture.whitening)
        steps = rng.normal(size=(count, mixture.numbers))
        numbers = mixture.centres[clusters] + spread * gaussian.apply(roots[clusters % len(roots)], steps)
        rates = np.exp(mixture.log_rates[clusters])
        return self.decode(np.hstack([numbers, rng.random(rates.shape) < rates]))

    @cached_property
    def _queries(self) -> list[Query]:
        sites = [party for party in self.transcripts if party != COORDINATOR]
        found = defaultdict(lambda: Query("", [{} for _ in sites]))
        for place, party in enumerate([*sites, COORDINATOR]):
            for name, array in self.transcripts[party].items():
                if match := _QUERY.fullmatch(name):
                    query = found[match[1]]
                    query.kind = match[1].split("-")[1]
                    (query.answer if party == COORDINATOR else query.sent[place])[match[2]] = array
        objects = np.array(self.fitted.summary["objects"])
        for query in found.values():  # transcripts hold no words, but under half of the objects have labels
            query.on_labels = query.answer.get("mass", objects).sum() < 0.6 * objects[query.included].sum()
        return list(found.values())
