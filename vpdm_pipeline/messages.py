"""The logger of what a command says while it works."""

import logging

progress = logging.getLogger("vpdm")
