"""The models that Ma et al. 2023 compare VPDM with."""
