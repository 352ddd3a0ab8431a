"""Deployed sites score objects under the model of an earlier columns run."""

import polars as pl


def test_sites_apply_the_model_that_they_kept(deploy):
    deployment = deploy("columns")
    deployment.sites(once=False)
    deployment.coordinator().ends(0)
    fitted = pl.read_csv(deployment.run_folder("east") / "memberships.csv")
    earlier, deployment.out = deployment.out, deployment.folder / "scored"
    deployment.coordinator(apply=earlier).ends(0)
    scored = pl.read_csv(deployment.run_folder("east") / "memberships.csv")
    assert (scored["predicted"] == fitted["predicted"]).mean() > 0.9
    assert "Nothing was fitted" in (deployment.out / "summary.json").read_text()
