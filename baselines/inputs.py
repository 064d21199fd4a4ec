"""Which of a dataset's numeric columns a model is given. The training split alone decides."""

import re

from hub.store.reading import StoredView

_PART = r"tot|total|v|visc|i|ind|induced|ff|trefftz|o|p|pres\w*|prof\w*|f|fric\w*|w|wave|min|max|le|c4|\d+"
# A solver's results, such as cl, CMytot, cd_pressure or L/D. As inputs they would leak the answer.
_RESULT = re.compile(
    rf"(^|_)(c_?([ldxyz]|[mf][xyz]?)({_PART}|a|alpha|b|q)?|l_?(o|over_)?d|[fm][xyz]|ceff|x_?(cp|np|ac))(_|$)"
    rf"|^(c_?[anps]({_PART})?|e)$"
    r"|lift|drag|moment(?!um)|force(?!d)|efficiency|resid|y_?plus|(^|_)(n_?)?iter"
)


def is_result(column: str) -> bool:
    return bool(_RESULT.search(column))


def default_conditions(view: StoredView, with_altitude: bool = False) -> list[str]:
    return [name for name, (low, high) in _input_ranges(view, with_altitude).items() if low != high]


def constants(view: StoredView) -> dict[str, float]:
    """The inputs that have one value throughout training."""
    return {name: low for name, (low, high) in _input_ranges(view).items() if low == high}


def _input_ranges(view: StoredView, with_altitude: bool = False) -> dict[str, tuple[float, float]]:
    statistics, left_out = view.division.statistics, reasons_to_leave_out(view, with_altitude)
    inputs = [name for name in _numeric_columns(view) if name not in left_out]
    return {name: (statistics[name].min[0], statistics[name].max[0]) for name in inputs}


def reasons_to_leave_out(view: StoredView, with_altitude: bool = False) -> dict[str, str]:
    training, reasons = view.rows("train").scalars, {}
    for name in _numeric_columns(view):
        if is_result(name):
            reasons[name] = "named like a result"
        elif training[name].null_count:
            reasons[name] = "empty in some training cases"
    has_reynolds = "reynolds" in {*_numeric_columns(view)} - reasons.keys()
    if "alt_kft" in training.column_names and has_reynolds and not with_altitude:
        reasons["alt_kft"] = "acts through the Reynolds number"
    return reasons


def _numeric_columns(view: StoredView) -> list[str]:
    return [name for name in view.record.scalars if name in view.division.statistics]
