"""The BlendedNet++ authors' CL and CD regressor, which stands in for the real table."""

import json

import numpy as np

MILLIMETRE_INPUTS = ("b1", "b2", "b3", "c2", "c3", "c4")
OTHER_INPUTS = ("s1", "s3", "x3", "reynolds", "mach", "alpha_deg")


def authors_coefficients(reference_data, cases):
    """Arrays `cl` and `cd` for cases with this project's keys and units."""
    saved = json.loads((reference_data / "blendednetpp-models" / "reg_full.json").read_text())
    scale = {name: np.array(values) for name, values in saved["std"].items()}
    inputs = [[1000 * c[n] for n in MILLIMETRE_INPUTS] + [c[n] for n in OTHER_INPUTS] for c in cases]

    values = (np.array(inputs) - scale["xm"]) / scale["xs"]
    for depth, (weights, bias) in enumerate(zip(saved["model"]["W"], saved["model"]["b"], strict=True)):
        if depth:
            values = values / (1 + np.exp(-values))
        values = values @ np.array(weights) + bias
    cl, cd = (values * scale["ys"] + scale["ym"]).T
    return {"cl": cl, "cd": cd}
