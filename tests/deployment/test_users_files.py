"""A command removes or replaces only files that s2cfcm can show it wrote, and never an input."""

import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from deployment.federations import write_experiment
from s2cfcm import InputError, run
from s2cfcm.commands import app
from s2cfcm.experiments import running
from s2cfcm.report import write_report
from s2cfcm_common.storage import append_line, claim_work_folder, resumable_folder, whole_file, whole_folder

MANIFEST = ".s2cfcm-manifest"
# As s2cfcm 0.1.0 wrote them, but that the demo's larger files are cut short. `over` is a run over a study.
OLD_FOLDERS = Path(__file__).with_name("stored") / "folders-0.1.0.tar.xz"


def command(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def tree(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def put(path, content=b"mine"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content)


def write_results(folder, **options):
    with whole_folder(Path(folder), **options) as draft:
        (draft / "summary.json").write_text("new")


def refused(line, words):
    before = tree(Path())
    with pytest.raises(InputError, match=words):
        command(line)
    assert tree(Path()) == before


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_experiment(tmp_path, objects=90)
    Image.fromarray(np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype=np.uint8)).save("photo.png")


@pytest.fixture
def old():
    with tarfile.open(OLD_FOLDERS) as archive:
        for member in archive:
            if member.isfile():
                put(member.name, archive.extractfile(member).read())


def split(data, **keys):
    return {"layout": "rows", "split": {"data": data, "sites": 2, "labelled": 0.5}} | keys


def test_a_split_keeps_its_own_table_and_the_notes_among_the_results():
    run(split("iris"), "res", in_process=True, progress=False)
    table = "x,y,label\n" + "".join(f"{n % 2 * 9 + n % 5},{n % 7},{'ab'[n % 2]}\n" for n in range(80))
    mine = {"data/mine.csv": table.encode(), "sites/site1/notes.txt": b"mine"}
    for name, content in mine.items():
        put(f"res/{name}", content)
    summary = run(split("res/data/mine.csv"), "res", in_process=True, overwrite=True, progress=False)
    assert summary["objects"] == [40, 40]
    assert mine.items() <= tree(Path("res")).items()


@pytest.mark.parametrize(
    "line", ["cluster split/data/site1.parquet --out split", "run run/experiment.yaml --out run --in-process"]
)
def test_a_result_that_is_now_an_input_is_not_replaced(old, line):
    put("run/experiment.yaml", b"layout: rows\nmethod: joint\nclusters: 3\nsplit: {data: iris}\n")
    refused(f"{line} --overwrite", "is an input")


@pytest.mark.parametrize(
    "line",
    [
        "run experiment.yaml --in-process",
        "run experiment.yaml --in-process --resume",
        "run experiment.yaml --in-process --overwrite",
        "cluster north.csv",
        "cluster north.csv --overwrite",
    ],
)
def test_a_folder_is_no_unfinished_run_for_holding_the_name_checkpoint(line):
    for name in ("checkpoint/state.npz", "data/mine.csv", "report.html", "summary.json"):
        put(f"res/{name}")
    refused(f"{line} --out res", "holds other files")


def test_an_edited_result_is_the_users_but_a_redrawn_report_is_not():
    command("cluster north.csv --out res")
    Path("res/memberships.csv").write_text(Path("res/memberships.csv").read_text() + "checked\n")
    refused("cluster north.csv --out res --overwrite", r"memberships\.csv is in the way")
    Path("res/memberships.csv").unlink()
    with whole_file(Path("res/report.html")) as draft:
        draft.write_text("as another version draws it")
    command("predict res east.csv --out res/east-memberships.csv")
    write_results("res", overwrite=True)
    assert tree(Path("res")).keys() == {MANIFEST, "summary.json", "east-memberships.csv"}


def test_report_replaces_only_its_own_pages(old):
    assert command("report run").exit_code == 0
    put("run/sites/east/report.html")
    refused("report run", r"east.report\.html is in the way")
    write_report("cluster")
    command("cluster north.csv --out cluster --overwrite")
    assert command("report cluster").exit_code == 0
    put("cluster/report.html")
    refused("report cluster", r"report\.html is in the way")


def test_a_study_is_refused_before_its_trials_if_a_file_has_the_name_of_its_tables(monkeypatch):
    write_results("res")
    put("res/results.md")
    monkeypatch.delattr(running, "run_study")
    refused("run experiment.yaml --set repeats=2 --out res --overwrite", r"results\.md is in the way")


def test_a_file_in_the_way_at_the_end_costs_neither_itself_nor_the_run(monkeypatch):
    def simulate_and_meddle(*arguments):
        put("res/checkpoint/sites/north/notes.txt")
        put("res/sites/north/model.npz")
        return run_single(*arguments)

    run_single = running.run_single
    with monkeypatch.context() as patch:
        patch.setattr(running, "run_single", simulate_and_meddle)
        with pytest.raises(InputError, match=r"model\.npz is in the way"):
            command("run experiment.yaml --in-process --out res")
    assert Path("res/sites/north/model.npz").read_bytes() == b"mine"
    Path("res/sites/north/model.npz").unlink()
    refused("run experiment.yaml --in-process --out res --resume", r"notes\.txt is in the way")
    Path("res/checkpoint/sites/north/notes.txt").rename("res/checkpoint/sites/north/.notes")
    assert command("run experiment.yaml --in-process --out res --resume").exit_code == 0
    assert tree(Path("res/checkpoint")) == {"sites/north/.notes": b"mine"}
    assert command("run experiment.yaml --in-process --out res --resume").exit_code == 0


def test_files_of_any_name_are_learned_from_their_writing():
    def write(name, **options):
        with resumable_folder(Path("res"), **options) as (draft, checkpoints):
            with whole_file(checkpoints / "journal" / name) as file:
                file.write_text("state")
            append_line(checkpoints / "logs" / name, b"line\n")
            put(draft / name / "transcript.npz")
            put(draft / "summary.json")
            if name == "cut":
                raise KeyboardInterrupt

    write("first", overwrite=False, resume=False)
    with pytest.raises(KeyboardInterrupt):
        write("cut", overwrite=True, resume=False)
    write("last", overwrite=False, resume=True)
    assert sorted(path.name for path in Path("res").iterdir()) == [MANIFEST, "last", "summary.json"]


def test_no_link_and_no_manifest_leads_out_of_the_folder():
    with whole_folder(Path("res")) as draft:
        put(draft / "sites/model.npz")
    Path("res/sites").rename("kept")
    Path("res/sites").symlink_to("../kept")
    put("res/summary.json")
    lines = ['{"format": 1, "kind": "results", "site": ""}']
    lines += [
        f'["{name}", null]' for name in ("summary.json", "sites/model.npz", "../north.csv", Path.cwd() / "east.csv")
    ]
    put(f"res/{MANIFEST}", "\n".join([*lines, '["torn']).encode())
    before = tree(Path())
    write_results("res", overwrite=True)
    assert tree(Path()).keys() == before.keys()
    assert Path("res/summary.json").read_text() == "new"


@pytest.mark.parametrize(("header", "words"), [(b'{"format": 2}', "newer s2cfcm"), (b"mine", "is damaged")])
def test_a_manifest_that_cannot_be_read_is_refused(header, words):
    put(f"res/{MANIFEST}", header)
    refused("cluster north.csv --out res --overwrite", words)


@pytest.mark.parametrize(
    "name", ["run", "split", "study", "over", "cluster", "demo", "unfinished-run", "unfinished-study"]
)
def test_a_folder_of_the_first_release_is_recognised_file_by_file(old, name):
    with pytest.raises(InputError, match="unfinished run" if "unfinished" in name else "earlier run's results"):
        write_results(name)
    tempting = ["results.md", "results.csv", "experiment.yaml", "model.npz", "data/north.csv", "checkpoint/id.secret"]
    mine = {path: b"mine" for path in tempting if not Path(name, path).exists()}
    mine["sites/backup/model.npz"] = Path("cluster/model.npz").read_bytes()
    for path, content in mine.items():
        put(f"{name}/{path}", content)
    write_results(name, overwrite=True)
    left = tree(Path(name))
    del left[MANIFEST]
    assert left == mine | {"summary.json": b"new"}


@pytest.mark.parametrize("name", ["unfinished-run", "unfinished-study"])
def test_a_checkpoint_of_the_first_release_is_handed_on_and_its_draft_removed(old, name):
    saved = tree(Path(name, "checkpoint"))
    abandoned = Path(shutil.copytree("split", f".draft-0123abcd-{name}"))
    put(f"{name}/.draft-20240101-results/notes.txt")
    with resumable_folder(Path(name), overwrite=False, resume=True) as (draft, checkpoints):
        assert saved.items() <= tree(checkpoints).items()
        for path in saved:
            with whole_file(checkpoints / path) as file:
                file.write_text("later")
        put(draft / "summary.json")
    assert tree(Path(name)).keys() == {MANIFEST, "summary.json", ".draft-20240101-results/notes.txt"}
    assert not abandoned.exists()


def test_segment_removes_its_own_maps_old_and_new_and_no_other_picture(old):
    line = "segment photo.png --out seg/out.png --memberships seg/maps --overwrite --clusters"
    Image.new("L", (8, 8), 90).save("seg/maps/cluster-3.png")
    mine = Path("seg/maps/cluster-3.png").read_bytes()
    refused(f"{line} 4", r"cluster-3\.png is in the way")
    for clusters in (2, 3, 2):
        command(f"{line} {clusters}")
        assert tree(Path("seg/maps")).keys() == {f"cluster-{k}.png" for k in (*range(clusters), 3)}
    assert Path("seg/maps/cluster-3.png").read_bytes() == mine
    refused("segment photo.png --out new/cluster-0.png --memberships new", "also the name of a membership map")


def test_segment_does_not_take_a_mask_for_a_map():
    Path("maps").mkdir()
    Image.fromarray(np.eye(8, dtype=np.uint8) * 255).save("maps/cluster-0.png")
    refused("segment photo.png --out out.png --memberships maps --overwrite", r"cluster-0\.png is in the way")


def test_kits_are_not_results_and_take_no_files_place():
    command("provision experiment.yaml --address localhost:1 --out kits")
    refused("cluster north.csv --out kits --overwrite", "holds other files")
    put("kits/sites/west/site.yaml")
    refused("kit add kits west", r"site\.yaml is in the way")
    put("own/request.pem")
    refused("kit request west --out own", r"request\.pem is in the way")
    refused("node classify kits/sites/north/site.yaml --model m --out north.csv --overwrite", "one of the inputs")
    refused("node classify --data east.csv --model m --out stored_models/m.npz --overwrite", "written as CSV")


def test_a_sites_run_is_its_alone():
    put("out/run/memberships.csv")
    claim_work_folder(Path("out/run"), site="north")
    with pytest.raises(InputError, match="the site 'north'"):
        claim_work_folder(Path("out/run"), site="east")
    with pytest.raises(InputError, match="in the way"), whole_file(Path("out/run/memberships.csv")) as draft:
        draft.write_text("new")
    assert Path("out/run/memberships.csv").read_bytes() == b"mine"
