"""The files of a campaign's folder. `convert surfaces` reads them without importing the solver."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from hub.errors import DataError

PLAN_FILE, CASES_FILE, FAILED_FILE = "campaign.json", "cases.csv", "failed.csv"
SURFACES_FOLDER, LOGS_FOLDER = "surfaces", "failed"
MACH_FLOORS = {1: 0.3, 2: 0.2}
"""A version of the solver's method -> the Mach number at which it solves any slower flow."""


class CampaignPlan(BaseModel):
    """What a campaign was asked to solve."""

    format: Literal["blendednet campaign 1"]
    mesh: str
    method_version: int
    cases: dict[str, dict[str, float]]
    """Name -> planform and flight condition."""


def read_plan(folder: Path) -> CampaignPlan | None:
    """Return the folder's plan, or None if no campaign wrote the folder."""
    try:
        return CampaignPlan.model_validate_json((folder / PLAN_FILE).read_bytes())
    except (OSError, ValueError):
        return None


def table_of_campaign(folder: Path) -> Path | None:
    """Return the table of a campaign's converged cases, or None for any other source."""
    if read_plan(folder) is None:
        return None
    if not (folder / CASES_FILE).is_file():
        raise DataError(f"The campaign in {folder} has no converged case yet. Run it again to resume.")
    return folder / CASES_FILE
