import matplotlib
import pytest
from matplotlib.figure import Figure

from blendednet.pictures.window import open_figure
from hub.errors import DataError


def test_without_a_window_toolkit_the_error_says_how_to_get_a_file():
    matplotlib.use("agg")
    with pytest.raises(DataError, match="Leave out --interactive"):
        open_figure(Figure())
