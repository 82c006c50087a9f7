"""The experiments of Ma et al. 2023: their plan, their fits, their claims and their page."""
