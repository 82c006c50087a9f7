"""Neural cognitive diagnosis (Wang et al. 2020): VPDM's equations 1 to 6, with no general level, guess or slip."""

import numpy as np

from ..protocol import Rows
from ..vpdm.equations import Form
from ..vpdm.model import VpdmModel


class Ncd(VpdmModel):
    def form(self) -> Form:
        return Form(asymptotes=0, general_level=False)

    def item_parameters(self, items: Rows) -> dict[str, np.ndarray]:
        parameters = super().item_parameters(items)
        return {name: parameters[name] for name in ("difficulty", "discrimination")}
