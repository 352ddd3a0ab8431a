"""A limit that is left empty in site.yaml never falls back to a wider default."""

import pytest

from s2cfcm_common.errors import InputError
from s2cfcm_common.settings.deployment import SiteSettings
from s2cfcm_common.settings.loading import load


def site(folder, lines, *overrides):
    (folder / "site.yaml").write_text(f"coordinator: 127.0.0.1:8470\ndata: table.csv\n{lines}\n")
    return load(folder / "site.yaml", SiteSettings, overrides)


@pytest.mark.parametrize(
    ("lines", "place"),
    [
        ("features:\n  # - age", "line 3: features"),
        ("features: null", "line 3: features"),
        ("policy:\n  layouts:\n  min_support: 5", "line 4: policy.layouts"),
        ("policy: {layouts: ~}", "line 3: policy.layouts"),
        ("policy:\n  # layouts: [rows]", "line 3: policy"),
        ("policy:\n  min_support:", "line 4: policy.min_support"),
        ("policy:\n  epsilon:", "line 4: policy.epsilon"),
        ("policy:\n  noise:", "line 4: policy.noise"),
        ("schema:\n  ignore:", "line 4: schema.ignore"),
    ],
)
def test_an_empty_limit_is_refused(tmp_path, lines, place):
    with pytest.raises(InputError, match=rf"site\.yaml, {place}: is empty"):
        site(tmp_path, lines)


def test_an_empty_list_allows_nothing(tmp_path):
    assert site(tmp_path, "policy: {layouts: []}").policy.layouts == []
    with pytest.raises(InputError, match="at least 1 item"):
        site(tmp_path, "features: []")


def test_other_empty_keys_take_their_defaults_and_the_command_line_can_fill_a_limit(tmp_path):
    settings = site(tmp_path, "metrics:\nfeatures:\npolicy: {services: }", "features=[age]")
    assert (settings.metrics, settings.features, settings.policy.services) == (None, ["age"], [])
