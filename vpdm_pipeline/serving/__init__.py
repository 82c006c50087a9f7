"""`vpdm serve`: the champion's requests over HTTP."""
