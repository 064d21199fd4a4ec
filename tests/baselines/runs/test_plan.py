import pytest

from baselines.models.model import model_kind
from baselines.runs.plan import make_plan
from hub.errors import UsageError


def test_a_plain_name_is_an_option_or_belongs_to_the_last_part():
    plan = make_plan(
        model_kind("cdm-opt"), "default", {"width": 7, "surrogate.width": 9, "descent_steps": 3, "seed": 5}
    )
    assert (plan.sizes["denoiser"].width, plan.sizes["surrogate"].width, plan.options.descent_steps) == (
        7,
        9,
        3,
    )
    assert {settings.seed for settings in plan.training.values()} == {5}


@pytest.mark.parametrize("ready", [(), ("surrogate",)])
def test_the_time_limit_is_shared_by_the_parts_that_are_trained(ready):
    plan = make_plan(model_kind("cdm-opt"), "default", {"max_minutes": 2}, ready)
    assert sum(settings.max_minutes for settings in plan.training.values()) == pytest.approx(2)


def test_a_part_without_an_optimiser_takes_none_of_the_time():
    plan = make_plan(model_kind("airfoil-best"), "default", {"max_minutes": 2})
    assert plan.training["ensemble"].max_minutes == 2


def test_the_papers_preset_has_the_appendixs_figures():
    plan = make_plan(model_kind("cdm-opt"), "paper", {})
    assert plan.sizes["denoiser"].model_dump() == {"width": 512, "blocks": 6, "use_trend": False}
    options = plan.options
    assert (options.sampling_steps, options.descent_steps, options.descent_rate) == (1000, 200, 0.05)


@pytest.mark.parametrize("wrong", [{"widht": 1}, {"critic.width": 1}, {"width": 0}, {"max_minutes": -1}])
def test_a_wrong_setting_is_a_usage_error(wrong):
    with pytest.raises(UsageError, match="setting"):
        make_plan(model_kind("cdm-opt"), "default", wrong)
